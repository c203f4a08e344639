import { Schema } from "effect"
import type * as Kind from "../kube/Kind.js"
import * as Crd from "../runtime/Crd.js"
import * as Field from "../runtime/Field.js"
import { clusterColumn, common, instanceId, LocalSecretRef, Name, phaseColumn, TableFilter, Uri } from "./Fields.js"
import { Quantity } from "./Quantity.js"
import { Tso } from "./Tso.js"

const Sink = Schema.Struct({
  clusterName: Field.optional(Name, "Another Cluster, in this namespace."),
  uri: Field.optional(Uri, "A MySQL server, Kafka topic or folder in object storage, without credentials."),
  credentialsSecretRef: Field.optional(LocalSecretRef, "The credentials for the uri."),
}).pipe(Field.rule("has(self.clusterName) != has(self.uri)", "give either clusterName or uri"))

const Changefeed = Schema.Struct({
  name: Field.required(
    Schema.String.pipe(Schema.maxLength(128), Schema.pattern(/^[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*$/)),
    "Its id in TiCDC.",
  ),
  filter: Field.optional(TableFilter, 'The tables to follow, such as "shop.*" and "!shop.tmp". Default: all.'),
  sink: Field.required(Sink, "Where the changes go."),
  paused: Field.optional(Schema.Boolean, "Stops it while this is true."),
  startTs: Field.optional(
    Schema.String.pipe(Schema.pattern(/^(now|[1-9][0-9]{0,18})$/)),
    "A TSO in quotes, or now. It sends what was committed later, and goes there again whenever this changes. Default: the time that the sink Cluster was restored to from this source, or else now.",
  ),
})
export interface Changefeed extends Schema.Schema.Type<typeof Changefeed> {}

const Position = Schema.Struct({
  from: Field.optional(Tso, "Where it started. Absent if that was the moment of its creation."),
  startTs: Field.optional(Schema.String, "The spec's startTs that has been acted on."),
  sinkCluster: Field.optional(Schema.String, "The Cluster that restoredAt is about."),
  restoredAt: Field.optional(Field.Timestamp, "The end of the last Restore that has been acted on."),
})
export interface Position extends Schema.Schema.Type<typeof Position> {}

const ChangefeedStatus = Schema.Struct({
  name: Field.required(Schema.String, "Its id in TiCDC."),
  state: Field.required(
    Schema.Literal("Pending", "Starting", "Updating", "Running", "Retrying", "Paused", "Failed", "Lost", "Removing"),
    "Pending until it may start; Retrying after an error that may pass; Lost if TiCDC no longer has it.",
  ),
  message: Field.optional(Schema.String, "What it waits for, or what is wrong and how to go on."),
  errorCode: Field.optional(Schema.String, "TiCDC's code for what is wrong."),
  lagSeconds: Field.optional(
    Schema.Int,
    "How far it is behind, rounded down to 0, 60, 300, 1800, 7200 or 43200. The metrics have the exact figure.",
  ),
  checkpointTs: Field.optional(Tso, "While it is paused or has failed: all up to here has reached the sink."),
  checkpointTime: Field.optional(Field.Timestamp, "The same as a time."),
  sinkCluster: Field.optional(Schema.String, "The Cluster that it writes to."),
  created: Field.optional(Schema.Boolean, "Whether TiCDC has had it. It is then never made again unasked."),
  position: Field.optional(Position, "Where it was last told to start, and why."),
  awaitedRestore: Field.optional(Schema.String, "The Restore whose snapshot it is to start from."),
  expiredTs: Field.optional(Tso, "A time that it needs, and after which the source no longer has all changes."),
  holding: Field.optional(Schema.Boolean, "Whether a paused helper keeps the source's history until it starts."),
})
export interface ChangefeedStatus extends Schema.Schema.Type<typeof ChangefeedStatus> {}

const TiCDCStatus = Schema.Struct({
  version: Field.optional(Schema.String, "The version that all nodes last ran. Absent while there are none."),
  readyReplicas: Field.optional(Schema.Int, "How many nodes are ready."),
  changefeeds: Field.optional(Schema.Array(ChangefeedStatus).pipe(Field.listKeys("name")), "Each changefeed."),
  machines: Field.optional(Schema.String, "The number and type of its machines. Absent while they change."),
  dataPlaneNamespace: Field.optional(Schema.String, "The namespace of its nodes, in the Network's data plane."),
  instanceId,
})

export const TiCDC = Crd.define({
  ...common,
  kind: "TiCDC",
  description: "Change-capture nodes for a Cluster, and their changefeeds.",
  spec: Schema.Struct({
    network: Field.required(Field.immutable(Name), "The Cluster's Network, in this namespace. Cannot be changed."),
    clusterName: Field.required(Field.immutable(Name), "The Cluster whose changes are captured. Cannot be changed."),
    replicas: Field.withDefault(Schema.Int.pipe(Schema.between(1, 100)), 2, "How many nodes."),
    cpu: Field.withDefault(Quantity, 4, "The cores of each node."),
    memory: Field.withDefault(Quantity, "16Gi", "The memory of each node."),
    changefeeds: Field.optional(
      Schema.Array(Changefeed).pipe(Schema.maxItems(100), Field.listKeys("name")),
      "The streams of changes.",
    ),
  }),
  status: TiCDCStatus,
  columns: [
    clusterColumn,
    { name: "Replicas", jsonPath: ".spec.replicas", type: "integer" },
    { name: "Version", jsonPath: ".status.version" },
    phaseColumn,
  ],
})
export interface TiCDC extends Kind.Type<typeof TiCDC> {}

interface Stream {
  readonly name: string
  readonly sinkCluster?: string | undefined
  readonly paused: boolean
}

/** Whether it may be writing to its sink. */
export const isActive = ({ state }: ChangefeedStatus): boolean =>
  state !== "Pending" && state !== "Paused" && state !== "Failed" && state !== "Lost"

/**
 * The changefeeds that may exist in TiCDC: from just before their creation until their removal is confirmed. One that
 * has failed counts as paused, and so does the helper that holds history for one.
 */
export const streamsOf = (ticdc: TiCDC): ReadonlyArray<Stream> =>
  (ticdc.status.changefeeds ?? [])
    .filter(({ state, holding }) => holding || (state !== "Pending" && state !== "Lost"))
    .map((feed) => ({ name: feed.name, sinkCluster: feed.sinkCluster, paused: !isActive(feed) }))
