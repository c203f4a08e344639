import { Crd, Field, type Kind } from "@infra/core"
import { DurationText, Fields, Quantity, Selector } from "@infra/core/internal"
import { Schema } from "effect"
import { common, Positive, Tier } from "./Common.js"

const ClusterRef = Schema.Struct({
  namespace: Field.required(Fields.Name, "Its namespace."),
  name: Field.required(Fields.Name, "Its name."),
})

const Workers = Schema.Struct({
  count: Field.required(Schema.Int.pipe(Schema.between(1, 500)), "How many machines, at least."),
  maxCount: Field.optional(
    Schema.Int.pipe(Schema.between(1, 500)),
    "How far the node scaler may raise that. Default: not at all.",
  ),
  headroomPercent: Field.withDefault(
    Schema.Int.pipe(Schema.between(0, 400)),
    25,
    "How much room is kept beyond what the TiDB pods request.",
  ),
  cpu: Field.required(Quantity.Quantity, "The cores of each."),
  memory: Field.required(Quantity.Quantity, "The memory of each."),
}).pipe(Field.rule("!has(self.maxCount) || self.maxCount >= self.count", "maxCount must not be below count"))

const Background = Schema.Struct({
  every: Field.withDefault(DurationText, "24h", "How often each tenant is woken for it."),
  duration: Field.withDefault(DurationText, "5m", "How long it is then kept awake."),
  concurrency: Field.withDefault(Schema.Int.pipe(Schema.between(1, 1000)), 10, "How many are woken for it at once."),
})

const Retention = Schema.Struct({
  grace: Field.withDefault(DurationText, "7d", "How long a deleted tenant can be recovered."),
  archive: Field.optional(Schema.Boolean, "Whether BR then copies it to the Network's bucket, where it stays."),
  dryRun: Field.optional(Schema.Boolean, "While it is true, what would be done is only told, in Events."),
})

const Ceilings = Schema.Struct({
  pods: Field.withDefault(Schema.Int.pipe(Schema.between(1, 100)), 4, "Its TiDB pods."),
  connections: Field.withDefault(Positive, 5000, "Its connections."),
  requestUnitsPerSecond: Field.withDefault(Positive, 100_000, "The request units that it may use each second."),
  branches: Field.withDefault(Schema.Int.pipe(Schema.between(0, 1000)), 5, "Its Branches."),
})

export const Endpoint = Schema.Struct({
  gateway: Field.required(Schema.String, "The Gateway."),
  host: Field.required(Schema.String, "Where MySQL clients connect."),
  port: Field.required(Schema.Int, "The port."),
  httpHost: Field.optional(Schema.String, "Where the HTTP door is, on port 443."),
  service: Field.required(Schema.String, "The name by which the data plane's own pods reach the MySQL door."),
  ca: Field.required(Schema.String, "The CA of its certificates, in PEM."),
})
export type Endpoint = typeof Endpoint.Type

export const TiDBPool = Crd.define({
  ...common,
  kind: "TiDBPool",
  scope: "Cluster",
  description: "Machines for tenants' TiDB pods, on one Cluster's PD and TiKV.",
  spec: Schema.Struct({
    cluster: Field.required(Field.immutable(ClusterRef), "A Cluster that has spec.keyspaces. Cannot be changed."),
    allowedNamespaces: Field.required(
      Selector,
      "Selects the namespaces that may create tenants in it; {} selects all.",
    ),
    template: Field.required(Fields.Name, "The TiDBServerTemplate."),
    tier: Field.withDefault(
      Field.immutable(Tier),
      "Ordinary",
      "Tenants of a VIP pool go first in TiKV, and by default never sleep. Cannot be changed.",
    ),
    workers: Field.optional(Workers, "Its own machines. Required, but on an existing cluster."),
    standby: Field.withDefault(
      Schema.Int.pipe(Schema.between(0, 500)),
      0,
      "How many pods wait, started, for a tenant to wake. It needs a TiDB with standby mode; with 0, each wake starts a pod.",
    ),
    idleAfter: Field.withDefault(DurationText, "5m", "How long a tenant keeps its last pod without a connection."),
    maxMoving: Field.withDefault(
      Schema.Int.pipe(Schema.between(0, 1000)),
      10,
      "How many pods may be in the middle of being replaced at once.",
    ),
    upgradePaused: Field.optional(
      Schema.Boolean,
      "While it is true, new pods are of the last revision that was rolled out whole.",
    ),
    background: Field.withDefault(Background, {}, "Garbage collection, TTL and statistics for tenants that sleep."),
    retention: Field.withDefault(Retention, {}, "What becomes of a deleted tenant's keyspace."),
    audit: Field.optional(
      Schema.Struct({ retention: Field.withDefault(DurationText, "30d", "How long they are kept, in whole days.") }),
      "Keeps each tenant's connection and management records in the Network's bucket.",
    ),
    perTenant: Field.withDefault(Ceilings, {}, "The most that one tenant gets, whatever it asks for."),
  }),
  status: Schema.Struct({
    instanceId: Fields.instanceId,
    clusterInstance: Field.optional(Schema.String, "Tells its Cluster from a later one of the same name."),
    dataPlaneNamespace: Field.optional(Schema.String, "The namespace of its pods, in the Cluster's data plane."),
    revision: Field.optional(Schema.String, "A digest of all that new pods are made from."),
    stableRevision: Field.optional(Schema.String, "The last one that was rolled out whole."),
    trustedRevision: Field.optional(
      Schema.String,
      "One that has passed its trial. Until the pool's has, no tenant waits for a pod of it to start.",
    ),
    haltedRevision: Field.optional(
      Schema.String,
      "One whose pods have failed. While it is the pool's, new pods are of the stable one.",
    ),
    recoveryStopped: Field.optional(Schema.Boolean, "Whether so many nodes look dead that no pod is moved or removed."),
    stuckMoves: Field.optional(Schema.Int, "How many pods must go, and have lately found no replacement."),
    machines: Field.optional(Schema.Int, "How many the node scaler asks for."),
    auditKeptSince: Field.optional(Schema.String, "The first day whose audit records have not been deleted."),
    endpoint: Field.optional(Endpoint, "The way in, as its Gateway has published it."),
  }),
  columns: [
    { name: "Cluster", jsonPath: ".spec.cluster.name" },
    { name: "Region", jsonPath: ".metadata.labels.cloud\\.pingcap\\.com/region" },
    { name: "Tier", jsonPath: ".spec.tier" },
    { name: "Standby", jsonPath: ".spec.standby", type: "integer" },
    Fields.phaseColumn,
  ],
})
export interface TiDBPool extends Kind.Type<typeof TiDBPool> {}

/** What warm pods, and those that replace outdated ones, are made from. */
export const revisionInUse = ({ spec, status: { revision, stableRevision, haltedRevision } }: TiDBPool): string =>
  ((spec.upgradePaused || haltedRevision === revision) && stableRevision) || revision || ""
