/** TiDB's SQL port: it passes bytes between each client and a mysqld, and reads none but a PROXY header. */

import * as net from "node:net"
import { loopback } from "../system/Sockets.js"
import type { Options } from "./Options.js"
import * as ProxyHeader from "./ProxyHeader.js"

export interface Relay {
  readonly server: net.Server
  readonly connections: () => number
  readonly commands: () => number
  /** Hangs up on every client whose session does not come to mysqld from one of these ports. */
  readonly keepOnly: (ports: ReadonlyArray<number>) => void
  readonly hasAny: (ports: ReadonlyArray<number>) => boolean
}

export interface Target {
  readonly port: number
  /** Hears of each command. TLS hides them, so one is counted whenever a client speaks after the server. */
  readonly onCommand: () => void
  /** Hears of any bytes, in either direction. */
  readonly onTraffic: () => void
}

/** Calls `proceed` with what follows the header. The client is paused until then. */
const skipHeader = (client: net.Socket, isOptional: boolean, proceed: (rest: Buffer) => void) => {
  let bytes = Buffer.alloc(0)
  const read = (chunk: Buffer) => {
    bytes = Buffer.concat([bytes, chunk])
    const length = ProxyHeader.lengthIn(bytes)
    if (length === "incomplete") return
    client.off("data", read).pause()
    if (length === "invalid" || (length === 0 && !isOptional)) client.destroy()
    else proceed(bytes.subarray(length))
  }
  client.on("data", read)
}

export const make = ({ networks, fallbackable }: Options["proxy-protocol"], target: Target): Relay => {
  const sessions = new Map<net.Socket, net.Socket>()
  let commands = 0

  const accept = (client: net.Socket) => {
    const backend = net.connect({ host: loopback, port: target.port, noDelay: true })
    let isClientsTurn = true
    sessions.set(client, backend)
    client.on("error", () => client.destroy()).on("close", () => sessions.delete(client) && backend.destroySoon())
    backend.on("error", () => backend.destroy()).on("close", () => client.destroySoon())
    backend.pipe(client)
    backend.on("data", () => {
      isClientsTurn = true
      target.onTraffic()
    })
    // Nobody reads once the client has gone, and mysqld's last words must not keep its socket open.
    client.on("close", () => backend.resume())
    const count = () => {
      target.onTraffic()
      if (!isClientsTurn) return
      isClientsTurn = false
      commands++
      target.onCommand()
    }
    const forward = (first: Buffer) => {
      if (first.length > 0) client.unshift(first)
      client.on("data", count).pipe(backend)
    }
    if (networks) skipHeader(client, fallbackable, forward)
    else forward(Buffer.alloc(0))
  }

  const isAmong = (ports: ReadonlyArray<number>, { localPort = 0 }: net.Socket) => ports.includes(localPort)
  return {
    server: net.createServer({ noDelay: true }, accept),
    connections: () => sessions.size,
    commands: () => commands,
    hasAny: (ports) => [...sessions.values()].some((backend) => isAmong(ports, backend)),
    keepOnly: (ports) => {
      for (const [client, backend] of sessions) if (!isAmong(ports, backend)) client.destroySoon()
    },
  }
}
