import { Effect } from "effect"
import type { KubeError } from "../kube/Errors.js"
import { diff, type MergePatch } from "../kube/Json.js"
import type { Draft, Kind, Stored } from "../kube/Kind.js"
import type { KubeClient } from "../kube/Kube.js"
import type { Run as PlainRun } from "./Loop.js"
import type { Outcome } from "./Outcome.js"
import { type Condition, conditionOf, type Status, summarize } from "./Status.js"

export interface HasStatus {
  readonly status: Status
}

export interface MayHaveStatus {
  readonly status?: unknown
}

/** The fields of a status that a reconciler sets. Setting one to undefined removes it. */
export type Report<Body extends HasStatus> = Partial<Omit<Body["status"], "conditions" | "observedGeneration">>

/** What a reconcile can ask of the runtime, about the object that it is reconciling. */
export interface Run<Body extends HasStatus, Input = Body> extends PlainRun {
  /** The status as it stands, with all that this run has reported. */
  readonly status: () => Body["status"]
  /** Sets status fields when the run ends, however it ends. */
  readonly report: (fields: Report<Body>) => Effect.Effect<void>
  /** Stores status fields now, for what must be on record before a side effect. Fails if the object has changed. */
  readonly save: (fields: Report<Body>) => Effect.Effect<void, KubeError>
  /** Patches the object's own spec or metadata, and gives the result. */
  readonly amend: (patch: MergePatch<Draft<Input>>) => Effect.Effect<Stored<Body>, KubeError>
}

export interface Subject<Body extends HasStatus, Input> extends Run<Body, Input> {
  readonly current: () => Stored<Body>
  /** Writes the status for an outcome if it differs, and records an Event when that is news. */
  readonly conclude: (outcome: Outcome) => Effect.Effect<void, KubeError>
}

/** Follows one object through one run, so that each write builds on the version that the last one gave. */
export const make = <Body extends HasStatus, Input extends MayHaveStatus>(
  kube: KubeClient,
  kind: Kind<Body, Input>,
  object: Stored<Body>,
  run: PlainRun,
  events: "all" | "warnings" = "all",
): Subject<Body, Input> => {
  let current = object
  const reported = {}
  const status = () => Object.assign({}, current.status, reported)
  const adopt = (stored: Stored<Body>) => {
    current = stored
    return stored
  }
  const report = (fields: object) =>
    Effect.sync(() => {
      Object.assign(reported, fields)
    })
  const flush = Effect.suspend(() => {
    // A difference leaves alone the fields that a newer release, or another controller, has written.
    const patch = diff(current.status, status()) as MergePatch<Input["status"]> | undefined
    return patch === undefined
      ? Effect.void
      : Effect.map(kube.patchStatus(kind, current, patch), (stored) => void adopt(stored))
  })

  const announce = (outcome: Outcome, before: Condition | undefined) => {
    const after = conditionOf(status(), "Ready")
    const troubled = outcome._tag === "Failed" || outcome._tag === "Stalled"
    // Progress within one reason is for the condition. Only a failure is worth counting each time.
    const news = before?.reason !== after?.reason || (troubled && before?.message !== after?.message)
    return after && (troubled || events === "all") && (news || outcome._tag === "Failed")
      ? run.event({ type: troubled ? "Warning" : "Normal", reason: after.reason, message: after.message })
      : Effect.void
  }

  const conclude = (outcome: Outcome) =>
    Effect.clockWith((clock) => {
      if (outcome._tag === "Conflicted") return Effect.void
      const before = conditionOf(current.status, "Ready")
      // The generation that the run was given. If it amended the spec, another run follows.
      const at = { generation: object.metadata.generation ?? 0, now: clock.unsafeCurrentTimeMillis() }
      Object.assign(reported, summarize(current.status, outcome, at))
      return Effect.matchEffect(flush, {
        onSuccess: () => announce(outcome, before),
        // A malformed object is still malformed in the reply, but its status has been written.
        onFailure: (error) => (error._tag === "Malformed" ? announce(outcome, before) : Effect.fail(error)),
      })
    })

  return {
    failures: run.failures,
    recheck: run.recheck,
    event: run.event,
    current: () => current,
    status,
    report,
    save: (fields) => Effect.zipRight(report(fields), flush),
    amend: (patch) => Effect.suspend(() => Effect.map(kube.patch(kind, current, patch), adopt)),
    conclude,
  }
}
