import type { RequestListener, ServerResponse } from "node:http"
import { Audit } from "@infra/core/internal"
import { Cause, Effect, Either, FiberSet, type Scope } from "effect"
import * as Body from "./Body.js"
import type { Instruments } from "./Instruments.js"
import * as Review from "./Review.js"
import type { Route } from "./Routes.js"

/** A refusal's message quotes values, so only the fields that it names are recorded. */
const entryOf = <R>(
  route: Route<R>,
  request: Review.Request | undefined,
  { allowed, patch, status }: Review.Response,
): Audit.Entry => ({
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

/** A refusal is a 200 too: any other status reads as the webhook being broken. */
const send = (reply: ServerResponse, review: object): void => {
  const text = JSON.stringify(review)
  reply.writeHead(200, { "content-type": "application/json", "content-length": Buffer.byteLength(text) }).end(text)
}

const upTo = (separator: string, text = ""): string => {
  const end = text.indexOf(separator)
  return end < 0 ? text : text.slice(0, end)
}

const notJson: Body.Body = Either.left(Review.refused(400, "the Content-Type must be application/json"))

/** Answers requests for the routes until the scope closes. Each decision is audited before it is sent. */
export const make = <R>(
  routes: ReadonlyArray<Route<R>>,
  instruments: Instruments,
): Effect.Effect<RequestListener, never, R | Scope.Scope> =>
  Effect.gen(function* () {
    const byPath = new Map(routes.map((route) => [route.path, route]))
    const audit = yield* Audit.Audit
    const fork = yield* FiberSet.makeRuntime<R>()
    const read = yield* Body.reader

    const onBug = (defect: unknown) => {
      instruments.panic()
      const logged = Effect.logError("A webhook hit a bug", Cause.die(defect))
      return Effect.as(logged, Review.refused(500, "the webhook hit a bug; see its log"))
    }

    const review = Effect.fnUntraced(function* (route: Route<R>, body: Body.Body, reply: ServerResponse) {
      const asked = Either.flatMap(body, Review.requestIn)
      const request = Either.getOrUndefined(asked)
      const response = Either.isLeft(asked)
        ? asked.left
        : yield* Effect.catchAllDefect(route.answer(asked.right), onBug)
      yield* audit.record(entryOf(route, request, response))
      send(reply, Review.envelope(request?.uid ?? "", response))
    })

    return (message, reply) => {
      // The API server appends its timeout as a query.
      const route = byPath.get(upTo("?", message.url))
      if (!route) return void reply.writeHead(404).end("no such webhook\n")
      const answered = instruments.begin(route.path)
      reply.on("close", () => answered(reply.statusCode))
      // The fiber starts only when the body is there, so that with cached look-ups it never has to wait.
      const answer = (body: Body.Body) => fork(review(route, body, reply))
      if (message.method !== "POST") reply.writeHead(405, { allow: "POST" }).end()
      else if (upTo(";", message.headers["content-type"]) !== "application/json") answer(notJson)
      else read(message, answer)
    }
  })
