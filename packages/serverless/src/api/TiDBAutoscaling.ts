import { Crd, Field, type Kind } from "@infra/core"
import { DurationText, Fields } from "@infra/core/internal"
import { Schema } from "effect"
import { clusterName, common, Positive } from "./Common.js"

export const Policy = Schema.Struct({
  minReplicas: Field.optional(
    Schema.Int.pipe(Schema.between(0, 100)),
    "With 0 it sleeps when it is idle. Default: 0, or in a VIP pool 1.",
  ),
  maxReplicas: Field.withDefault(Schema.Int.pipe(Schema.between(1, 100)), 1, "The pool may allow fewer."),
  targetConnections: Field.withDefault(Positive, 200, "For each pod."),
  targetCpuPercent: Field.withDefault(Schema.Int.pipe(Schema.between(1, 100)), 70, "Of each pod's cores."),
  idleAfter: Field.optional(
    DurationText,
    "How long the last pod stays without a connection or a query. Default: the pool's.",
  ),
  scaleUpAfter: Field.withDefault(DurationText, "30s", "How long more pods must have been needed."),
  scaleDownAfter: Field.withDefault(DurationText, "5m", "How long fewer must have been enough."),
})
export type Policy = typeof Policy.Type

export const TiDBAutoscaling = Crd.define({
  ...common,
  kind: "TiDBAutoscaling",
  description: "How many TiDB pods a ServerlessCluster, or one of its Branches, gets. Without one, the defaults hold.",
  spec: Schema.Struct({
    clusterName,
    branchName: Field.optional(
      Field.immutable(Fields.Name),
      "A Branch of it, to scale that instead. Cannot be changed.",
    ),
    ...Policy.fields,
  }).pipe(
    Field.rule(
      "!has(self.minReplicas) || self.minReplicas <= self.maxReplicas",
      "minReplicas must not be above maxReplicas",
    ),
  ),
  status: Schema.Struct({ replicas: Field.optional(Schema.Int, "How many pods take new connections.") }),
  columns: [
    Fields.clusterColumn,
    { name: "Max", jsonPath: ".spec.maxReplicas", type: "integer" },
    { name: "Replicas", jsonPath: ".status.replicas", type: "integer" },
  ],
})
export interface TiDBAutoscaling extends Kind.Type<typeof TiDBAutoscaling> {}
