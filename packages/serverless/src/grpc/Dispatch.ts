import type * as grpc from "@grpc/grpc-js"
import type { Kube, Metrics } from "@infra/core"
import { Audit, Instruments, Limiter, Reviews } from "@infra/core/internal"
import { Cause, Clock, Effect, Exit, FiberSet, Option, type Scope } from "effect"
import type { Call, Method, Subject } from "./Method.js"
import { type Code, ofDenial, Refusal } from "./Refusal.js"

/** Is told of each call of a known user, before that gets its answer. */
export type Filing = (errand: Audit.Errand, isChange: boolean) => Effect.Effect<void>

export interface Recorder {
  readonly file: Filing
  /** For a deletion, after which nothing may tell whose the object was. */
  readonly prepare: (object: Audit.Errand["object"]) => Effect.Effect<Filing>
}

interface Options {
  readonly requestsPerSecond: number
  readonly audiences: ReadonlyArray<string> | undefined
  readonly recorder: Recorder | undefined
}

type Request = grpc.ServerUnaryCall<unknown, object>

export type Dispatch<R> = (name: string, method: Method<R>) => grpc.handleUnaryCall<unknown, object>

const tokenOf = ({ metadata }: Request) => /^Bearer +([!-~]+)$/i.exec(`${metadata.get("authorization")[0] ?? ""}`)?.[1]

const addressOf = (request: Request) => request.getPeer().replace(/:\d+$/, "")

const bug = new Refusal({ code: "INTERNAL", message: "the server hit a bug; see its log" })
const cancelled = new Refusal({ code: "CANCELLED", message: "the call was cancelled" })

const refusalIn = (cause: Cause.Cause<Refusal>) =>
  Option.getOrElse(Cause.failureOption(cause), () => (Cause.isDie(cause) ? bug : cancelled))

/** Runs methods until the scope closes, with what all of them share: who is calling, limits, metrics and the audit log. */
export const make = <R>({
  requestsPerSecond,
  audiences,
  recorder,
}: Options): Effect.Effect<Dispatch<R>, never, R | Kube | Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    const [fork, reviews, passes] = [
      yield* FiberSet.makeRuntime<R>(),
      yield* Reviews.make,
      Limiter.make(requestsPerSecond),
    ]
    const tooMany = new Refusal({
      code: "RESOURCE_EXHAUSTED",
      message: `more than ${requestsPerSecond} calls a second; try again later`,
    })
    const durations = yield* Instruments.histogram({
      name: "infra_serverless_api_request_duration_seconds",
      help: "Calls of the manager's gRPC API, by method and status code.",
      labelNames: ["method", "code"],
    })

    const serve = Effect.fnUntraced(function* (name: string, method: Method<R>, request: Request) {
      const [start, address] = [yield* Clock.currentTimeMillis, addressOf(request)]
      const seen: { user?: Reviews.User; deed?: Reviews.Deed; object?: Audit.Errand["object"]; file?: Filing } = {}
      const authenticate: Call["authenticate"] = (audiences) =>
        Effect.mapError(reviews.authenticate({ token: tokenOf(request), address, audiences }), ofDenial)
      const authorize = Effect.fnUntraced(function* (deed: Reviews.Deed, about?: Subject) {
        const isFirst = seen.deed === undefined
        const object = about ?? { kind: deed.resource.kind, namespace: deed.namespace, name: deed.name }
        if (isFirst) Object.assign(seen, { deed, object })
        seen.user ??= yield* authenticate(audiences)
        if (isFirst && !(yield* passes(seen.user.username ?? ""))) return yield* tooMany
        yield* Effect.mapError(reviews.authorize(seen.user, deed), ofDenial)
        if (isFirst && recorder && deed.verb === "delete") seen.file = yield* recorder.prepare(object)
      })
      const record = Effect.fnUntraced(function* (exit: Exit.Exit<object, Refusal>) {
        const refusal = Exit.isFailure(exit) ? refusalIn(exit.cause) : undefined
        const [code, seconds]: [Code, number] = [
          refusal?.code ?? "OK",
          ((yield* Clock.currentTimeMillis) - start) / 1000,
        ]
        durations.observe({ method: name, code }, seconds)
        const { user, deed, object, file = recorder?.file } = seen
        if (!deed || !object) return
        const errand = {
          user: user?.username,
          groups: user?.groups,
          address,
          method: name,
          object,
          result: code,
          seconds,
        }
        yield* Audit.record({ audit: "management", ...errand })
        if (user && file) yield* file(errand, !refusal && deed.verb !== "get" && deed.verb !== "list")
      })
      return yield* Effect.onExit(method(request.request, { authenticate, authorize }), record)
    })

    return (name, method) => (request, reply) => {
      const fiber = serve(name, method, request).pipe(
        Effect.tapDefect((cause) => Effect.logError(`Could not serve ${name}`, cause)),
        Effect.interruptible,
        fork,
      )
      request.once("cancelled", () => fiber.unsafeInterruptAsFork(fiber.id()))
      fiber.addObserver((exit) => {
        if (Exit.isSuccess(exit)) return reply(null, exit.value)
        const { status: code, message: details } = refusalIn(exit.cause)
        reply({ code, details })
      })
    }
  })
