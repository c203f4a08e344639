import { Crd, Field, type Kind } from "@infra/core"
import { Fields } from "@infra/core/internal"
import { Schema } from "effect"
import { clusterName, common, Positive, poolColumn, Revision, Tier } from "./Common.js"

// The two kinds that have a keyspace, a user prefix and a root account of their own.

const Limits = Schema.Struct({
  connections: Field.withDefault(Positive, 400, "Through each replica of the gateway."),
  requestUnitsPerSecond: Field.withDefault(Positive, 2000, "Beyond this, TiKV holds its requests back."),
  requestUnitsPerMonth: Field.optional(
    Schema.Int.pipe(Schema.between(1, 1e15)),
    "Beyond this, new connections are refused until the month ends, in UTC. Default: no limit.",
  ),
})
export type Limits = typeof Limits.Type

const Usage = Schema.Struct({
  month: Field.required(Schema.String, "Such as 2030-01."),
  requestUnits: Field.required(Schema.Int, "How many have been used in it."),
  counter: Field.required(Schema.Int, "What PD had counted when it was last asked."),
  open: Field.optional(Schema.Boolean, "Whether it was awake then, so that more may have been used."),
})
export type Usage = typeof Usage.Type

export const TenantStatus = Schema.Struct({
  instanceId: Fields.instanceId,
  userPrefix: Field.optional(Schema.String, "Every account's name begins with this and a dot."),
  keyspace: Field.optional(Schema.String, "The Keyspace that logins go to. There is no route until this is set."),
  applied: Field.optional(
    Schema.Record({ key: Schema.String, value: Schema.String }),
    "By keyspace: stands for the Secret that root was last set up for, and the rate that PD was given.",
  ),
  limits: Field.optional(Limits, "The limits in force, within the pool's own."),
  usage: Field.optional(Usage, "It is counted only while there is a monthly limit."),
  host: Field.optional(Schema.String, "Where MySQL clients connect."),
  binding: Field.optional(
    Schema.Struct({ name: Field.required(Schema.String, "The Secret's name, in this namespace.") }),
    "The connection Secret, with the keys type, host, port, username, password and ca.crt, and http-host if there is one.",
  ),
})
export type TenantStatus = typeof TenantStatus.Type

const passwordRevision = Field.optional(
  Revision,
  "Change it to give root a new password, which then shows in the connection Secret. Default: 0.",
)

const columns = [
  { name: "Prefix", jsonPath: ".status.userPrefix" },
  { name: "Host", jsonPath: ".status.host", priority: 1 },
  Fields.phaseColumn,
] as const

export const ServerlessCluster = Crd.define({
  ...common,
  kind: "ServerlessCluster",
  description: "A database on a shared Cluster, which has TiDB pods only while it is in use.",
  spec: Schema.Struct({
    pool: Field.optional(
      Field.immutable(Fields.Name),
      "The TiDBPool. Default: the first that allows this namespace, and fits region and tier.",
    ),
    region: Field.optional(Field.immutable(Fields.Name), "The pool's region. Default: any."),
    tier: Field.optional(Field.immutable(Tier), "The pool's tier. Default: Ordinary, unless the pool is named."),
    limits: Field.withDefault(Limits, {}, "They hold for each of its Branches too."),
    passwordRevision,
  }),
  status: TenantStatus,
  columns: [poolColumn, ...columns],
})
export interface ServerlessCluster extends Kind.Type<typeof ServerlessCluster> {}

export const Branch = Crd.define({
  ...common,
  kind: "Branch",
  plural: "branches",
  description: "A copy of a ServerlessCluster's tables, with accounts of its own, which then goes its own way.",
  spec: Schema.Struct({
    clusterName,
    parentTime: Field.optional(
      Field.Timestamp,
      "The moment to copy, which TiKV must still have. Default: when the copy begins.",
    ),
    resetRevision: Field.withDefault(
      Field.rule("self >= oldSelf", "can only be raised")(Revision),
      0,
      "Raise it to replace the Branch's data by a new copy. The old data is served until that is whole.",
    ),
    passwordRevision,
  }).pipe(
    Field.rule(
      "self.resetRevision > oldSelf.resetRevision || (has(self.parentTime) ? has(oldSelf.parentTime) && self.parentTime == oldSelf.parentTime : !has(oldSelf.parentTime))",
      "parentTime can be changed only with a higher resetRevision",
    ),
  ),
  status: Schema.Struct({
    ...TenantStatus.fields,
    snapshotTime: Field.optional(Field.Timestamp, "The moment of its parent that it began from."),
  }),
  columns: [Fields.clusterColumn, { name: "Snapshot", jsonPath: ".status.snapshotTime" }, ...columns],
})
export interface Branch extends Kind.Type<typeof Branch> {}

export type Tenant = ServerlessCluster | Branch

export const isQuotaSpent = ({ limits, usage }: TenantStatus, now: number): boolean =>
  usage?.month === monthOf(now) && usage.requestUnits >= (limits?.requestUnitsPerMonth ?? Number.POSITIVE_INFINITY)

export const monthOf = (millis: number): string => new Date(millis).toISOString().slice(0, 7)
