import { readFile } from "node:fs/promises"
import * as net from "node:net"
import { Effect, Random, type Scope } from "effect"
import { cannot, SandboxError } from "../SandboxError.js"
import * as Lock from "./Lock.js"

export const loopback = "127.0.0.1"

/** Listens until the scope closes, which also cuts open connections. Gives the port; by default any free one. */
export const listen = (
  server: net.Server,
  { host = loopback, port = 0 }: { readonly host?: string; readonly port?: number } = {},
): Effect.Effect<number, SandboxError, Scope.Scope> => {
  const sockets = new Set<net.Socket>()
  server.on("connection", (socket) => {
    sockets.add(socket)
    socket.once("close", () => sockets.delete(socket))
  })
  return Effect.acquireRelease(
    Effect.async<number, SandboxError>((resume) => {
      server.once("error", (error) => resume(cannot(`listen on ${host}:${port}`)(error)))
      server.listen(port, host, () => resume(Effect.succeed((server.address() as net.AddressInfo).port)))
    }),
    () =>
      Effect.async<void>((resume) => {
        server.close(() => resume(Effect.void))
        for (const socket of sockets) socket.destroy()
      }),
  )
}

/**
 * A port for a child process, which no other sandbox will pick until the scope closes, even while the child is
 * stopped. It lies below the kernel's ephemeral range, so no outgoing connection takes it meanwhile either.
 */
export const reservePort: Effect.Effect<number, SandboxError, Scope.Scope> = Effect.gen(function* () {
  for (let tries = 0; tries < 100; tries++) {
    const port = yield* Random.nextIntBetween(20_000, 32_000)
    if (!(yield* Lock.take(`port ${port}`))) continue
    if (yield* Effect.isSuccess(Effect.scoped(listen(net.createServer(), { port })))) return port
  }
  return yield* new SandboxError({ message: `found no free port on ${loopback} between 20000 and 32000` })
})

/** The ports that something listens on at exactly this IPv4 address, in ascending order. Nothing is dialled. */
export const boundAt = (address: string): Effect.Effect<ReadonlyArray<number>> =>
  Effect.map(
    Effect.promise(() => readFile("/proc/net/tcp", "latin1")),
    (table) => {
      const hex = Buffer.from(address.split(".").map(Number).toReversed()).toString("hex")
      const listening = table.matchAll(new RegExp(`: ${hex}:(\\w{4}) \\S+ 0A `, "gi"))
      return [...listening].map(([, port = ""]) => Number.parseInt(port, 16)).toSorted((a, b) => a - b)
    },
  )

/** Whether a server on this loopback port speaks first, as mysqld does once it takes logins. */
export const greets = (port: number): Effect.Effect<boolean> =>
  Effect.async<boolean>((resume) => {
    const socket = net.connect(port, loopback)
    const finish = (answer: boolean) => () => {
      socket.destroy()
      resume(Effect.succeed(answer))
    }
    socket.once("data", finish(true)).once("error", finish(false)).once("end", finish(false))
    return Effect.sync(() => socket.destroy())
  })
