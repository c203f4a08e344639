import { createSecureServer } from "node:http2"
import * as https from "node:https"
import * as net from "node:net"
import { Kubeconfig } from "@infra/core"
import { Effect } from "effect"
import { newAuthority, newServer } from "../../packages/core/test/support/Certificates.js"
import { sandbox } from "./Sandbox.js"

const upstream = await Effect.runPromise(
  Effect.flatMap(Kubeconfig.load(sandbox.env.KUBECONFIG), ({ endpoint }) => endpoint),
)
const authority = await Effect.runPromise(newAuthority("fault proxy"))
const pair = await Effect.runPromise(newServer(authority, ["proxy.test"]))

const listen = (server, port = 0) =>
  new Promise((resolve) => server.listen(port, "127.0.0.1", () => resolve(server.address().port)))

/**
 * A loopback proxy to the sandbox's API server, in two parts: a TCP relay that can cut, refuse or silently drop
 * connections, and behind it an HTTPS server that records each request and lets `intercept` answer or rewrite it.
 */
export const startProxy = async ({ http2 = true } = {}) => {
  const agent = new https.Agent({ ...upstream.tls, keepAlive: true })
  const links = new Set()
  const proxy = { requests: [], connections: 0, intercept: undefined, refusing: false }

  const handle = async (request, response) => {
    const url = new URL(request.url, upstream.server)
    const kind = url.searchParams.has("watch") ? "watch" : request.method
    const seen = { kind, url, headers: request.headers, version: request.httpVersion, at: performance.now() }
    proxy.requests.push({ ...seen, url: new URL(url) })
    if (await proxy.intercept?.(seen, response)) return
    const { accept, "content-type": type = "application/json" } = request.headers
    const headers = {
      ...upstream.headers,
      accept,
      "content-type": type,
      ...(kind === "DELETE" && { "transfer-encoding": "chunked" }),
    }
    const forwarded = https.request(url, { agent, method: request.method, headers }, (answer) => {
      if (seen.loseReply) return proxy.reset()
      response.writeHead(answer.statusCode, { "content-type": answer.headers["content-type"] })
      response.flushHeaders?.()
      // Byte by byte where asked, so that characters are split across chunks.
      answer.on("data", (chunk) =>
        seen.trickle ? chunk.forEach((byte) => void response.write(Buffer.of(byte))) : response.write(chunk),
      )
      answer.on("end", () => response.end()).on("error", () => {})
    })
    response.on("close", () => forwarded.destroy())
    request.pipe(forwarded.on("error", () => response.destroy()))
  }

  const tls = { cert: pair.certificate, key: pair.key }
  const server = http2 ? createSecureServer(tls, handle) : https.createServer(tls, handle)
  const inner = await listen(server)
  const relay = net.createServer((client) => {
    proxy.connections++
    if (proxy.refusing) return client.resetAndDestroy()
    const link = { client, server: net.connect(inner, "127.0.0.1") }
    links.add(link)
    for (const socket of [client, link.server]) socket.setNoDelay().on("error", () => {})
    client.pipe(link.server).pipe(client)
  })
  const port = await listen(relay)

  return Object.assign(proxy, {
    /** A kubeconfig's `cluster`. */
    cluster: {
      server: `https://127.0.0.1:${port}`,
      "tls-server-name": "proxy.test",
      "certificate-authority-data": Buffer.from(authority.certificate).toString("base64"),
    },
    /** Sends a TCP reset on every open connection. */
    reset: () => {
      for (const link of links) {
        if (!link.client.destroyed) link.client.resetAndDestroy()
        link.server.destroy()
      }
      links.clear()
    },
    /** Open connections stay open and carry nothing, as after a NAT has forgotten them. New ones work. */
    blackhole: () => {
      for (const { client, server } of links) {
        client.unpipe(server).resume()
        server.unpipe(client).resume()
      }
    },
    close: () => {
      proxy.reset()
      agent.destroy()
      for (const open of [relay, server]) open.close()
    },
  })
}

export const answerStatus = (response, code, reason, more = {}) => {
  const { headers, ...status } = more
  response.writeHead(code, { "content-type": "application/json", ...headers })
  response.end(JSON.stringify({ kind: "Status", status: "Failure", code, reason, message: reason, ...status }, null, 2))
  return true
}
