import type { IncomingMessage, ServerResponse } from "node:http"
import { createServer } from "node:https"
import { Listener } from "@infra/core"
import { Audit } from "@infra/core/internal"
import { Cause, Effect, Either, Exit, FiberSet, Schema, type Scope } from "effect"
import * as Body from "./Body.js"
import * as Instruments from "./Instruments.js"
import type { CertificateError } from "./KeyPair.js"
import * as KeyPair from "./KeyPair.js"
import * as Review from "./Review.js"
import type { Route } from "./Routes.js"

export type ServeOptions = { readonly address: Listener.Address } & (
  | {
      /** Holds `tls.crt` and `tls.key`, which are read again every ten seconds. */
      readonly certDir: string
    }
  | {
      /** Run at the start, and then every ten seconds. A later failure leaves the last pair in service. */
      readonly keyPair: Effect.Effect<KeyPair.KeyPair, CertificateError>
    }
)

/** The API server gives up on a webhook after ten seconds, so there is no use in waiting longer for a request. */
const timeouts = {
  requestTimeout: 10_000,
  headersTimeout: 10_000,
  handshakeTimeout: 10_000,
  connectionsCheckingInterval: 1_000,
}

const decodeReview = Schema.decodeUnknownEither(Review.Review)

const requestIn = (text: string): Either.Either<Review.Request, Review.Response> =>
  Either.mapBoth(
    Either.flatMap(
      Either.try(() => JSON.parse(text)),
      decodeReview,
    ),
    {
      onLeft: () => Review.refused(400, "the body is not an admission.k8s.io/v1 AdmissionReview with a request"),
      onRight: ({ request }) => request,
    },
  )

/** A refusal's message quotes values, so only the fields that it names are recorded. */
const audit = <R>(route: Route<R>, request: Review.Request | undefined, { allowed, patch, status }: Review.Response) =>
  Audit.record({
    audit: "admission",
    webhook: route.path,
    requestID: request?.uid,
    user: request?.userInfo?.username,
    groups: request?.userInfo?.groups,
    action: request?.operation,
    object: { kind: route.resource.kind, namespace: request?.namespace, name: request?.name },
    dryRun: request?.dryRun,
    verdict: allowed ? (patch ? "patched" : "allowed") : "denied",
    code: status?.code,
    fields: status?.details?.causes.map(({ field }) => field),
  })

const review = <R>(route: Route<R>, body: Body.Body, instruments: Instruments.Instruments) => {
  const conclude = (request: Review.Request | undefined, response: Review.Response) =>
    Effect.as(audit(route, request, response), Review.envelope(request?.uid ?? "", response))
  const onBug = (defect: unknown) => {
    instruments.panic()
    const logged = Effect.logError("A webhook hit a bug", Cause.die(defect))
    return Effect.as(logged, Review.refused(500, "the webhook hit a bug; see its log"))
  }
  return Either.match(Either.flatMap(body, requestIn), {
    onLeft: (refusal) => conclude(undefined, refusal),
    onRight: (request) =>
      Effect.flatMap(Effect.catchAllDefect(route.answer(request), onBug), (response) => conclude(request, response)),
  })
}

/** A refusal is a 200 too: any other status reads as the webhook being broken. */
const send = (response: ServerResponse, answer: object) => {
  const text = JSON.stringify(answer)
  response.writeHead(200, { "content-type": "application/json", "content-length": Buffer.byteLength(text) }).end(text)
}

const notJson: Body.Body = Either.left(Review.refused(400, "the Content-Type must be application/json"))

/** A request gets its fiber only once its body is there, so that one with cached look-ups runs through in one go. */
const listenerOf = <R>(routes: ReadonlyArray<Route<R>>, instruments: Instruments.Instruments) =>
  Effect.gen(function* () {
    const byPath = new Map(routes.map((route) => [route.path, route]))
    const fork = yield* FiberSet.makeRuntime<R>()
    const read = yield* Body.reader
    return (request: IncomingMessage, response: ServerResponse): void => {
      // The API server appends its timeout as a query.
      const [path = ""] = (request.url ?? "").split("?")
      const route = byPath.get(path)
      if (!route) return void response.writeHead(404).end("no such webhook\n")
      const answered = instruments.begin(route.path)
      response.on("close", () => answered(response.statusCode))
      const answer = (body: Body.Body) =>
        fork(
          Effect.map(
            Effect.suspend(() => review(route, body, instruments)),
            (it) => send(response, it),
          ),
        )
      if (request.method !== "POST") response.writeHead(405, { allow: "POST" }).end()
      else if (request.headers["content-type"]?.split(";")[0] !== "application/json") answer(notJson)
      else read(request, answer)
    }
  })

/** Serves the routes over HTTPS until the scope closes, and gives the port. */
export const serve = <R>(
  routes: ReadonlyArray<Route<R>>,
  options: ServeOptions,
): Effect.Effect<number, CertificateError | Listener.ListenError, R | Scope.Scope> =>
  Effect.gen(function* () {
    const instruments = yield* Instruments.make(routes.map(({ path }) => path))
    const readPair = Effect.onExit("keyPair" in options ? options.keyPair : KeyPair.read(options.certDir), (exit) =>
      Effect.sync(() => instruments.certificateRead(Exit.isSuccess(exit))),
    )
    const pair = yield* readPair
    const listener = yield* listenerOf(routes, instruments)
    const server = createServer({ ...pair, ...timeouts, keepAliveTimeout: 120_000 }, listener)
    instruments.serving(pair.cert)
    yield* Effect.forkScoped(
      KeyPair.follow(readPair, pair, (next) => {
        server.setSecureContext(next)
        instruments.serving(next.cert)
      }),
    )
    return yield* Listener.listen(server, options.address)
  })
