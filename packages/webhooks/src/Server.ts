import type { IncomingMessage, ServerResponse } from "node:http"
import { createServer } from "node:https"
import { Listener } from "@infra/core"
import { Cause, Effect, Either, Exit, FiberSet, Schema, type Scope } from "effect"
import * as Instruments from "./Instruments.js"
import type { CertificateError } from "./KeyPair.js"
import * as KeyPair from "./KeyPair.js"
import * as Review from "./Review.js"
import type { Route } from "./Routes.js"

export interface ServeOptions {
  readonly address: Listener.Address
  /** Holds `tls.crt` and `tls.key`, which are read again every ten seconds. */
  readonly certDir: string
}

const maxBodyBytes = 7 << 20
/** The API server gives up on a webhook after ten seconds, so there is no use in waiting longer for a request. */
const timeouts = {
  requestTimeout: 10_000,
  headersTimeout: 10_000,
  handshakeTimeout: 10_000,
  connectionsCheckingInterval: 1_000,
}

const decodeReview = Schema.decodeUnknownEither(Schema.parseJson(Review.Review))

const bodyOf = (request: IncomingMessage) =>
  Effect.async<string, Review.Response>((resume) => {
    const chunks: Array<Buffer> = []
    let size = 0
    request.on("data", (chunk: Buffer) => {
      size += chunk.length
      if (size < maxBodyBytes) chunks.push(chunk)
      else resume(Effect.fail(Review.refused(413, "the request is 7 MiB or more")))
    })
    request.once("end", () => resume(Effect.succeed(Buffer.concat(chunks).toString())))
    request.once("error", () => resume(Effect.fail(Review.refused(400, "the request was cut short"))))
  })

const review = <R>(route: Route<R>, request: IncomingMessage, instruments: Instruments.Instruments) =>
  Effect.gen(function* () {
    if (request.headers["content-type"]?.split(";")[0] !== "application/json") {
      return yield* Effect.fail(Review.refused(400, "the Content-Type must be application/json"))
    }
    const decoded = decodeReview(yield* bodyOf(request))
    if (Either.isLeft(decoded)) {
      return yield* Effect.fail(
        Review.refused(400, "the body is not an admission.k8s.io/v1 AdmissionReview with a request"),
      )
    }
    const answer = Effect.catchAllDefect(route.answer(decoded.right.request), (defect) => {
      instruments.panic()
      const logged = Effect.logError("A webhook hit a bug", Cause.die(defect))
      return Effect.as(logged, Review.refused(500, "the webhook hit a bug; see its log"))
    })
    return Review.envelope(decoded.right.request.uid, yield* answer)
  }).pipe(
    Effect.catchAllDefect(() => Effect.fail(Review.refused(400, "the request cannot be read"))),
    Effect.catchAll((refusal) => Effect.succeed(Review.envelope("", refusal))),
  )

const handle = <R>(
  route: Route<R> | undefined,
  request: IncomingMessage,
  response: ServerResponse,
  instruments: Instruments.Instruments,
) => {
  if (!route) return Effect.sync(() => response.writeHead(404).end("no such webhook\n"))
  const answered = instruments.begin(route.path)
  response.once("close", () => answered(response.statusCode))
  if (request.method !== "POST") return Effect.sync(() => response.writeHead(405, { allow: "POST" }).end())
  // A refusal is a 200 too: any other status reads as the webhook being broken.
  return Effect.map(review(route, request, instruments), (answer) =>
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer)),
  )
}

/** Serves the routes over HTTPS until the scope closes, and gives the port. */
export const serve = <R>(
  routes: ReadonlyArray<Route<R>>,
  { address, certDir }: ServeOptions,
): Effect.Effect<number, CertificateError | Listener.ListenError, R | Scope.Scope> =>
  Effect.gen(function* () {
    const byPath = new Map(routes.map((route) => [route.path, route]))
    const instruments = yield* Instruments.make([...byPath.keys()])
    const readPair = Effect.onExit(KeyPair.read(certDir), (exit) =>
      Effect.sync(() => instruments.certificateRead(Exit.isSuccess(exit))),
    )
    const pair = yield* readPair
    const fork = yield* FiberSet.makeRuntime<R>()
    const server = createServer({ ...pair, ...timeouts, keepAliveTimeout: 120_000 }, (request, response) => {
      // The API server appends its timeout as a query.
      const [path = ""] = (request.url ?? "").split("?")
      fork(handle(byPath.get(path), request, response, instruments))
    })
    yield* Effect.forkScoped(KeyPair.follow(readPair, pair, (next) => server.setSecureContext(next)))
    return yield* Listener.listen(server, address)
  })
