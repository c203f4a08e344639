import { Effect, Schema } from "effect"
import type { Api, RawObject, WriteError } from "../kube/Api.js"
import { isNotFound } from "../kube/Errors.js"
import * as Kind from "../kube/Kind.js"
import { microTime, type ObjectMeta, type Ref } from "../kube/Meta.js"

const Spec = Schema.Struct({
  holderIdentity: Schema.optional(Schema.String),
  leaseDurationSeconds: Schema.optional(Schema.Number),
  acquireTime: Schema.optional(Schema.String),
  renewTime: Schema.optional(Schema.String),
  leaseTransitions: Schema.optional(Schema.Number),
})
type Spec = typeof Spec.Type

export const Lease = Kind.make({
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  statusSubresource: false,
  schema: Schema.Struct({ spec: Schema.optionalWith(Spec, { default: () => ({}) }) }),
})

export interface Record {
  readonly metadata: ObjectMeta
  readonly spec: Spec
}

// The API server checks a Lease's types itself, so one that does not decode is a defect.
const recordOf = (raw: RawObject): Record => ({
  metadata: raw.metadata,
  ...Schema.decodeUnknownSync(Lease.schema)(raw),
})

export const read = (api: Api, ref: Ref): Effect.Effect<Record | undefined, WriteError> =>
  Effect.catchIf(Effect.map(api.get(Lease, ref), recordOf), isNotFound, () => Effect.succeed(undefined))

/** Writes only over the very record that was read, so of two candidates one gets a conflict. */
export const write = (api: Api, ref: Ref, over: Record | undefined, spec: Spec): Effect.Effect<Record, WriteError> =>
  Effect.map(
    over
      ? api.patch(Lease, ref, {
          type: "merge",
          body: { metadata: { resourceVersion: over.metadata.resourceVersion }, spec },
        })
      : api.create(Lease, ref, { apiVersion: Kind.apiVersionOf(Lease), kind: Lease.kind, metadata: ref, spec }),
    recordOf,
  )

/** The record by which `identity` takes or keeps the lease. */
export const held = (before: Spec | undefined, identity: string, leaseDurationSeconds: number, now: number): Spec => {
  const kept = before?.holderIdentity === identity
  return {
    holderIdentity: identity,
    leaseDurationSeconds,
    acquireTime: kept ? before.acquireTime : microTime(now),
    renewTime: microTime(now),
    leaseTransitions: before ? (before.leaseTransitions ?? 0) + (kept ? 0 : 1) : 0,
  }
}

export const released = (now: number): Spec => ({
  holderIdentity: "",
  leaseDurationSeconds: 1,
  acquireTime: microTime(now),
  renewTime: microTime(now),
})
