import { isIP, type Socket } from "node:net"
import * as tls from "node:tls"
import { Effect } from "effect"
import { Broken } from "../net/Inbox.js"
import { ignore } from "../net/Sockets.js"
import * as Refusal from "../Refusal.js"
import type { Link } from "../tenants/Link.js"
import type { Open, Trust } from "../tenants/Tenants.js"
import { Channel } from "./Channel.js"
import * as Packets from "./Packets.js"

/** A backend that has been told who logs in, and has given its first answer. */
export interface Opened {
  readonly link: Link
  readonly channel: Channel
  /** What the backend was told that the client can do. */
  readonly capabilities: number
  readonly defaultPlugin: string
  readonly isTidb: boolean
  readonly answer: Buffer
}

const { Capability, Kind } = Packets

const basics = Capability.protocol41 | Capability.secureConnection | Capability.pluginAuth

export const refusalOf = (payload: Buffer): Refusal.Refusal => {
  const error = Packets.parseError(payload)
  return new Refusal.Refusal({ ...error, reason: Refusal.reasonOf(error.code), status: 502 })
}

/**
 * Node keeps a 64 KiB buffer for the life of a TLS socket whose first bytes came from the network, and 4 KiB if they
 * were waiting in the stream. So this is put there: a HelloRequest, which a client in mid-handshake ignores (RFC 5246,
 * 7.4.1.1). It is never sent, and is no part of the transcript.
 */
const primer = Buffer.from("160303000400000000", "hex")

/** Node checks the certificate against `host`, and sends only a name as SNI. */
const secure = (socket: Socket, { serverName: host, context: secureContext }: Trust) => {
  socket.unshift(primer)
  const name = isIP(host) ? {} : { servername: host }
  return tls.connect({ socket, host, ...name, secureContext, rejectUnauthorized: true }).on("error", ignore)
}

const verified = (socket: tls.TLSSocket) =>
  Effect.async<void, Broken>((resume) => {
    const settle = (error?: Error | boolean) => {
      socket.off("secureConnect", settle).off("error", settle).off("close", settle)
      if (error === undefined) resume(Effect.void)
      else resume(new Broken({ message: error instanceof Error ? error.message : "closed the connection" }))
    }
    socket.on("secureConnect", settle).on("error", settle).on("close", settle)
  })

/** Says nothing of the client but its address until the backend has proved who it is. A `token` is a moved session's. */
export const open =
  (response: Packets.Response, token?: Buffer): Open<Opened> =>
  (link, trust) =>
    Effect.gen(function* () {
      const channel = new Channel(link.socket)
      const read = () => Effect.catchTag(channel.read(), "Refusal", () => new Broken({ message: "malformed packet" }))
      const first = yield* read()
      if (first[0] === Kind.error) return yield* refusalOf(first)
      const greeting = Packets.parseGreeting(first)
      if (!greeting) return yield* new Broken({ message: "malformed greeting" })
      // Clients name capabilities that were never offered.
      const wanted = response.capabilities & Packets.offered & ~Capability.tls
      const needed = basics | (trust.isRequired ? Capability.tls : 0)
      const lacking = (needed | (wanted & Capability.deprecateEof)) & ~greeting.capabilities
      if (lacking) return yield* new Broken({ message: `lacks the capabilities 0x${lacking.toString(16)}` })
      const capabilities = (wanted & greeting.capabilities) | needed
      if (trust.isRequired) {
        channel.write(Packets.preamble({ ...response, capabilities }))
        yield* verified(channel.upgrade((socket) => secure(socket, trust)))
      }
      channel.write(Packets.response({ ...response, capabilities }, token))
      const isTidb = greeting.version.includes("TiDB")
      return { link, channel, capabilities, isTidb, defaultPlugin: greeting.plugin, answer: yield* read() }
    })
