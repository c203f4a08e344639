import type { Server } from "node:net"
import { Data, Effect } from "effect"

export interface Address {
  /** Default: all interfaces. */
  readonly host?: string | undefined
  /** 0 takes a free one. */
  readonly port: number
}

export class ListenError extends Data.TaggedError("ListenError")<{ readonly message: string }> {}

const causes: Readonly<Record<string, string>> = {
  EADDRINUSE: "the port is in use",
  EACCES: "this user may not use that port",
  EADDRNOTAVAIL: "this machine has no such address",
}

/** Starts to listen, and gives the port. Closing the server is the caller's business. */
export const bind = (server: Server, { host, port }: Address, backlog?: number): Effect.Effect<number, ListenError> =>
  Effect.async((resume) => {
    // This stays, so that a failed accept does not end the process.
    server.on("error", (error: NodeJS.ErrnoException) => {
      const cause = causes[error.code ?? ""] ?? error.message
      resume(new ListenError({ message: `cannot listen on ${host ?? ""}:${port}: ${cause}` }))
    })
    server.listen({ host, port, backlog }, () => {
      const bound = server.address()
      resume(Effect.succeed(typeof bound === "object" && bound ? bound.port : port))
    })
  })
