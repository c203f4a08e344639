import { Kind, StringMap } from "@infra/core/kube"
import { Schema } from "effect"
import type * as Crds from "../kubernetes/Crds.js"

const { Array: List, Boolean: Flag, Int, String: Text, Struct, Unknown, optional } = Schema

const Amounts = Schema.Record({ key: Text, value: Schema.Union(Text, Schema.Number) })
const Switch = Struct({ enabled: optional(Flag) })

/** What a component takes from the cluster unless it says otherwise. */
const inherited = {
  version: optional(Text),
  configUpdateStrategy: optional(Text),
  serviceAccount: optional(Text),
  nodeSelector: optional(StringMap),
  tolerations: optional(List(Unknown)),
  affinity: optional(Unknown),
  topologySpreadConstraints: optional(List(Struct({ topologyKey: Text, maxSkew: optional(Int) }))),
  suspendAction: optional(Struct({ suspendStatefulSet: optional(Flag) })),
}

const Component = Struct({
  ...inherited,
  replicas: Int,
  baseImage: optional(Text),
  maxFailoverCount: optional(Int),
  requests: optional(Amounts),
  limits: optional(Amounts),
  storageClassName: optional(Text),
  config: optional(Schema.Union(Text, Schema.Record({ key: Text, value: Unknown }))),
  env: optional(List(Unknown)),
  labels: optional(StringMap),
  annotations: optional(StringMap),
})
export type Component = typeof Component.Type

const Spec = Struct({
  ...inherited,
  paused: optional(Flag),
  timezone: optional(Text),
  imagePullPolicy: optional(Text),
  pvReclaimPolicy: optional(Text),
  tlsCluster: optional(Switch),
  pd: Component,
  tikv: Component,
  tidb: Struct({
    ...Component.fields,
    tlsClient: optional(Switch),
    initializer: optional(Struct({ createPassword: optional(Flag) })),
    service: optional(
      Struct({
        type: optional(Text),
        port: optional(Int),
        exposeStatus: optional(Flag),
        labels: optional(StringMap),
        annotations: optional(StringMap),
        loadBalancerSourceRanges: optional(List(Text)),
      }),
    ),
  }),
})
export type Spec = typeof Spec.Type

/** Its status is saved with the object, as upstream does, so each status write raises `generation`. */
export const TidbCluster = Kind.make({
  apiVersion: "pingcap.com/v1alpha1",
  kind: "TidbCluster",
  statusSubresource: false,
  schema: Struct({ spec: Spec, status: optional(Unknown) }),
})
export type TidbCluster = Kind.Type<typeof TidbCluster>

export const crd: Crds.Foreign = { project: "tidb-operator", resource: TidbCluster }

/** The components, in the order in which they start and are upgraded. */
export const roles = ["pd", "tikv", "tidb"] as const
export type Role = (typeof roles)[number]

export const sqlPort = 4000
export const instanceLabel = "app.kubernetes.io/instance"

export const labelsFor = (instance: string, role: Role): StringMap => ({
  "app.kubernetes.io/name": "tidb-cluster",
  "app.kubernetes.io/managed-by": "tidb-operator",
  [instanceLabel]: instance,
  "app.kubernetes.io/component": role,
})

/** The labels of a component's objects. An instance label on the TidbCluster itself replaces its name in them. */
export const labelsOf = ({ metadata }: TidbCluster, role: Role): StringMap =>
  labelsFor(metadata.labels?.[instanceLabel] ?? metadata.name, role)

export const nameOf = ({ metadata }: TidbCluster, role: Role): string => `${metadata.name}-${role}`

export const isSuspended = ({ spec }: TidbCluster, role: Role): boolean =>
  (spec[role].suspendAction ?? spec.suspendAction)?.suspendStatefulSet ?? false
