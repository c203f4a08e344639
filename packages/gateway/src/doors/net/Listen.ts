import type { AddressInfo, Server } from "node:net"
import { Effect } from "effect"
import { StartError } from "../StartError.js"

export interface Address {
  /** Default: all interfaces. */
  readonly host?: string | undefined
  /** 0 takes a free one. */
  readonly port: number
}

/** Gives the port. Closing the server is the caller's business. */
export const listen = (server: Server, { host, port }: Address): Effect.Effect<number, StartError> =>
  Effect.async((resume) => {
    // This stays, so that a failed accept does not end the process.
    server.on("error", ({ message }) =>
      resume(new StartError({ message: `cannot listen on ${host ?? ""}:${port}: ${message}` })),
    )
    server.listen({ host, port, backlog: 4096 }, () => resume(Effect.succeed((server.address() as AddressInfo).port)))
  })
