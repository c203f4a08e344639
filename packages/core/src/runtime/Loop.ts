import { randomUUID } from "node:crypto"
import { type Cause, Data, Duration, Effect, FiberRef, HashMap, Schedule, type Scope } from "effect"
import type { Malformed } from "../kube/Errors.js"
import { type Kind, qualifiedName, type Resource, type Stored } from "../kube/Kind.js"
import { Kube, type KubeClient } from "../kube/Kube.js"
import { keyOf, type ObjectMeta, type Ref, refOf } from "../kube/Meta.js"
import { traced } from "../kube/Spans.js"
import { withDeadline } from "./Deadline.js"
import type { Event } from "./Events.js"
import * as Events from "./Events.js"
import { type Outcome, outcomeOf, succeeded } from "./Outcome.js"
import type { Permission } from "./Rbac.js"
import * as Rbac from "./Rbac.js"
import type { Pace } from "./Workers.js"
import * as Workers from "./Workers.js"

/** A controller could not list its own kind in time: most likely the CRD or a permission is missing. */
export class CacheNotSynced extends Data.TaggedError("CacheNotSynced")<{ readonly message: string }> {}

/** A reconciler of one kind, ready for `Controller.run`. */
export interface Controller<R> {
  readonly name: string
  /** All that it does in its own cluster; `Rbac.rules` turns this into a role. */
  readonly permissions: ReadonlyArray<Permission>
  /** Starts watching and queueing, and returns the effect that does the work. A standby only does the first. */
  readonly warm: Effect.Effect<Effect.Effect<never, CacheNotSynced>, never, R | Kube | Scope.Scope>
  /** @internal */
  readonly kind: Resource
  /** @internal One reconcile, with no queue around it. */
  readonly once: (ref: Ref, run: Run) => Effect.Effect<void, unknown, R | Kube>
}

/** What a reconcile can ask of the runtime. */
export interface Run {
  /** How many runs in a row have failed before this one. */
  readonly failures: number
  /** Runs again after this long at the latest, for what no watch can tell. */
  readonly recheck: (after: Duration.DurationInput) => Effect.Effect<void>
  /** Records an Event about the object. */
  readonly event: (event: Event) => Effect.Effect<void>
}

export interface Options extends Pace {
  /** For logs, metrics and Events. Default: the kind in lower case. */
  readonly name?: string | undefined
  /** What the reconcile does besides reading its own kind. */
  readonly permissions?: ReadonlyArray<Permission> | undefined
  /** How long one reconcile may take before it is interrupted and retried. Default: 2 minutes. */
  readonly timeout?: Duration.DurationInput | undefined
  /** How long the first list of its kind may take before the controller fails. Default: 2 minutes. */
  readonly syncTimeout?: Duration.DurationInput | undefined
}

export const defaultTimeout: Duration.Duration = Duration.minutes(2)

