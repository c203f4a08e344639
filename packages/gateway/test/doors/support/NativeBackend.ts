import { hash } from "node:crypto"
import * as net from "node:net"
import * as tls from "node:tls"
import { Effect } from "effect"
import { listen } from "../../../../sandbox/src/system/Sockets.js"
import { Channel } from "../../../src/doors/mysql/Channel.js"
import * as Packets from "../../../src/doors/mysql/Packets.js"
import { Inbox } from "../../../src/doors/net/Inbox.js"
import * as ProxyHeader from "../../../src/doors/net/ProxyHeader.js"
import { accessDenied } from "../../../src/doors/Refusal.js"
import { forTest, pair } from "./Stage.js"

export const password = "native"

const sha1 = (...parts: Array<Buffer>) => hash("sha1", Buffer.concat(parts), "buffer")

const proofFor = (salt: Buffer) => {
  const once = sha1(Buffer.from(password))
  const mask = sha1(salt, sha1(once))
  return Buffer.from(once.map((byte, i) => byte ^ (mask[i] ?? 0)))
}

/** As TiDB logs in: a PROXY header, TLS and `mysql_native_password`. What follows a login is the test's to say. */
export const start = async (keys = pair) => {
  const logins: Array<{ user: string; address: string; socket: net.Socket }> = []
  const serve = (raw: net.Socket) =>
    Effect.gen(function* () {
      const inbox = new Inbox(raw.on("error", () => {}))
      const header = yield* inbox.read(ProxyHeader.parse)
      if (typeof header !== "object") return raw.destroy()
      const channel = new Channel(inbox.release())
      channel.write(Packets.greeting())
      const { capabilities } = yield* Effect.fromNullable(Packets.parsePreamble(yield* channel.read()))
      channel.upgrade((socket) => new tls.TLSSocket(socket, { isServer: true, ...keys }).on("error", () => {}))
      const user = String(Packets.parseResponse(yield* channel.read(), capabilities)?.user)
      const question = Packets.authSwitch(Packets.nativePlugin)
      channel.write(question)
      const proof = yield* channel.read()
      if (!proof.equals(proofFor(question.subarray(-21, -1))))
        return channel.refuse(accessDenied("", user, header.address, proof.length > 0))
      channel.write(Buffer.of(0, 0, 0, 2, 0, 0, 0))
      logins.push({ user, address: header.address, socket: channel.release() })
    })
  const port = await forTest(listen(net.createServer((socket) => Effect.runFork(Effect.ignore(serve(socket))))))
  return { port, logins }
}
