import { once } from "node:events"
import * as https from "node:https"
import * as net from "node:net"
import * as tls from "node:tls"
import { gunzipSync } from "node:zlib"
import { type Config, connect } from "@tidbcloud/serverless"
import { Effect } from "effect"
import mysql from "mysql2/promise"
import { onTestFinished } from "vitest"
import { Channel } from "../../../src/doors/mysql/Channel.js"
import * as Packets from "../../../src/doors/mysql/Packets.js"
import { ca, host } from "./Stage.js"

export const patiently = { timeout: 60_000, interval: 10 }

export const logIn = async (port: number, options: mysql.ConnectionOptions) => {
  const connection = await mysql.createConnection({ host, port, ssl: { ca }, connectTimeout: 60_000, ...options })
  onTestFinished(() => connection.destroy())
  return connection.on("error", () => {})
}

export const one = async (connection: mysql.Connection, sql: string, values?: Array<number>) => {
  const query = { sql, rowsAsArray: true }
  const [rows] = await (values ? connection.execute(query, values) : connection.query(query))
  return (rows as Array<Array<unknown>>)[0]?.[0]
}

export const dial = (port: number, first?: Buffer | string) => {
  const socket = net.connect({ host, port }).on("error", () => {})
  onTestFinished(() => void socket.destroy())
  if (first) socket.write(first)
  return socket
}

/** All that the server says until it closes the connection. */
export const heard = (socket: net.Socket) =>
  new Promise<string>((resolve) => {
    const chunks: Array<Buffer> = []
    socket
      .on("data", (chunk) => chunks.push(chunk))
      .on("close", () => resolve(Buffer.concat(chunks).toString("latin1")))
  })

/** The packets of a login in which the client answers each question with `reply`. Sequence numbers are checked. */
export const transcript = async (port: number, user: string, reply: Buffer) => {
  const channel = new Channel(dial(port))
  const read = () => Effect.runPromise(channel.read())
  const preamble = { capabilities: Packets.offered, maxPacket: 1 << 24, collation: 46 }
  await read()
  channel.write(Packets.preamble(preamble))
  const secured = channel.upgrade((socket) => tls.connect({ socket, host, ca }))
  await once(secured, "secureConnect")
  const none = Buffer.alloc(0)
  channel.write(
    Packets.response({ ...preamble, user: Buffer.from(user), proof: reply, database: none, attributes: none }),
  )
  const packets: Array<Buffer> = []
  for (;;) {
    const packet = await read()
    packets.push(packet)
    if (packet[0] === 0 || packet[0] === 0xff) return packets
    channel.write(reply)
  }
}

interface Init {
  readonly method?: string
  readonly headers?: Record<string, string>
  readonly body?: string
  readonly path?: string
}

/** `fetch`, but to this port and with our authority. */
export const send = (port: number, { body, method = "POST", path = "/v1beta/sql", headers }: Init) =>
  new Promise<Response>((resolve, reject) => {
    const request = https.request({ host, port, ca, path, method, headers }, async (response) => {
      const bytes = Buffer.concat(await response.toArray())
      const plain = response.headers["content-encoding"] === "gzip" ? gunzipSync(bytes) : bytes
      const init = { status: response.statusCode ?? 0, headers: response.headers as Record<string, string> }
      resolve(new Response(plain.length > 0 ? plain : null, init))
    })
    request.on("error", reject).end(body)
  })

/** With a function for a port, each request may go to another replica. */
export const serverless = (
  port: number | (() => number),
  { user, password }: { user: string; password: string },
  more?: Partial<Config>,
) =>
  connect({
    host: "db.test",
    username: user,
    password,
    database: "app",
    fetch: (url, init) => send(typeof port === "number" ? port : port(), { ...init, path: new URL(url).pathname }),
    ...more,
  })
