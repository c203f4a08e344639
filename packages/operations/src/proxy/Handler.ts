import type { IncomingMessage, ServerResponse } from "node:http"
import { Cluster, type Kube, type Metrics } from "@infra/core"
import { Audit, Collector, Instruments, type Planes, Reviews, type Target, withDeadline } from "@infra/core/internal"
import { Cause, Clock, Effect, Exit, Option, type Scope } from "effect"
import * as Body from "../http/Body.js"
import * as Limiter from "../http/Limiter.js"
import { Refusal, tooManyRequests } from "../http/Refusal.js"
import * as Server from "../http/Server.js"
import { passedOn, relay } from "./Relay.js"
import * as Routes from "./Routes.js"
import * as Upstream from "./Upstream.js"

interface Settings {
  readonly routes: ReadonlyArray<string>
  readonly requestsPerSecond: number
  readonly audiences: ReadonlyArray<string> | undefined
}

const limits = { bodyMiB: 1, inFlight: 256, inFlightPerUser: 32, toAnswer: "30 seconds", whole: "10 minutes" } as const

/** What is known of a request so far, for its audit line. */
interface Trail {
  user?: Reviews.User
  call?: Routes.Call
  /** When the component's answer began. */
  answeredAt?: number
  bytes: number
}

const codes = { Unauthorized: 401, Forbidden: 403, TooManyRequests: 429, ServiceUnavailable: 503 }

const refusing = Effect.mapError(
  ({ reason, message }: Reviews.Denied) => new Refusal({ code: codes[reason], reason, message }),
)

const inTime = <A, R>(work: Effect.Effect<A, Refusal, R>, limit: "toAnswer" | "whole") =>
  Effect.catchTag(
    withDeadline(work, limits[limit]),
    "DeadlineExceeded",
    () => new Refusal({ code: 504, reason: "Timeout", message: `gave up after ${limits[limit]}` }),
  )

/** Gives the way to hold one of the places for requests under way, until the scope closes. */
const places = Effect.gen(function* () {
  const held: Array<string> = []
  const help = "Requests that are being passed on."
  yield* Collector.gauge(
    { name: "infra_proxy_requests_in_flight", help, labelNames: [] },
    Effect.sync(() => [[{}, held.length]]),
  )
  const isFree = (user: string) =>
    held.length < limits.inFlight && held.filter((other) => other === user).length < limits.inFlightPerUser
  return (user: string) =>
    Effect.acquireRelease(
      Effect.suspend(() =>
        isFree(user) ? Effect.succeed(held.push(user)) : tooManyRequests("too many requests are under way"),
      ),
      () => Effect.sync(() => held.splice(held.indexOf(user), 1)),
    )
})

const endingOf = (exit: Exit.Exit<void, Refusal>, response: ServerResponse) => {
  if (Exit.isSuccess(exit)) return { code: response.statusCode, reason: undefined }
  // 499 is nginx's code for a caller that has left.
  const unrefused = Cause.isInterruptedOnly(exit.cause)
    ? { code: 499, reason: "CutShort" }
    : { code: 500, reason: "InternalError" }
  const { code, reason } = Option.getOrElse(Cause.failureOption(exit.cause), () => unrefused)
  return { code: response.headersSent ? response.statusCode : code, reason }
}

const recorder = Effect.gen(function* () {
  const total = yield* Instruments.counter({
    name: "infra_proxy_requests_total",
    help: "Requests, by the status of their answer.",
    labelNames: ["component", "code"],
  })
  const latency = yield* Instruments.histogram({
    name: "infra_proxy_request_duration_seconds",
    help: "From a request to the beginning of the component's answer.",
    labelNames: ["component"],
  })
  return (response: ServerResponse, trail: Trail, began: number, exit: Exit.Exit<void, Refusal>) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const { user, call, answeredAt, bytes } = trail
      const ending = endingOf(exit, response)
      const component = call?.component ?? ""
      total.inc({ component, code: ending.code })
      if (answeredAt) latency.observe({ component }, (answeredAt - began) / 1000)
      // A flood must not become a flood of lines.
      if (ending.reason === "TooManyRequests") return Effect.void
      const { method = "", url = "" } = response.req
      return Audit.record({
        audit: "proxy",
        user: user?.username,
        groups: user?.groups,
        address: Server.addressOf(response.req),
        method,
        path: url.replace(/\?.*/s, "").slice(0, 512),
        object: call && { kind: Cluster.kind, ...call.cluster },
        ...ending,
        bytes,
        seconds: (now - began) / 1000,
      })
    })
})

export const make = (
  settings: Settings,
): Effect.Effect<Server.Handler<Target.Services | Planes.Planes>, never, Kube | Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    const [access, hold, record] = [yield* Reviews.make, yield* places, yield* recorder]
    const limit = Limiter.make(settings.requestsPerSecond, "requests of one user")

    const pass = Effect.fnUntraced(function* (request: IncomingMessage, response: ServerResponse, trail: Trail) {
      const user = yield* refusing(
        access.authenticate({
          token: Server.bearerOf(request),
          address: Server.addressOf(request),
          audiences: settings.audiences,
        }),
      )
      trail.user = user
      yield* limit(user.username ?? "")
      const call = yield* Routes.parse(request.method ?? "", request.url ?? "")
      trail.call = call
      // Before anything is looked up, so that a stranger learns nothing of which Clusters there are.
      yield* refusing(
        access.authorize(user, {
          verb: Routes.verbs[call.method],
          resource: Cluster,
          subresource: "proxy",
          ...call.cluster,
        }),
      )
      if (!Routes.allows(settings.routes, call)) {
        const message = `"${call.method} ${call.component} ${call.path}" is not among the proxy's routes`
        return yield* new Refusal({ code: 403, reason: "RouteNotAllowed", message })
      }
      yield* hold(user.username ?? "")
      const body = yield* Body.read(request, limits.bodyMiB)
      // Node gives a GET or a DELETE no length by itself, and their body would then be read as another request.
      const headers = { ...passedOn(request.headers), "content-length": `${body.length}` }
      const answer = yield* inTime(Upstream.send(call, { headers, body }), "toAnswer")
      trail.answeredAt = yield* Clock.currentTimeMillis
      yield* inTime(
        relay(answer, response, (bytes) => {
          trail.bytes += bytes
        }),
        "whole",
      )
    })

    return (request, response) =>
      Effect.flatMap(Clock.currentTimeMillis, (began) => {
        const trail: Trail = { bytes: 0 }
        return Effect.onExit(Effect.scoped(pass(request, response, trail)), (exit) =>
          record(response, trail, began, exit),
        )
      })
  })
