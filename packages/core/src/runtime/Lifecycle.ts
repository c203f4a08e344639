import { Duration, Effect, Exit, Option, Schema, type Scope } from "effect"
import { isNotFound, type Malformed } from "../kube/Errors.js"
import type { MergePatch } from "../kube/Json.js"
import type { Draft, Kind, Stored } from "../kube/Kind.js"
import { Kube } from "../kube/Kube.js"
import type { StringMap } from "../kube/Meta.js"
import { quietly } from "../kube/Reader.js"
import { withDeadline } from "./Deadline.js"
import type { Controller, Options as PlainOptions } from "./Loop.js"
import * as Loop from "./Loop.js"
import { type Outcome, outcomeOf, succeeded } from "./Outcome.js"
import * as Rbac from "./Rbac.js"
import { isReady, Status } from "./Status.js"
import type { HasStatus, MayHaveStatus, Report, Run } from "./Subject.js"
import * as Subject from "./Subject.js"

export interface Options<Body extends HasStatus, Input, R1, R2, R3> extends PlainOptions {
  /** Makes the world match the object, and may return status fields. Fail with `Waiting` or `Stalled` to pause. */
  readonly apply: (
    object: Stored<Body>,
    run: Run<Body, Input>,
    // biome-ignore lint/suspicious/noConfusingVoidType: an apply with nothing to report returns nothing
  ) => Effect.Effect<Report<Body> | void, unknown, R1 | Scope.Scope>
  /**
   * Undoes `apply`, which may have run in part or not at all. The object is held by a finalizer, stored before the
   * first `apply`, until this succeeds; so succeed only when a read has shown that nothing is left.
   */
  readonly cleanup?:
    | ((object: Stored<Body>, run: Run<Body, Input>) => Effect.Effect<void, unknown, R2 | Scope.Scope>)
    | undefined
  /** Default: `<group>/<controller name>`. Stored objects carry it, so it must not change later. */
  readonly finalizer?: string | undefined
  /** Annotations that are stored with the finalizer, unless they are there already. */
  readonly stamp?: ((object: Stored<Body>) => StringMap) | undefined
  /** Objects for which this gives true are left exactly as they are, even when they are being deleted. */
  readonly skip?: ((object: Stored<Body>) => Effect.Effect<boolean, unknown, R3>) | undefined
  /** With `warnings`, the runtime records no Event for progress or success, which saves a write each. Default: `all`. */
  readonly events?: "all" | "warnings" | undefined
  /** `status.phase` after a run. */
  readonly phase?: ((object: Stored<Body>, outcome: Outcome["_tag"]) => string | undefined) | undefined
}

/** How long a run has, after its deadline, to say so in the status. */
const reportingTime = Duration.seconds(30)

export const make = <Body extends HasStatus, Input extends MayHaveStatus, R1 = never, R2 = never, R3 = never>(
  kind: Kind<Body, Input>,
  options: Options<NoInfer<Body>, NoInfer<Input>, R1, R2, R3>,
): Controller<R1 | R2 | R3> => {
  const { apply, cleanup, stamp, skip, phase } = options
  const timeout = Duration.decode(options.timeout ?? Loop.defaultTimeout)
  const finalizer = options.finalizer ?? `${kind.group}/${options.name ?? kind.kind.toLowerCase()}`
  type Subject = Subject.Subject<Body, Input>

  const setMetadata = (subject: Subject, metadata: object) => subject.amend({ metadata } as MergePatch<Draft<Input>>)

  const hold = (subject: Subject) => {
    const { finalizers = [], annotations } = subject.current().metadata
    const missing = Object.entries(stamp?.(subject.current()) ?? {}).filter(([key]) => !annotations?.[key])
    const unheld = cleanup !== undefined && !finalizers.includes(finalizer)
    if (!unheld && missing.length === 0) return Effect.void
    const metadata = {
      finalizers: unheld ? [...finalizers, finalizer] : undefined,
      annotations: missing.length > 0 ? Object.fromEntries(missing) : undefined,
    }
    return quietly(setMetadata(subject, metadata))
  }

  const converge = Effect.fnUntraced(function* (subject: Subject) {
    yield* hold(subject)
    const fields = yield* apply(subject.current(), subject)
    if (fields) yield* subject.report(fields)
  })

  const release = Effect.fnUntraced(function* (subject: Subject) {
    // Cleanup destroys things, so the cache alone is not trusted that this object still wants it.
    const { metadata } = subject.current()
    const live = yield* (yield* Kube).live.get(kind, metadata)
    if (live?.metadata.uid !== metadata.uid || !live.metadata.finalizers?.includes(finalizer)) return
    if (cleanup) yield* cleanup(subject.current(), subject)
    const finalizers = subject.current().metadata.finalizers?.filter((name) => name !== finalizer)
    yield* Effect.catchIf(setMetadata(subject, { finalizers }), isNotFound, () => Effect.void)
  })

  const conclude = Effect.fnUntraced(function* (subject: Subject, exit: Exit.Exit<void, unknown>) {
    const outcome = Exit.isSuccess(exit) ? succeeded : outcomeOf(exit.cause, subject.failures)
    if (phase) {
      const object = { ...subject.current(), status: subject.status() }
      yield* subject.report({ phase: phase(object, outcome._tag) } as Report<Body>)
    }
    const written = Effect.catchIf(subject.conclude(outcome), isNotFound, () => Effect.void)
    // The run's own failure is the one to log and back off from.
    yield* outcome._tag === "Failed" ? Effect.exit(written) : written
    yield* exit
  })

  const reconcile = Effect.fnUntraced(function* (object: Stored<Body>, run: Loop.Run) {
    const deleting = object.metadata.deletionTimestamp !== undefined
    if (deleting && !object.metadata.finalizers?.includes(finalizer)) return
    if (skip && (yield* skip(object))) return
    const subject = Subject.make(yield* Kube, kind, object, run, options.events)
    const step: Effect.Effect<void, unknown, R1 | R2 | Kube | Scope.Scope> = deleting
      ? release(subject)
      : converge(subject)
    const exit = yield* Effect.exit(withDeadline(step, timeout))
    if (!deleting || Exit.isFailure(exit)) yield* conclude(subject, exit)
  })

  const malformed = Effect.fnUntraced(function* (error: Malformed, run: Loop.Run) {
    const status = Option.getOrElse(Schema.decodeUnknownOption(Status)(error.status), () => Status.make({}))
    // Only the metadata and the conditions are touched, and those did decode.
    const object = { metadata: error.metadata, status } as Stored<Body>
    yield* Subject.make(yield* Kube, kind, object, run).conclude({
      _tag: "Stalled",
      reason: error._tag,
      message: error.message,
    })
    return yield* error
  })

  const own = [
    Rbac.allow(kind, ["patch"]),
    Rbac.allow(kind, ["patch"], "status"),
    Rbac.allow(kind, ["update"], "finalizers"),
  ]
  return Loop.make<Body, Input, R1 | R2 | R3>(kind, {
    ...options,
    timeout: Duration.sum(timeout, reportingTime),
    permissions: [...own, ...(options.permissions ?? [])],
    reconcile,
    malformed,
    isAwaited: (object) => object.metadata.deletionTimestamp !== undefined || !isReady(object),
  })
}
