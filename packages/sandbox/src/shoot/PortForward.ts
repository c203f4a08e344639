/** The kubelet's endpoint, to which the API server passes on WebSocket port-forwards and requests for logs. */

import * as https from "node:https"
import * as net from "node:net"
import type { KubeClient } from "@infra/core/kube"
import { Effect, FiberSet, type Scope } from "effect"
import { type WebSocket, WebSocketServer } from "ws"
import { isRunning, Pod } from "../kubernetes/Workloads.js"
import type { SandboxError } from "../SandboxError.js"
import type { KeyPair } from "../system/Pki.js"
import * as Sockets from "../system/Sockets.js"
import * as Endpoints from "./Endpoints.js"
import * as Logs from "./Logs.js"
import type { Runtime } from "./Runtime.js"

const protocol = "v4.channel.k8s.io"

const targetOf = (url = "") => {
  const { pathname, searchParams } = new URL(url, `https://${Sockets.loopback}`)
  const [, namespace, name] = /^\/portForward\/([^/]+)\/([^/]+)$/.exec(pathname) ?? []
  const ports = searchParams.getAll("port").flatMap((list) => list.split(",").map(Number))
  const valid = ports.length > 0 && ports.every((port) => Number.isInteger(port) && port > 0 && port < 2 ** 16)
  return name && valid ? { namespace, name, ports } : undefined
}

/**
 * Relays the request's `index`th port until either side is done. A message starts with the number of its channel.
 * Each port has one for data and the next for errors, and both open with the port's own number.
 */
const relay = (client: WebSocket, pod: Pod, port: number, index: number): Promise<void> =>
  new Promise((resolve) => {
    const [data, errors] = [2 * index, 2 * index + 1]
    const send = (channel: number, bytes: Buffer, sent?: () => void) =>
      client.send(Buffer.concat([Buffer.of(channel), bytes]), sent)
    const fail = (why: string) =>
      send(errors, Buffer.from(`error forwarding port ${port} to pod ${pod.metadata.name}: ${why}`))
    for (const channel of [data, errors]) send(channel, Buffer.of(port & 0xff, port >> 8))

    const backend = isRunning(pod) ? Endpoints.at(pod, port) : undefined
    if (!backend) return resolve(fail("connection refused"))
    const server = net.connect({ host: backend.address, port: backend.port, noDelay: true })
    server.on("data", (bytes) => {
      server.pause()
      send(data, bytes, () => server.resume())
    })
    server.on("error", ({ message }) => fail(message)).on("close", () => resolve())
    client.on("message", (message) => {
      if (Buffer.isBuffer(message) && message[0] === data && server.writable) server.write(message.subarray(1))
    })
    client.on("close", () => server.destroySoon())
  })

const forward = (client: WebSocket, pod: Pod, ports: ReadonlyArray<number>): void => {
  client.on("error", () => client.terminate())
  void Promise.allSettled(ports.map((port, index) => relay(client, pod, port, index))).then(() => client.close())
}

/** Serves every Node of a cluster until the scope closes, and gives the port. `exec` and SPDY are refused. */
export const serve = (
  kube: KubeClient,
  tls: KeyPair,
  runtime: Runtime,
): Effect.Effect<number, SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime<never>()
    const upgrader = new WebSocketServer({ noServer: true, handleProtocols: (all) => all.has(protocol) && protocol })
    const server = https.createServer(tls, (request, response) =>
      fork(
        Effect.map(Logs.answer(kube, runtime, request.url), ({ status, body }) => response.writeHead(status).end(body)),
      ),
    )
    server.on("upgrade", (request, socket, head) => {
      socket.on("error", () => socket.destroy())
      const target = targetOf(request.url)
      if (!target) return void socket.end("HTTP/1.1 400 Bad Request\r\n\r\n")
      const accept = (pod: Pod | undefined) =>
        pod
          ? upgrader.handleUpgrade(request, socket, head, (client) => forward(client, pod, target.ports))
          : socket.end("HTTP/1.1 404 Not Found\r\n\r\n")
      // Live, since the caller may have seen the pod start before our cache has.
      fork(Effect.match(kube.live.get(Pod, target), { onSuccess: accept, onFailure: () => socket.destroy() }))
    })
    return yield* Sockets.listen(server)
  })
