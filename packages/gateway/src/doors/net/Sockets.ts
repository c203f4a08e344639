import type { Socket } from "node:net"
import { Effect } from "effect"
import { Broken } from "./Inbox.js"

/** For `error` events, which `close` follows. Unheard, they would end the process. */
export const ignore = (): void => {}

export const keepAliveMillis = 60_000

/** Closes once what was written has been sent, or after `graceMillis` if the other side does not take it. */
export const part = (socket: Socket, graceMillis: number): void => {
  if (socket.destroyed) return
  const timer = setTimeout(() => socket.destroy(), graceMillis).unref()
  socket.once("close", () => clearTimeout(timer)).destroySoon()
}

/** Fails when the socket closes. Race a wait with it. */
export const loss = (socket: Socket): Effect.Effect<never, Broken> =>
  Effect.async((resume) => {
    const lost = () => resume(new Broken({ message: "closed the connection" }))
    if (socket.destroyed) return lost()
    socket.once("close", lost)
    return Effect.sync(() => socket.off("close", lost))
  })
