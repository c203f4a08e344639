import { hash, timingSafeEqual } from "node:crypto"
import * as http from "node:http"
import * as https from "node:https"
import { Listener } from "@infra/core"
import type { CertificateError } from "@infra/webhooks"
import { KeyPair } from "@infra/webhooks/internal"
import { Effect, FiberSet, type Scope } from "effect"
import * as Refusal from "./Refusal.js"

interface Place {
  readonly address: Listener.Address
  /** Holds `tls.crt` and `tls.key`, which are read again every ten seconds. Without it, plain HTTP is served. */
  readonly certDir?: string | undefined
}

export type Handler<R> = (
  request: http.IncomingMessage,
  response: http.ServerResponse,
) => Effect.Effect<void, Refusal.Refusal, R>

type ServeError = Listener.ListenError | CertificateError

const limits = { headersTimeout: 10_000, requestTimeout: 30_000, connectionsCheckingInterval: 1_000 }
const maxConnections = 4096

const bug = new Refusal.Refusal({ code: 500, reason: "InternalError", message: "the server hit a bug; see its log" })

const secure = (certDir: string, listener: http.RequestListener) =>
  Effect.gen(function* () {
    const pair = yield* KeyPair.read(certDir)
    const server = https.createServer({ ...pair, ...limits, handshakeTimeout: 10_000 }, listener)
    const follow = KeyPair.follow(KeyPair.read(certDir), pair, (next) => server.setSecureContext(next))
    yield* Effect.forkScoped(Effect.interruptible(follow))
    return server
  })

/** Serves until the scope closes. A handler whose client has left is interrupted. */
export const serve = <R>(
  what: string,
  { address, certDir }: Place,
  handle: Handler<R>,
): Effect.Effect<void, ServeError, R | Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime<R>()
    const listener: http.RequestListener = (request, response) => {
      const refuse = (refusal: Refusal.Refusal) => Effect.sync(() => Refusal.send(response, refusal))
      const fiber = Effect.suspend(() => handle(request, response)).pipe(
        Effect.catchAll(refuse),
        Effect.tapDefect((cause) => Effect.logError(`Could not serve ${what}`, cause)),
        Effect.catchAllDefect(() => refuse(bug)),
        Effect.interruptible,
        fork,
      )
      response.once("close", () => response.writableFinished || fiber.unsafeInterruptAsFork(fiber.id()))
    }
    const server = certDir === undefined ? http.createServer(limits, listener) : yield* secure(certDir, listener)
    server.maxConnections = maxConnections
    yield* Effect.logInfo(`Serving ${what} on port ${yield* Listener.listen(server, address)}`)
  })

export const addressOf = ({ socket }: http.IncomingMessage): string => socket.remoteAddress ?? ""

export const bearerOf = ({ headers }: http.IncomingMessage): string | undefined =>
  /^Bearer +([!-~]+)$/i.exec(headers.authorization ?? "")?.[1]

/** Takes as long however much of it is right. */
export const isSameSecret = (given: unknown, secret: string): boolean =>
  typeof given === "string" && timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", secret, "buffer"))
