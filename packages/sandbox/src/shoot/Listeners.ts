import * as http from "node:http"
import * as https from "node:https"
import type * as net from "node:net"
import type { TLSSocket } from "node:tls"
import { Effect, FiberSet, type Scope } from "effect"
import type { Container } from "../kubernetes/Containers.js"
import { attempt, SandboxError } from "../SandboxError.js"
import * as Http from "../system/Http.js"
import * as Sockets from "../system/Sockets.js"
import type { Call, ServerTls } from "./Process.js"

/** A port that a program has opened in its pod. */
export interface Listener {
  /** Whether the program meant it only for the pod itself. */
  readonly isLocal: boolean
  readonly containerPort: number
  /** Where it really listens, on loopback. */
  readonly port: number
  readonly tls: ServerTls | undefined
}

const secured = ({ cert, key, clients }: ServerTls, listener: http.RequestListener) =>
  https
    .createServer({ cert, key, ca: clients?.ca, requestCert: Boolean(clients), rejectUnauthorized: true }, listener)
    .prependListener("secureConnection", (socket: TLSSocket) => {
      if (clients?.names.length && !clients.names.includes(`${socket.getPeerCertificate().subject?.CN}`))
        socket.destroy()
    })

/** A server that is not yet listening. Its calls end with the scope. */
export const serverOf = <R>(
  tls: ServerTls | undefined,
  answer: (call: Call) => Effect.Effect<Http.Reply, never, R>,
): Effect.Effect<net.Server, SandboxError, R | Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime<R>()
    const listener: http.RequestListener = (request, response) => {
      const [method, url] = [request.method ?? "", new URL(request.url ?? "", `http://${Sockets.loopback}`)]
      const gone = Effect.unsafeMakeLatch()
      response.once("close", () => response.writableEnded || gone.unsafeOpen())
      Http.bodyOf(request).pipe(
        Effect.flatMap((body) => answer({ method, url, body: body.toString(), hungUp: gone.await })),
        Effect.map((reply) => response.writeHead(reply.status, reply.headers).end(reply.body)),
        Effect.catchAllCause((cause) =>
          Effect.as(Effect.logError(`${method} ${url} failed`, cause), response.destroy()),
        ),
        fork,
      )
    }
    const server = yield* attempt("load the key pair", () =>
      tls ? secured(tls, listener) : http.createServer(listener),
    )
    server.keepAliveTimeout = 0
    return server
  })

/** Listens for `host:port` of a pod: at that very port if the pod has its `own` address, or else at any. */
export const bind = (
  server: net.Server,
  address: string,
  own: string | undefined,
): Effect.Effect<Omit<Listener, "tls">, SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const [, host = "", digits] = /^(.*):(\d{1,5})$/.exec(address) ?? []
    if (!digits) return yield* new SandboxError({ message: `listen tcp: address ${address}: missing port in address` })
    const containerPort = Number(digits)
    if (containerPort > 65_535)
      return yield* new SandboxError({ message: `listen tcp: address ${digits}: invalid port` })
    const port = yield* Sockets.listen(server, own ? { host: own, port: containerPort } : {})
    return { isLocal: host !== own && /^(127\.|localhost$)/.test(host), containerPort, port }
  })

/** The port that the readiness probe dials, if any. A name that the container lacks stays a name. */
export const probedPortOf = ({ readinessProbe, ports }: Container): number | string | undefined => {
  const wanted = (readinessProbe?.httpGet ?? readinessProbe?.tcpSocket)?.port
  return wanted === undefined ? undefined : (ports?.find(({ name }) => name === wanted)?.containerPort ?? wanted)
}

/** Whether the readiness probe would pass. The kubelet comes from outside the pod, and has no client certificate. */
export const satisfy = (listeners: ReadonlyArray<Listener>, container: Container): boolean => {
  const [wanted, httpGet] = [probedPortOf(container), container.readinessProbe?.httpGet]
  if (wanted === undefined) return true
  return listeners.some(
    ({ isLocal, containerPort, tls }) =>
      containerPort === wanted &&
      !isLocal &&
      (!httpGet || (!tls?.clients && Boolean(tls) === (httpGet.scheme === "HTTPS"))),
  )
}
