import { Effect, ExecutionStrategy, Exit, Fiber, FiberSet, Scope } from "effect"

/**
 * Running things that one reconcile opens and a later one closes, by key. Calls for one key must not overlap,
 * which a controller guarantees for the key of its object.
 */
export interface Slots<A, R> {
  readonly get: (key: string) => A | undefined
  /** What is open under `key`. If nothing is, or it was opened for another `version`, it is opened anew. */
  readonly ensure: <E>(key: string, open: Effect.Effect<A, E, R | Scope.Scope>, version?: string) => Effect.Effect<A, E>
  readonly close: (key: string) => Effect.Effect<void>
}

/** Whatever is still open closes with the scope. */
export const make = <A, R = never>(): Effect.Effect<Slots<A, R>, never, R | Scope.Scope> =>
  Effect.gen(function* () {
    const parent = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.parallel)
    const fork = yield* FiberSet.makeRuntime<R>()
    const slots = new Map<string, { value: A; version: string; scope: Scope.CloseableScope }>()

    const close = (key: string) =>
      Effect.suspend(() => {
        const slot = slots.get(key)
        slots.delete(key)
        return slot ? Effect.uninterruptible(Scope.close(slot.scope, Exit.void)) : Effect.void
      })

    const ensure: Slots<A, R>["ensure"] = (key, open, version = "") =>
      Effect.gen(function* () {
        const slot = slots.get(key)
        if (slot?.version === version) return slot.value
        yield* close(key)
        const scope = yield* Scope.fork(parent, ExecutionStrategy.sequential)
        const opening = Scope.extend(open, scope).pipe(
          Effect.tap((value) => slots.set(key, { value, version, scope })),
          Effect.onError(() => Effect.zipRight(close(key), Scope.close(scope, Exit.void))),
        )
        // What is opened outlives the reconcile, so it must not inherit that one's tracked reads or log labels.
        return yield* Effect.acquireUseRelease(
          Effect.sync(() => fork(opening)),
          (fiber) => Effect.flatten(Fiber.await(fiber)),
          Fiber.interrupt,
        )
      })

    return { get: (key) => slots.get(key)?.value, ensure, close }
  })
