import { Schema } from "effect"
import { timestamp } from "../kube/Meta.js"
import * as Field from "./Field.js"
import type { Outcome } from "./Outcome.js"

export const Condition = Schema.Struct({
  type: Schema.String.pipe(Schema.maxLength(316), Field.describe("What the condition is about.")),
  status: Schema.Literal("True", "False", "Unknown").pipe(Field.describe("Whether it holds.")),
  reason: Schema.String.pipe(Schema.maxLength(1024), Field.describe("Why, in one CamelCase word.")),
  message: Schema.String.pipe(Schema.maxLength(32768), Field.describe("What is awaited or wrong, and what to do.")),
  lastTransitionTime: Field.Timestamp.pipe(Field.describe("When status last changed.")),
  observedGeneration: Field.optional(Schema.Int, "The generation that this was found for."),
})
export interface Condition extends Schema.Schema.Type<typeof Condition> {}

/** The fields that every reconciled kind has in its status. */
export const fields = {
  observedGeneration: Field.withDefault(Schema.Int, -1, "The generation that was last acted on; -1 before the first."),
  phase: Field.optional(Schema.String, "A one-word summary. Programs should read the conditions."),
  conditions: Field.optional(
    Schema.Array(Condition).pipe(Field.listKeys("type")),
    "Ready, and while it is false either Reconciling or Stalled.",
  ),
}

export const Status = Schema.Struct(fields)
export interface Status extends Schema.Schema.Type<typeof Status> {}

export const conditionOf = (status: Status, type: string): Condition | undefined =>
  status.conditions?.find((condition) => condition.type === type)

/** Whether the object is Ready for its current spec, and not on its way out. */
export const isReady = (object: {
  readonly metadata: { readonly generation?: number | undefined }
  readonly status: Status
}): boolean => {
  const ready = conditionOf(object.status, "Ready")
  return ready?.status === "True" && ready.observedGeneration === object.metadata.generation
}

const ownTypes = ["Ready", "Reconciling", "Stalled"]

const validReason = (reason: string): string =>
  /^[A-Za-z]([A-Za-z0-9_,:]{0,126}[A-Za-z0-9_])?$/.test(reason) ? reason : "Error"

/** The kstatus conditions for an outcome. Conditions of other types are kept as they are. */
export const summarize = (
  previous: Status,
  outcome: Exclude<Outcome, { _tag: "Conflicted" }>,
  at: { readonly generation: number; readonly now: number },
): Status => {
  const { reason, message } = outcome._tag === "Succeeded" ? { reason: "Ready", message: "Up to date" } : outcome
  const condition = (type: string, status: Condition["status"]): Condition => {
    const old = conditionOf(previous, type)
    return {
      type,
      status,
      reason: validReason(reason),
      message: message.slice(0, 16_000),
      lastTransitionTime: old?.status === status ? old.lastTransitionTime : timestamp(at.now),
      observedGeneration: at.generation,
    }
  }
  const own =
    outcome._tag === "Succeeded"
      ? [condition("Ready", "True")]
      : [condition("Ready", "False"), condition(outcome._tag === "Stalled" ? "Stalled" : "Reconciling", "True")]
  return {
    // A run that failed may not have got as far as the new spec.
    observedGeneration: outcome._tag === "Failed" ? previous.observedGeneration : at.generation,
    conditions: [...own, ...(previous.conditions ?? []).filter(({ type }) => !ownTypes.includes(type))],
  }
}
