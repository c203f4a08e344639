import { Schema } from "effect"
import * as Kind from "./Kind.js"
import { maybe } from "./Maybe.js"

const Condition = Schema.Struct({
  type: Schema.String,
  status: Schema.String,
  lastTransitionTime: maybe(Schema.String),
})

export const Status = Schema.Struct({
  phase: maybe(Schema.String),
  podIP: maybe(Schema.String),
  conditions: maybe(Schema.Array(Condition)),
})

export const Pod = Kind.make({ apiVersion: "v1", kind: "Pod", schema: Schema.Struct({ status: maybe(Status) }) })
export type Pod = Kind.Type<typeof Pod>

/** Undefined unless it is ready, and is not on its way out. */
export const readySince = ({ metadata, status }: Pod): number | undefined => {
  const ready = status?.conditions?.find(({ type, status }) => type === "Ready" && status === "True")
  return ready && !metadata.deletionTimestamp ? Date.parse(ready.lastTransitionTime ?? "") || 0 : undefined
}

export const isReady = (pod: Pod): boolean => readySince(pod) !== undefined

/** Takes a pod of any schema that has the phase. */
export const hasEnded = ({ status }: { readonly status?: Pick<typeof Status.Type, "phase"> | null }): boolean =>
  status?.phase === "Succeeded" || status?.phase === "Failed"
