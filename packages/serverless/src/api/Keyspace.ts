import { Crd, Field, type Kind } from "@infra/core"
import { Fields } from "@infra/core/internal"
import { Schema } from "effect"
import { common, pool, poolColumn, Revision } from "./Common.js"

const Claim = Schema.Struct({
  kind: Field.required(Schema.Literal("ServerlessCluster", "Branch"), "The tenant's kind."),
  namespace: Field.required(Fields.Name, "Its namespace."),
  name: Field.required(Fields.Name, "Its name."),
  id: Field.required(Schema.String.pipe(Schema.maxLength(32)), "Tells it from a later one of the same name."),
  instanceId: Field.required(
    Schema.String.pipe(Schema.maxLength(128)),
    "Its instance id, by which it can be recovered.",
  ),
  clusterName: Field.optional(Fields.Name, "For a Branch: its ServerlessCluster."),
  revision: Field.required(Revision, "Which of a Branch's resets this is for."),
})
export type Claim = typeof Claim.Type

const Work = Schema.Struct({
  doneAt: Field.optional(Field.Timestamp, "When it had last been awake for long enough."),
  startedAt: Field.optional(Field.Timestamp, "When it was last woken for it."),
  until: Field.optional(Field.Timestamp, "It is kept awake until then."),
  tasks: Field.optional(
    Schema.Record({ key: Schema.String, value: Schema.String }),
    "What its TiDB has registered, and from when each is due.",
  ),
})

const stages = ["Free", "Preparing", "Seeded", "Serving", "Released", "Archiving", "Expired"] as const
export type Stage = (typeof stages)[number]

/** Whether its tenant has let go of it. */
export const isGivenUp = (stage: Stage): boolean => stages.indexOf(stage) >= stages.indexOf("Released")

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
    "One tenant's part of a Cluster's TiKV. The manager makes and binds these. Deleting one puts its data out of reach for ever.",
  // All that says whose data it is stands in the spec, which a restore of the control plane keeps.
  spec: Schema.Struct({
    pool,
    claim: Field.optional(Field.immutable(Claim), "The one tenant that it is ever for. Cannot be changed."),
    stage: Field.withDefault(
      Field.rule(
        `${rankOf("self")} >= ${rankOf("oldSelf")} || (oldSelf == 'Released' && self == 'Serving')`,
        "cannot go back",
      )(Schema.Literal(...stages)),
      "Free",
      "How far it has got. It never goes back, but from Released to Serving when its tenant is recovered.",
    ),
    suspended: Field.optional(
      Schema.Boolean,
      "While it is true, its tenant and that one's Branches have no pods, and refuse logins.",
    ),
    release: Field.optional(
      Schema.Struct({
        at: Field.required(Field.Timestamp, "When that was."),
        recoverable: Field.required(Schema.Boolean, "Whether it was serving a tenant that was deleted."),
      }),
      "How its tenant let go of it.",
    ),
    snapshotTime: Field.optional(Field.Timestamp, "For a Branch: the moment of its parent that it was filled from."),
  }).pipe(Field.rule("has(self.claim) == (self.stage != 'Free')", "needs a claim, unless it is Free")),
  status: Schema.Struct({
    instanceId: Fields.instanceId,
    id: Field.optional(Schema.Int, "PD's id for it."),
    state: Field.optional(Schema.String, "Its state in PD."),
    tenant: Field.optional(Schema.String, "The id of the tenant that PD's record names."),
    tidbVersion: Field.optional(Schema.String, "The newest TiDB that has served it. No older one is started on it."),
    archiveFailure: Field.optional(Schema.String, "Why its archive has failed."),
    work: Field.optional(Work, "Its background work."),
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
