import { Crd, Field, type Kind } from "@infra/core"
import { Fields } from "@infra/core/internal"
import { Schema } from "effect"
import { common, pool, poolColumn } from "./Common.js"

export const NodeState = Schema.Literal("Ready", "Surplus", "Starting", "Leaving", "Silent", "Dead")
export type NodeState = typeof NodeState.Type

export const NodeScore = Crd.define({
  ...common,
  rules: [],
  kind: "NodeScore",
  scope: "Cluster",
  description:
    "How good a place one node is for a pool's next pod. The manager's leader keeps these, for all its replicas to read.",
  spec: Schema.Struct({
    pool,
    node: Field.required(Field.immutable(Fields.LongName), "The Node, in the pool's data plane."),
  }),
  status: Schema.Struct({
    score: Field.optional(
      Schema.Int,
      "From 100 for an empty node down to 2 for a full one; 1 if it is Surplus, and 0 if it takes no pod.",
    ),
    state: Field.optional(
      NodeState,
      "Surplus is more than the pool needs. Leaving is cordoned, or of an earlier machine type. Silent is not yet taken for Dead.",
    ),
    zone: Field.optional(Schema.String, "Its zone."),
  }),
  columns: [
    poolColumn,
    { name: "Zone", jsonPath: ".status.zone" },
    { name: "State", jsonPath: ".status.state" },
    { name: "Score", jsonPath: ".status.score", type: "integer" },
  ],
})
export interface NodeScore extends Kind.Type<typeof NodeScore> {}
