import { Schema } from "effect"
import { managed } from "../../api/Names.js"
import { Quantity } from "../../api/Quantity.js"
import { Secret } from "../../kube/Builtin.js"
import * as Kind from "../../kube/Kind.js"

// What we read from a data plane. Go writes `null` for an empty list or map, so most fields may be null.

const maybe = <A, I>(schema: Schema.Schema<A, I>) => Schema.optional(Schema.NullOr(schema))
const mapOf = <A, I>(value: Schema.Schema<A, I>) => maybe(Schema.Record({ key: Schema.String, value }))
const others = { key: Schema.String, value: Schema.Unknown }

export const OwnSecret = Kind.withLabels(Secret, managed)

const SetStatus = Schema.Struct({
  observedGeneration: maybe(Schema.Number),
  replicas: maybe(Schema.Number),
  readyReplicas: maybe(Schema.Number),
  updatedReplicas: maybe(Schema.Number),
  currentRevision: maybe(Schema.String),
  updateRevision: maybe(Schema.String),
})
export type SetStatus = typeof SetStatus.Type

const ComponentStatus = Schema.Struct({
  phase: maybe(Schema.String),
  synced: maybe(Schema.Boolean),
  image: maybe(Schema.String),
  statefulSet: maybe(SetStatus),
  stores: mapOf(Schema.Struct({ state: Schema.String })),
  failureMembers: mapOf(Schema.Unknown),
  failureStores: mapOf(Schema.Unknown),
  passwordInitialized: maybe(Schema.Boolean),
})

const VolumeSpec = Schema.Struct(
  { storageClassName: Schema.optional(Schema.String), requests: Schema.Struct({ storage: Quantity }, others) },
  others,
)

export const TidbCluster = Kind.withLabels(
  Kind.make({
    apiVersion: "pingcap.com/v1alpha1",
    kind: "TidbCluster",
    statusSubresource: false,
    schema: Schema.Struct({
      spec: Schema.Struct({ version: Schema.String, pd: VolumeSpec, tikv: VolumeSpec }, others),
      status: maybe(
        Schema.Struct({
          conditions: maybe(
            Schema.Array(Schema.Struct({ type: Schema.String, status: Schema.String, message: maybe(Schema.String) })),
          ),
          pd: maybe(ComponentStatus),
          tikv: maybe(ComponentStatus),
          tidb: maybe(ComponentStatus),
        }),
      ),
    }),
  }),
  managed,
)
export type TidbCluster = Kind.Type<typeof TidbCluster>

const byOperator = { "app.kubernetes.io/managed-by": "tidb-operator" }

const Container = Schema.Struct({
  env: maybe(Schema.Array(Schema.Struct({ name: Schema.String, value: maybe(Schema.String) }))),
})

export const StatefulSet = Kind.withLabels(
  Kind.make({
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    schema: Schema.Struct({
      spec: Schema.Struct({
        template: Schema.Struct({ spec: Schema.Struct({ containers: Schema.Array(Container) }) }),
      }),
      status: maybe(SetStatus),
    }),
  }),
  byOperator,
)
export type StatefulSet = Kind.Type<typeof StatefulSet>

export const VolumeClaim = Kind.withLabels(
  Kind.make({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    schema: Schema.Struct({ status: maybe(Schema.Struct({ capacity: maybe(Schema.Struct({ storage: Quantity })) })) }),
  }),
  byOperator,
)
export type VolumeClaim = Kind.Type<typeof VolumeClaim>

/** Not narrowed by label: the operator labels a volume only some time after it is made. */
export const Volume = Kind.make({
  apiVersion: "v1",
  kind: "PersistentVolume",
  scope: "Cluster",
  schema: Schema.Struct({
    spec: Schema.Struct({
      persistentVolumeReclaimPolicy: Schema.String,
      claimRef: Schema.optional(Schema.Struct({ namespace: Schema.String })),
    }),
  }),
})

const Ingress = Schema.Struct({ hostname: maybe(Schema.String), ip: maybe(Schema.String) })

export const Service = Kind.withLabels(
  Kind.make({
    apiVersion: "v1",
    kind: "Service",
    schema: Schema.Struct({
      spec: Schema.Record(others),
      status: maybe(Schema.Struct({ loadBalancer: maybe(Schema.Struct({ ingress: maybe(Schema.Array(Ingress)) })) })),
    }),
  }),
  managed,
)
