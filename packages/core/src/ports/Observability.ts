import { Context, Data, type Effect, Schema } from "effect"
import type { NotLeader } from "../kube/Errors.js"

export class ObservabilityError extends Data.TaggedError("ObservabilityError")<{
  /** It is published, so it must hold no secret. A write that fails this way may have been carried out. */
  readonly message: string
}> {}

const text = (description: string) => Schema.String.annotations({ description })

/** A Network or a Cluster to be watched. Nothing in it changes during the object's life, so there is no update. */
export const ObservabilityTarget = Schema.Struct({
  id: text("The object's owner id. It is never used for another object, and survives a restore of the control plane."),
  kind: Schema.Literal("Network", "Cluster"),
  installation: text("The control plane's id."),
  namespace: text("The object's namespace, which is its tenant."),
  name: text("The object's name."),
  cloud: text("The cloud that it runs in."),
  region: text("The region that it runs in."),
  network: text("The id of its Network; for a Network, its own."),
  dataPlane: Schema.optional(text("The name of the Network's Kubernetes cluster.")),
  dataPlaneNamespace: Schema.optional(text("A Cluster's namespace in that Kubernetes cluster.")),
})
export interface ObservabilityTarget extends Schema.Schema.Type<typeof ObservabilityTarget> {}

/** What has been built for one target. */
export const Infrastructure = Schema.Struct({ state: Schema.Literal("Creating", "Ready", "Deleting") })
export interface Infrastructure extends Schema.Schema.Type<typeof Infrastructure> {}

type Call<A> = Effect.Effect<A, ObservabilityError | NotLeader>

/** Each call may be repeated, and returns without waiting for the work to finish. */
export interface ObservabilityAgent {
  /** Undefined only when it is certain that there is nothing. */
  readonly get: (id: string) => Call<Infrastructure | undefined>
  readonly create: (target: ObservabilityTarget) => Call<Infrastructure>
  readonly delete: (id: string) => Call<void>
}

/** Builds what monitors Networks and Clusters. Without a layer there is no agent, and nothing is built. */
export class Observability extends Context.Reference<Observability>()("@infra/core/Observability", {
  defaultValue: (): { readonly agent: ObservabilityAgent | undefined } => ({ agent: undefined }),
}) {}
