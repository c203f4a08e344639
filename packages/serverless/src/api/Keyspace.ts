import { Crd, Field, type Kind } from "@infra/core"
import { Fields } from "@infra/core/internal"
import { Schema } from "effect"
import { common, pool, poolColumn, Revision } from "./Common.js"

const Claim = Schema.Struct({
  kind: Field.required(Schema.Literal("ServerlessCluster", "Branch"), "The tenant's kind."),
  namespace: Field.required(Fields.Name, "Its namespace."),
  name: Field.required(Fields.Name, "Its name."),
  id: Field.required(Schema.String.pipe(Schema.maxLength(32)), "Tells it from a later one of the same name."),
  revision: Field.required(Revision, "Which of a Branch's resets this is for."),
})
export type Claim = typeof Claim.Type

const stages = ["Free", "Preparing", "Seeded", "Serving", "Released"] as const
export type Stage = (typeof stages)[number]

const rankOf = (self: string) => `(${stages.map((stage, i) => `${self} == '${stage}' ? ${i} : `).join("")}0)`

export const Keyspace = Crd.define({
  ...common,
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9]{0,19}$')",
      message: "the name is PD's, so it has at most 20 letters and digits",
    },
  ],
  kind: "Keyspace",
  scope: "Cluster",
  description:
    "One tenant's part of a Cluster's TiKV. The manager makes and binds these. Deleting one gives up its data.",
  // All that says whose data it is stands in the spec, which a restore of the control plane keeps.
  spec: Schema.Struct({
    pool,
    claim: Field.optional(Field.immutable(Claim), "The one tenant that it is ever for. Cannot be changed."),
    stage: Field.withDefault(
      Field.rule(`${rankOf("self")} >= ${rankOf("oldSelf")}`, "cannot go back")(Schema.Literal(...stages)),
      "Free",
      "How far it has got. Released is disabled in PD, with its data kept. It never goes back.",
    ),
    snapshotTime: Field.optional(Field.Timestamp, "For a Branch: the moment of its parent that it was filled from."),
  }).pipe(Field.rule("has(self.claim) == (self.stage != 'Free')", "needs a claim, unless it is Free")),
  status: Schema.Struct({
    instanceId: Fields.instanceId,
    id: Field.optional(Schema.Int, "PD's id for it."),
    state: Field.optional(Schema.String, "Its state in PD."),
  }),
  columns: [
    poolColumn,
    { name: "Stage", jsonPath: ".spec.stage" },
    { name: "Namespace", jsonPath: ".spec.claim.namespace" },
    { name: "Tenant", jsonPath: ".spec.claim.name" },
  ],
})
export interface Keyspace extends Kind.Type<typeof Keyspace> {}

export const KeyspacePoolConfig = Crd.define({
  ...common,
  kind: "KeyspacePoolConfig",
  scope: "Cluster",
  description: "Keeps keyspaces made ahead of need, so that a new tenant does not wait for PD.",
  spec: Schema.Struct({
    pool,
    free: Field.required(Schema.Int.pipe(Schema.between(0, 1000)), "How many are kept. Lowering it removes none."),
  }),
  status: Schema.Struct({ made: Field.optional(Schema.Int, "How many it has made. No name is used twice.") }),
  columns: [poolColumn, { name: "Free", jsonPath: ".spec.free", type: "integer" }, Fields.phaseColumn],
})
export interface KeyspacePoolConfig extends Kind.Type<typeof KeyspacePoolConfig> {}
