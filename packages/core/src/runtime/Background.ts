import { Effect, type Scope } from "effect"
import type { KubeError } from "../kube/Errors.js"
import type * as Kind from "../kube/Kind.js"
import { Kube } from "../kube/Kube.js"
import type * as Controller from "./Controller.js"

/** Runs a controller until the scope closes. A layer has nobody to fail to, so a kind that can't be listed is logged. */
export const run = <R>(controller: Controller.Controller<R>): Effect.Effect<void, never, R | Kube | Scope.Scope> =>
  Effect.gen(function* () {
    const work = Effect.tapError(yield* controller.warm, ({ message }) => Effect.logError(message))
    yield* Effect.forkScoped(Effect.interruptible(Effect.eventually(work)))
  })

/** Calls `listener` soon after objects of the kind have changed, until the scope closes. Changes that come together give one call. */
export const onChange = <Body, Input, R>(
  kind: Kind.Kind<Body, Input>,
  listener: Effect.Effect<void, KubeError, R>,
): Effect.Effect<void, never, R | Kube | Scope.Scope> =>
  Effect.gen(function* () {
    const changed = yield* Effect.makeLatch()
    yield* (yield* Kube).subscribe(kind, () => changed.unsafeOpen())
    const turn = Effect.all([changed.await, Effect.sleep("1 second"), changed.close, Effect.ignoreLogged(listener)])
    yield* Effect.forkScoped(Effect.interruptible(Effect.forever(turn)))
  })

/** No reconcile runs for an object that is gone. This drops what is remembered of it, by uid unless `by` says otherwise. */
export const forgetGone = <Body, Input>(
  kind: Kind.Kind<Body, Input>,
  memory: Map<string, unknown>,
  {
    by = "uid",
    forget = (key) => memory.delete(key),
  }: { readonly by?: "uid" | "name"; readonly forget?: (key: string) => void } = {},
): Effect.Effect<void, never, Kube | Scope.Scope> =>
  onChange(
    kind,
    Effect.map(
      Effect.flatMap(Kube, (kube) => kube.listMetadata(kind)),
      (all) => {
        const present = new Set(all.map((metadata) => metadata[by]))
        for (const key of [...memory.keys()]) if (!present.has(key)) forget(key)
      },
    ),
  )
