import * as net from "node:net"
import { Effect, type Scope } from "effect"
import type { SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import { listen, loopback } from "../../packages/sandbox/src/system/Sockets.js"

/** Passes TCP connections on to another loopback port. Each fault gives the number of connections that it hit. */
export interface Relay {
  readonly port: number
  /** Resets the open connections, or those to one port. */
  readonly cut: (to?: number) => number
  /** The open connections stay open and carry nothing, as after a NAT has forgotten them. New ones work. */
  readonly silence: () => number
}

interface Link {
  readonly to: number
  readonly client: net.Socket
  readonly server: net.Socket
}

/** `target` is asked for each connection, which is refused if it names no port. */
export const make = (target: () => number | undefined, port = 0): Effect.Effect<Relay, SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const links = new Set<Link>()
    const relay = net.createServer((client) => {
      const to = target()
      if (to === undefined) return void client.resetAndDestroy()
      const server = net.connect(to, loopback)
      const link = { to, client, server }
      links.add(link)
      server.setNoDelay().on("error", () => links.has(link) && client.destroy())
      client.setNoDelay().on("error", () => {})
      client.once("close", () => {
        links.delete(link)
        server.destroy()
      })
      client.pipe(server).pipe(client)
    })
    const strike = (harm: (link: Link) => void, port?: number) => {
      const hit = [...links].filter(({ to, client }) => !client.destroyed && to === (port ?? to))
      for (const link of hit) {
        links.delete(link)
        harm(link)
      }
      return hit.length
    }
    return {
      port: yield* listen(relay, { port }),
      cut: (to) => strike(({ client }) => (client.writableEnded ? client.destroy() : client.resetAndDestroy()), to),
      silence: () =>
        strike(({ client, server }) => {
          client.unpipe(server).resume()
          server.unpipe(client).resume()
        }),
    }
  })
