import { Cause, Data, type Duration, Option, Predicate } from "effect"
import { isConflict, Malformed, messageOf } from "../kube/Errors.js"

interface Pause {
  /** One CamelCase word for the `Ready` condition. */
  readonly reason: string
  /** What is awaited or wrong, and what to do. It is published, so it must hold no secret. */
  readonly message: string
  /** When to look again. Leave it out if the cause was read from a cache: a change there wakes the reconcile. */
  readonly recheck?: Duration.DurationInput | undefined
}

/** Something is under way and needs only time. The worker is free meanwhile. */
export class Waiting extends Data.TaggedError("Waiting")<Pause> {}

/** Trying again will not help until somebody changes something. */
export class Stalled extends Data.TaggedError("Stalled")<Pause> {}

export class DeadlineExceeded extends Data.TaggedError("DeadlineExceeded")<{ readonly message: string }> {}

export type Outcome =
  | { readonly _tag: "Succeeded" }
  /** A write lost a race. Nothing is wrong, and nothing is reported. */
  | { readonly _tag: "Conflicted" }
  | ({ readonly _tag: "Waiting" | "Stalled" } & Pause)
  | { readonly _tag: "Failed"; readonly reason: string; readonly message: string; readonly defect: boolean }

export const succeeded: Outcome = { _tag: "Succeeded" }

/** A conflict that comes back this often in a row is no race, and somebody should hear of it. */
const maxQuietConflicts = 10

export const outcomeOf = (cause: Cause.Cause<unknown>, earlierFailures: number): Outcome => {
  const failure = Cause.failureOption(cause)
  if (Option.isNone(failure)) {
    // A defect's own text is not ours to publish. The log has it.
    return { _tag: "Failed", reason: "InternalError", message: "The controller hit a bug; see its log", defect: true }
  }
  const error = failure.value
  if (error instanceof Waiting || error instanceof Stalled) return error
  if (error instanceof Malformed) return { _tag: "Stalled", reason: error._tag, message: error.message }
  if (isConflict(error) && earlierFailures < maxQuietConflicts) return { _tag: "Conflicted" }
  const reason = Predicate.hasProperty(error, "_tag") && Predicate.isString(error._tag) ? error._tag : "Error"
  return { _tag: "Failed", reason, message: messageOf(error), defect: false }
}
