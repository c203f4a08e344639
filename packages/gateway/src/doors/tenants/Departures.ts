import { Effect, type Scope } from "effect"
import { Routes } from "../Routes.js"
import type { Limits } from "./Limits.js"
import type { Occupancy } from "./Link.js"
import type { RouteCache } from "./RouteCache.js"

/** The pods that are being drained. None is known to be while the manager fails. */
export interface Departures {
  readonly has: (pod: string) => boolean
  /** Calls `listener` after each answer that names a pod, until the scope closes. */
  readonly watch: (listener: () => void) => Effect.Effect<void, never, Scope.Scope>
}

export const make = (
  limits: Limits,
  cache: RouteCache,
  occupancy: Occupancy,
): Effect.Effect<Departures, never, Routes | Scope.Scope> =>
  Effect.gen(function* () {
    const { leaving } = yield* Routes
    const listeners = new Set<() => void>()
    let pods: ReadonlySet<string> = new Set()

    if (leaving) {
      yield* Effect.timeout(leaving, "3 seconds").pipe(
        // Look-ups report a manager that is down, and an older one does not know the call.
        Effect.orElseSucceed(() => []),
        Effect.tap((names) => {
          pods = new Set(names)
          cache.drop(pods)
          if (pods.size > 0) for (const listener of listeners) listener()
        }),
        Effect.catchAllDefect((defect) => Effect.logError("Could not follow the leaving pods", defect)),
        Effect.when(() => occupancy.loads.total > 0 || !cache.isEmpty()),
        Effect.delay(limits.leavingPoll),
        Effect.forever,
        Effect.interruptible,
        Effect.forkScoped,
      )
    }

    return {
      has: (pod) => pods.has(pod),
      watch: (listener) =>
        Effect.acquireRelease(
          Effect.sync(() => void listeners.add(listener)),
          () => Effect.sync(() => listeners.delete(listener)),
        ),
    }
  })
