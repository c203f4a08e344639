import { Buckets, Recent } from "@infra/core/internal/light"
import { Clock, Effect, type Scope } from "effect"
import { Monitor } from "../Monitor.js"
import * as Refusal from "../Refusal.js"
import { type Route, Routes, RoutesError } from "../Routes.js"
import * as Flights from "./Flights.js"
import type { Limits } from "./Limits.js"

export interface RouteCache {
  /** `undefined` if the prefix has no route. `origin` is who pays for looking up such a one. */
  readonly get: (prefix: string, origin: string) => Effect.Effect<Route | undefined, Refusal.Refusal>
  readonly put: (prefix: string, route: Route | undefined) => Effect.Effect<void>
  /** Like `get`, but never the last known route in place of a new one. */
  readonly fresh: (prefix: string) => Effect.Effect<Route | undefined>
  /** Takes these pods out of all routes. Those that had one are asked for again when next wanted. */
  readonly drop: (pods: ReadonlySet<string>) => void
  readonly isEmpty: () => boolean
}

const freshMillis = 2_000
/** How long a client waits for a newer route when there is an older one. */
const refreshPatience = "500 millis"
const lookupTimeout = "3 seconds"
const backoffMillis = 2_000

export const make = (limits: Limits): Effect.Effect<RouteCache, never, Routes | Monitor | Scope.Scope> =>
  Effect.gen(function* () {
    const [routes, { lookups }] = [yield* Routes, yield* Monitor]
    const share = yield* Flights.make<Route | undefined, RoutesError>()
    const guesses = Buckets.make(limits.unknownPrefixesPerAddress)
    // Apart, so that guessing pushes out no route.
    const known = new Recent<{ route: Route; at: number }>(50_000)
    const unknown = new Recent<number>(10_000)
    /** Set while the manager is failing: when to try it again for a route that we have. */
    let retryAt: number | undefined

    const put: RouteCache["put"] = (prefix, route) =>
      Effect.map(Clock.currentTimeMillis, (at) => {
        ;(route ? unknown : known).delete(prefix)
        if (route) known.set(prefix, { route, at })
        else unknown.set(prefix, at)
      })

    const backOff = (why: string) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const isNews = retryAt === undefined
        retryAt = now + backoffMillis
        return isNews
          ? Effect.logWarning(`Cannot look up routes, so the last known ones are used: ${why}`)
          : Effect.void
      })

    const ask = (prefix: string) =>
      Effect.gen(function* () {
        const before = known.get(prefix)
        const route = yield* routes.get(prefix).pipe(
          Effect.timeoutFail({ duration: lookupTimeout, onTimeout: () => new RoutesError({ message: "no answer" }) }),
          Effect.tapError(({ message }) => {
            lookups.inc({ outcome: "Failed" })
            return backOff(message)
          }),
        )
        lookups.inc({ outcome: route ? "Found" : "NotFound" })
        if (retryAt !== undefined) yield* Effect.logInfo("Routes can be looked up again")
        retryAt = undefined
        // A wake that ended meanwhile knows better.
        if (known.get(prefix) === before) yield* put(prefix, route)
        return known.get(prefix)?.route
      })

    const refresh = (prefix: string, last: Route, now: number) => {
      if (retryAt === undefined) {
        return share(prefix, ask(prefix)).pipe(
          Effect.timeout(refreshPatience),
          Effect.catchAll(() => Effect.as(backOff("the manager is slow"), last)),
        )
      }
      if (now >= retryAt) {
        retryAt = now + backoffMillis
        // Nobody waits for this one.
        share(prefix, ask(prefix))
      }
      return Effect.succeed(last)
    }

    const isFresh = (at: number | undefined, now: number) => at !== undefined && Math.abs(now - at) < freshMillis

    const get: RouteCache["get"] = (prefix, origin) =>
      Effect.gen(function* () {
        const now = yield* Clock.currentTimeMillis
        const entry = known.get(prefix)
        if (entry) return isFresh(entry.at, now) ? entry.route : yield* refresh(prefix, entry.route, now)
        if (isFresh(unknown.get(prefix), now)) return undefined
        if (guesses.wait(origin, now) > 0) return yield* Refusal.tooManyLogins()
        // Charged inside the shared look-up, so that a client cannot avoid it by leaving.
        const charged = Effect.tap(ask(prefix), (route) => void (route || guesses.take(origin, now)))
        return yield* Effect.mapError(share(prefix, charged), Refusal.unavailable)
      })

    const fresh: RouteCache["fresh"] = (prefix) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const entry = known.get(prefix)
        if (isFresh(entry?.at, now)) return Effect.succeed(entry?.route)
        return Effect.orElseSucceed(Effect.timeout(share(prefix, ask(prefix)), refreshPatience), () => undefined)
      })

    const drop: RouteCache["drop"] = (pods) => {
      if (pods.size === 0) return
      for (const entry of known.values()) {
        if (!entry.route.backends.some(({ pod }) => pods.has(pod))) continue
        entry.route = { ...entry.route, backends: entry.route.backends.filter(({ pod }) => !pods.has(pod)) }
        entry.at = Number.NEGATIVE_INFINITY
      }
    }

    return { get, put, fresh, drop, isEmpty: () => known.size === 0 }
  })
