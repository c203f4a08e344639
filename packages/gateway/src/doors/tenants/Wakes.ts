import { Buckets } from "@infra/core/internal/light"
import { Clock, Effect, Either, type Scope } from "effect"
import { Monitor } from "../Monitor.js"
import { type Route, Routes, RoutesError } from "../Routes.js"
import * as Flights from "./Flights.js"
import type { Limits } from "./Limits.js"
import type { RouteCache } from "./RouteCache.js"

/** Joins the tenant's wake, or starts one as soon as the limits allow. It goes on if its waiters leave. */
type Wake = (prefix: string, unreachablePods: ReadonlyArray<string>) => Effect.Effect<Route | undefined, RoutesError>

export const make = (limits: Limits, cache: RouteCache): Effect.Effect<Wake, never, Routes | Monitor | Scope.Scope> =>
  Effect.gen(function* () {
    const [routes, { wakes }] = [yield* Routes, yield* Monitor]
    const share = yield* Flights.make<Route | undefined, RoutesError>()
    const [overall, perTenant] = [Buckets.make(limits.wakes), Buckets.make(limits.wakesPerTenant)]

    const turn = (prefix: string): Effect.Effect<void> =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const wait = Math.max(overall.wait("", now), perTenant.wait(prefix, now))
        if (wait > 0) return Effect.zipRight(Effect.sleep(wait), turn(prefix))
        overall.take("", now)
        perTenant.take(prefix, now)
        return Effect.void
      })

    const wake: Wake = (prefix, unreachablePods) =>
      Effect.gen(function* () {
        const start = yield* Clock.currentTimeMillis
        const result = yield* turn(prefix).pipe(
          Effect.flatMap(() => routes.wake(prefix, unreachablePods)),
          Effect.timeoutFail({ duration: limits.hold, onTimeout: () => new RoutesError({ message: "no answer" }) }),
          Effect.either,
        )
        const outcome = Either.isLeft(result) ? "Failed" : result.right ? "Found" : "NotFound"
        wakes.observe({ outcome }, ((yield* Clock.currentTimeMillis) - start) / 1000)
        if (Either.isLeft(result)) yield* Effect.logWarning(`Could not wake ${prefix}: ${result.left.message}`)
        else yield* cache.put(prefix, result.right)
        return yield* result
      })

    return (prefix, unreachablePods) => Effect.suspend(() => share(prefix, wake(prefix, unreachablePods)))
  })
