import { Effect, type Scope } from "effect"
import type { Kind, Stored } from "../kube/Kind.js"
import type { Kube } from "../kube/Kube.js"
import type { Options } from "./Lifecycle.js"
import * as Lifecycle from "./Lifecycle.js"
import type { CacheNotSynced, Controller, Options as PlainOptions, Run as PlainRun } from "./Loop.js"
import * as Loop from "./Loop.js"
import type { HasStatus, MayHaveStatus } from "./Subject.js"

export type { Options } from "./Lifecycle.js"
export { CacheNotSynced, type Controller, type Run as PlainRun } from "./Loop.js"
export type { Run } from "./Subject.js"

/**
 * A controller from `apply` and `cleanup`. The runtime fetches the object, handles the finalizer, turns each outcome
 * into conditions, an Event and a requeue, and runs the reconcile again when anything that it read changes.
 */
export const make: <Body extends HasStatus, Input extends MayHaveStatus, R1 = never, R2 = never, R3 = never>(
  kind: Kind<Body, Input>,
  options: Options<NoInfer<Body>, NoInfer<Input>, R1, R2, R3>,
) => Controller<NoInfer<R1 | R2 | R3>> = Lifecycle.make

/**
 * A controller for a kind whose status is not yours to write, or has a form of its own. It has tracked reads,
 * backoff and deadlines, and treats `Waiting` and `Stalled` alike; finalizers and status are left to you.
 */
export const plain: <Body, Input, R = never>(
  kind: Kind<Body, Input>,
  options: PlainOptions & {
    readonly reconcile: (object: Stored<NoInfer<Body>>, run: PlainRun) => Effect.Effect<void, unknown, R | Scope.Scope>
  },
) => Controller<NoInfer<R>> = Loop.make

type Needs<C> = C extends Controller<infer R> ? R : never

/**
 * Fills the controllers' caches and queues, and returns the effect that runs them. Give that to `election.lead`, and a
 * standby is ready to work from the moment that it is elected. The work uses the services that this is given, so provide
 * their layers around both.
 */
export const warm = <const C extends ReadonlyArray<Controller<unknown>>>(
  controllers: C,
): Effect.Effect<Effect.Effect<never, CacheNotSynced>, never, Needs<C[number]> | Kube | Scope.Scope> => {
  const repeated = controllers.find(({ name }, i) => controllers.findIndex((other) => other.name === name) !== i)
  if (repeated) return Effect.dieMessage(`Two controllers are named "${repeated.name}"; give one a name of its own`)
  const all = controllers as ReadonlyArray<Controller<Needs<C[number]>>>
  return Effect.map(
    Effect.forEach(all, (controller) => controller.warm),
    (runs) => Effect.zipRight(Effect.all(runs, { concurrency: "unbounded" }), Effect.never),
  )
}

/** Runs controllers until interrupted. */
export const run = <const C extends ReadonlyArray<Controller<unknown>>>(
  controllers: C,
): Effect.Effect<never, CacheNotSynced, Exclude<Needs<C[number]> | Kube, Scope.Scope>> =>
  Effect.scoped(Effect.flatten(warm(controllers)))
