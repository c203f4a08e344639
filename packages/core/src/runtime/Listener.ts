import type { Server } from "node:net"
import { Effect, type Scope } from "effect"
import { type Address, bind, type ListenError } from "./Bind.js"

export { type Address, ListenError } from "./Bind.js"

const graceMillis = 2_000

/** Listens until the scope closes, and gives the port. Requests under way then get two seconds to finish. */
export const listen = (
  server: Server & { readonly closeAllConnections: () => void },
  address: Address,
): Effect.Effect<number, ListenError, Scope.Scope> =>
  Effect.acquireRelease(bind(server, address), () =>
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
