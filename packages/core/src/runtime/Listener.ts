import type { Server } from "node:net"
import { Data, Effect, type Scope } from "effect"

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

const graceMillis = 2_000

/** Listens until the scope closes, and gives the port. Requests under way then get two seconds to finish. */
export const listen = (
  server: Server & { readonly closeAllConnections: () => void },
  { host, port }: Address,
): Effect.Effect<number, ListenError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.async<number, ListenError>((resume) => {
      server.on("error", (error: NodeJS.ErrnoException) => {
        const cause = causes[error.code ?? ""] ?? error.message
        resume(new ListenError({ message: `cannot listen on ${host ?? ""}:${port}: ${cause}` }))
      })
      server.listen({ host, port }, () => {
        const bound = server.address()
        resume(Effect.succeed(typeof bound === "object" && bound ? bound.port : port))
      })
    }),
    () =>
      Effect.async<void>((resume) => {
        const timer = setTimeout(() => {
          server.closeAllConnections()
          resume(Effect.void)
        }, graceMillis)
        server.close(() => {
          clearTimeout(timer)
          resume(Effect.void)
        })
      }),
  )
