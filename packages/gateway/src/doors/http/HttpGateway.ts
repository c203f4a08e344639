import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import type { Socket } from "node:net"
import { Context, Duration, Effect, FiberSet, Layer } from "effect"
import { Monitor } from "../Monitor.js"
import * as Certificates from "../net/Certificates.js"
import * as Entrance from "../net/Entrance.js"
import { originOf, type Peer } from "../net/Peer.js"
import { general } from "../Refusal.js"
import type { StartError } from "../StartError.js"
import { Tally } from "../tenants/Tally.js"
import type { Tenants } from "../tenants/Tenants.js"
import * as Budget from "./Budget.js"
import { defaults, type Limits } from "./Limits.js"
import { certificateByName } from "./ReplicaAgent.js"
import * as Replicas from "./Replicas.js"
import * as Reply from "./Reply.js"
import * as Request from "./Request.js"
import * as Sessions from "./Sessions.js"
import * as Sql from "./Sql.js"

export interface Options extends Entrance.Options {
  readonly limits?: Partial<Limits> | undefined
}

/** How long a client has to take an answer, which holds part of the budget meanwhile. */
const sendMillis = 60_000

const bug = Reply.ofRefusal(general("Bug", 500, "The gateway hit a bug. See its log."))

const make = (options: Options) =>
  Effect.gen(function* () {
    const limits = { ...defaults, ...options.limits }
    const { requests } = yield* Monitor
    const certificates = yield* Certificates.follow(options.certDir)
    const tlsOptions = { SNICallback: certificateByName(certificates) }
    let port = options.address.port
    const replicas = yield* Replicas.make(options, limits, certificates, () => port)
    const sessions = yield* Sessions.make(limits.sessionIdle, replicas.newToken)
    const sql = yield* Sql.make(sessions)
    const fork = yield* FiberSet.makeRuntime()
    const newShare = Budget.make(limits.bufferedBytes, limits.bodyBytes + limits.resultBytes)
    const connections = new Tally()
    /** Each client's address, and how to end each of its requests that is under way. */
    const clients = new WeakMap<Socket, { readonly peer: Peer; readonly pending: Set<() => void> }>()
    let underWay = 0

    const replyTo = (request: IncomingMessage, peer: Peer, share: Budget.Share) =>
      Effect.gen(function* () {
        if (request.url?.split("?")[0] !== "/v1beta/sql") return yield* general("NotFound", 404, "Use /v1beta/sql.")
        if (request.method === "OPTIONS") return Reply.preflight
        if (request.method !== "POST") return yield* general("BadMethod", 405, "Use POST.")
        const asked = yield* Request.read(request, limits.bodyBytes, share)
        const forwarded = replicas.forward(request, asked, peer)
        return yield* forwarded ?? Effect.map(sql(asked, peer, { limits, share }), Reply.ofAnswer)
      }).pipe(
        Effect.catchAll((refusal) => Effect.succeed(Reply.ofRefusal(refusal))),
        Effect.tapDefect((cause) => Effect.logError("Could not serve a request", cause)),
        Effect.catchAllDefect(() => Effect.succeed(bug)),
      )

    const listener = (request: IncomingMessage, response: ServerResponse) => {
      const { socket } = request
      const client = clients.get(socket)
      if (!client || socket.destroyed) return void socket.destroy()
      const share = newShare(originOf(client.peer))
      const fiber = replyTo(request, client.peer, share).pipe(
        Effect.tap(({ status }) => requests.inc({ code: status })),
        Effect.flatMap((reply) => Reply.send(request, response, reply)),
        Effect.zipRight(Effect.sleep(sendMillis)),
        Effect.andThen(() => socket.destroy()),
        Effect.scoped,
        Effect.interruptible,
        fork,
      )
      const finish = () => {
        if (!client.pending.delete(finish)) return
        underWay--
        share.release()
        fiber.unsafeInterruptAsFork(fiber.id())
      }
      underWay++
      client.pending.add(finish)
      response.once("close", finish)
    }

    const patience = Duration.toMillis(Entrance.patienceOf(options))
    const timeouts = { headersTimeout: patience, requestTimeout: 3 * patience, keepAliveTimeout: 60_000 }
    const server = createServer({ ...timeouts, connectionsCheckingInterval: Math.ceil(patience / 10) }, listener)
    // It is handed its connections and never listens, but this is what starts its timeouts.
    server.emit("listening")
    yield* Effect.addFinalizer(() => Effect.sync(() => server.close()))

    const serve = ({ socket, peer }: Entrance.Arrival) =>
      Effect.sync(() => {
        const origin = originOf(peer)
        if (connections.total >= limits.connections || connections.of(origin) >= limits.connectionsPerAddress)
          return void socket.destroy()
        const [secured, pending] = [Certificates.secure(certificates, socket, tlsOptions), new Set<() => void>()]
        connections.add(origin, 1)
        clients.set(secured, { peer, pending })
        secured.once("close", () => {
          connections.add(origin, -1)
          // The answer to a pipelined request that waits for its turn hears of no close.
          for (const finish of pending) finish()
        })
        server.emit("connection", secured)
      })

    const isIdle = () => underWay === 0 && sessions.count() === 0
    // Other replicas must still get through to the sessions that are open here.
    const acceptsInDrain = Replicas.hostOf(options) !== undefined
    port = yield* Entrance.open(options, { door: "http", serve, isIdle, acceptsInDrain })
    return { port }
  })

/** The door that speaks the protocol of `@tidbcloud/serverless`, over HTTPS. */
export class HttpGateway extends Context.Tag("@infra/gateway/HttpGateway")<HttpGateway, { readonly port: number }>() {
  /** Serves until its scope closes, and then drains. */
  static readonly layer = (options: Options): Layer.Layer<HttpGateway, StartError, Tenants | Monitor> =>
    Layer.scoped(HttpGateway, make(options))
}
