import { Record as Records, Schema } from "effect"
import { managed } from "../../api/Names.js"
import { Quantity } from "../../api/Quantity.js"
import { ConfigMap, Secret } from "../../kube/Builtin.js"
import * as Kind from "../../kube/Kind.js"
import { maybe } from "../../kube/Maybe.js"
import { StringMap } from "../../kube/Meta.js"
import type { Query } from "../../kube/Query.js"
import { mountedSecrets } from "./Layout.js"

// What we read from a data plane. Go writes `null` for an empty list or map, so most fields may be null.

const mapOf = <A, I>(value: Schema.Schema<A, I>) => maybe(Schema.Record({ key: Schema.String, value }))
const others = { key: Schema.String, value: Schema.Unknown }

const StoredSecret = Schema.Struct({
  metadata: Schema.optional(Schema.Struct({ name: Schema.optional(Schema.String) })),
  type: Schema.optional(Schema.String),
  data: Schema.optional(StringMap),
})

/** Only pods read these. All that matters to us is that they are there, and they would be a fifth of our memory. */
const withoutKeyPair = (data: StringMap): StringMap =>
  Records.map(data, (value, key) => (value && (key === "tls.crt" || key === "tls.key") ? "not kept" : value))

export const OwnSecret = Kind.withLabels(
  {
    ...Secret,
    schema: Schema.transform(StoredSecret, Secret.schema, {
      decode: ({ metadata, ...body }) =>
        body.data && mountedSecrets.includes(metadata?.name ?? "")
          ? { ...body, data: withoutKeyPair(body.data) }
          : body,
      encode: (body) => body,
    }),
  },
  managed,
)
export type OwnSecret = Kind.Type<typeof OwnSecret>

export const OwnConfigMap = Kind.withLabels(ConfigMap, managed)

const own = <Body, Input>(options: Parameters<typeof Kind.make<Body, Input>>[0]) =>
  Kind.withLabels(Kind.make(options), managed)

const AnySpec = Schema.Struct({ spec: Schema.Record(others) })

export const NetworkPolicy = own({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  statusSubresource: false,
  schema: AnySpec,
})

export const DisruptionBudget = own({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", schema: AnySpec })

export const ServiceAccount = own({
  apiVersion: "v1",
  kind: "ServiceAccount",
  statusSubresource: false,
  schema: Kind.NoBody,
})

const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", statusSubresource: false, schema: Schema.Record(others) }
export const Role = own({ ...rbac, kind: "Role" })
export const RoleBinding = own({ ...rbac, kind: "RoleBinding" })

export const StorageClass = Kind.make({
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  scope: "Cluster",
  statusSubresource: false,
  schema: Schema.Struct({
    provisioner: Schema.String,
    parameters: Schema.optional(StringMap),
    allowVolumeExpansion: Schema.optional(Schema.Boolean),
    allowedTopologies: Schema.optional(Schema.Unknown),
    mountOptions: Schema.optional(Schema.Array(Schema.String)),
    reclaimPolicy: Schema.optional(Schema.String),
    volumeBindingMode: Schema.optional(Schema.String),
  }),
})

const SetStatus = Schema.Struct({
  observedGeneration: maybe(Schema.Number),
  replicas: maybe(Schema.Number),
  readyReplicas: maybe(Schema.Number),
  updatedReplicas: maybe(Schema.Number),
  currentRevision: maybe(Schema.String),
  updateRevision: maybe(Schema.String),
})
export type SetStatus = typeof SetStatus.Type

const Failure = Schema.Struct({ podName: maybe(Schema.String) })

const ComponentStatus = Schema.Struct({
  phase: maybe(Schema.String),
  synced: maybe(Schema.Boolean),
  image: maybe(Schema.String),
  statefulSet: maybe(SetStatus),
  members: mapOf(Schema.Unknown),
  stores: mapOf(Schema.Struct({ state: Schema.String, podName: maybe(Schema.String) })),
  failureMembers: mapOf(Failure),
  failureStores: mapOf(Failure),
  passwordInitialized: maybe(Schema.Boolean),
})

const ComponentSpec = Schema.optional(Schema.Struct({ replicas: Schema.Number }, others))

export const TidbCluster = own({
  apiVersion: "pingcap.com/v1alpha1",
  kind: "TidbCluster",
  statusSubresource: false,
  schema: Schema.Struct({
    spec: Schema.Struct(
      {
        version: Schema.String,
        suspendAction: maybe(Schema.Struct({ suspendStatefulSet: maybe(Schema.Boolean) })),
        pd: ComponentSpec,
        tiflash: ComponentSpec,
        tikv: ComponentSpec,
        tidb: ComponentSpec,
      },
      others,
    ),
    status: maybe(
      Schema.Struct({
        conditions: maybe(
          Schema.Array(Schema.Struct({ type: Schema.String, status: Schema.String, message: maybe(Schema.String) })),
        ),
        clusterID: maybe(Schema.String),
        pd: maybe(ComponentStatus),
        tiflash: maybe(ComponentStatus),
        tikv: maybe(ComponentStatus),
        tidb: maybe(ComponentStatus),
      }),
    ),
  }),
})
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
        replicas: Schema.Number,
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
      claimRef: Schema.optional(Schema.Struct({ namespace: Schema.String, name: Schema.String })),
      csi: Schema.optional(Schema.Struct({ volumeHandle: Schema.String })),
    }),
    status: maybe(Schema.Struct({ phase: maybe(Schema.String), lastPhaseTransitionTime: maybe(Schema.String) })),
  }),
})
export type Volume = Kind.Type<typeof Volume>

/** Finds a namespace's volumes, also after their claims are gone. */
export const claimedFrom = (namespace: string): Query<"spec.claimRef.namespace"> => ({
  where: { "spec.claimRef.namespace": namespace },
})

const Ingress = Schema.Struct({ hostname: maybe(Schema.String), ip: maybe(Schema.String) })

export const Service = own({
  apiVersion: "v1",
  kind: "Service",
  schema: Schema.Struct({
    ...AnySpec.fields,
    status: maybe(Schema.Struct({ loadBalancer: maybe(Schema.Struct({ ingress: maybe(Schema.Array(Ingress)) })) })),
  }),
})
export type Service = Kind.Type<typeof Service>

export const OperatorService = Kind.withLabels(Service, byOperator)