export const make = <Body, Input, R>(
  kind: Kind<Body, Input>,
  options: Options & {
    readonly reconcile: (object: Stored<Body>, run: Run) => Effect.Effect<void, unknown, R | Kube | Scope.Scope>
    /** Called in place of `reconcile` for an object that does not decode. */
    readonly malformed?: (error: Malformed, run: Run) => Effect.Effect<void, unknown, Kube>
    /** Whether somebody is waiting on an object that is there when the work begins. Those come first. */
    readonly isAwaited?: (object: Stored<Body>) => boolean
  },
): Controller<R> => {
  const name = options.name ?? kind.kind.toLowerCase()
  const timeout = Duration.decode(options.timeout ?? defaultTimeout)

  const warm = Effect.gen(function* () {
    const kube = yield* Kube
    const record = yield* Events.recorder(name)

    const reconcile = (key: string, failures: number): Effect.Effect<Workers.Result, never, R | Kube> => {
      const ref = refOf(key)
      let recheckMillis: number | undefined
      let gone = false
      const recheck = (after: Duration.DurationInput) => {
        recheckMillis = Math.min(recheckMillis ?? Number.POSITIVE_INFINITY, Duration.toMillis(after))
      }
      const runOf = (metadata: ObjectMeta): Run => ({
        failures,
        recheck: (after) => Effect.sync(() => recheck(after)),
        event: (event) => record(kind, metadata, event),
      })
      const attempt = Effect.matchEffect(kube.get(kind, ref), {
        onSuccess: (object): Effect.Effect<void, unknown, R | Kube> => {
          gone = object === undefined
          return object ? Effect.scoped(options.reconcile(object, runOf(object.metadata))) : Effect.void
        },
        onFailure: (error) =>
          error._tag === "Malformed" && options.malformed ? options.malformed(error, runOf(error.metadata)) : error,
      })
      const reconcileID = randomUUID()
      const fields = { controller: name, namespace: ref.namespace, name: ref.name, reconcileID }
      const span = () => ({ name: `reconcile ${name}`, root: true, attributes: { ...ref, reconcileID } })
      return Effect.matchCauseEffect(Effect.zipRight(annotate(fields), traced(withDeadline(attempt, timeout), span)), {
        onSuccess: () => Effect.succeed({ outcome: succeeded, recheckMillis, gone }),
        onFailure: (cause) => {
          const outcome = outcomeOf(cause, failures)
          if ("recheck" in outcome && outcome.recheck !== undefined) recheck(outcome.recheck)
          return Effect.as(log(outcome, cause), { outcome, recheckMillis, gone })
        },
      })
    }

    const workers = yield* Workers.make(name, options, reconcile)
    yield* kube.subscribe(kind, workers.notice)
    const awaited = Effect.match(kube.list(kind), {
      onFailure: () => [],
      onSuccess: (all) => all.filter((object) => options.isAwaited?.(object)).map(({ metadata }) => keyOf(metadata)),
    })
    const work = workers.run(options.isAwaited ? awaited : Effect.succeed([]))
    return Effect.zipRight(awaitSync(kube, kind, options.syncTimeout ?? "2 minutes"), work)
  })

  const own = [Rbac.read(kind), Rbac.allow(Events.KubeEvent, ["create", "patch"])]
  const once = (ref: Ref, run: Run) =>
    Effect.flatMap(Kube, (kube) => kube.get(kind, ref)).pipe(
      Effect.flatMap((object) => (object ? Effect.scoped(options.reconcile(object, run)) : Effect.void)),
      (attempt) => withDeadline(attempt, timeout),
    )
  return { name, permissions: [...own, ...(options.permissions ?? [])], warm, kind, once }
}

/** Annotates the rest of the fiber's log. A reconcile has a fiber to itself, so nothing need be put back. */
const annotate = (fields: Readonly<Record<string, string | undefined>>): Effect.Effect<void> =>
  FiberRef.update(FiberRef.currentLogAnnotations, (annotations) =>
    HashMap.mutate(annotations, (draft) => {
      for (const [key, value] of Object.entries(fields)) if (value !== undefined) HashMap.set(draft, key, value)
    }),
  )

const awaitSync = <Body, Input>(kube: KubeClient, kind: Kind<Body, Input>, timeout: Duration.DurationInput) => {
  let problem = "no answer came"
  const listed = kube.listMetadata(kind).pipe(
    Effect.tapError((error) =>
      Effect.sync(() => {
        problem = error.message
      }),
    ),
    Effect.retry(Schedule.spaced("1 second")),
  )
  return Effect.mapError(
    withDeadline(listed, timeout),
    () => new CacheNotSynced({ message: `cannot list ${qualifiedName(kind)}: ${problem}` }),
  )
}

const log = (outcome: Outcome, cause: Cause.Cause<unknown>): Effect.Effect<void> => {
  switch (outcome._tag) {
    case "Failed":
      return outcome.defect ? Effect.logError("The reconcile hit a bug", cause) : Effect.logError(outcome.message)
    case "Stalled":
      return Effect.logWarning(outcome.message)
    case "Waiting":
      return Effect.logDebug(outcome.message)
    default:
      return Effect.void
  }
}
