import { Duplex } from "node:stream"
import { Effect, type Scope } from "effect"
import type { WebSocket } from "ws"
import type { Endpoint } from "./Connection.js"
import { messageOf, Unreachable } from "./Errors.js"

// The kubelet's WebSocket protocol: each message starts with its channel, and each channel with the port's two bytes.

const protocol = "v4.channel.k8s.io"
const channels = { data: 0, error: 1 }
const handshakeTimeout = 15_000

const streamOf = (socket: WebSocket): Duplex => {
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (chunk: Buffer, _, done) => socket.send(Buffer.concat([Buffer.of(channels.data), chunk]), done),
    final: (done) => {
      socket.close()
      done()
    },
    destroy: (error, done) => {
      socket.terminate()
      done(error)
    },
  })
  const begun = new Set<number | undefined>()
  socket.on("message", (message: Buffer) => {
    const [channel] = message
    const body = message.subarray(begun.has(channel) ? 1 : 3)
    begun.add(channel)
    if (body.length === 0) return
    if (channel === channels.error) stream.destroy(new Error(body.toString()))
    else if (!stream.push(body)) socket.pause()
  })
  socket.on("error", (error) => stream.destroy(error)).on("close", () => stream.push(null))
  // It may fail before its user listens, and that must not end the process.
  return stream.on("error", () => {})
}

/** One TCP connection through a pod's `portforward` at `path`. It is cut when the scope closes. */
export const open = (endpoint: Endpoint, path: string): Effect.Effect<Duplex, Unreachable, Scope.Scope> =>
  Effect.gen(function* () {
    const { WebSocket } = yield* Effect.promise(() => import("ws"))
    const { server, tls, headers, proxy: agent } = endpoint
    const url = `${server.href.replace(/^http/, "ws").replace(/\/$/, "")}${path}`
    const socket = new WebSocket(url, protocol, { ...tls, headers, agent, handshakeTimeout, perMessageDeflate: false })
    const stream = streamOf(socket)
    yield* Effect.addFinalizer(() => Effect.sync(() => stream.destroy()))
    return yield* Effect.async<Duplex, Unreachable>((resume) => {
      socket.once("open", () => resume(Effect.succeed(stream)))
      socket.once("error", (cause) =>
        resume(new Unreachable({ message: `cannot open ${path}: ${messageOf(cause)}`, cause })),
      )
    })
  })
