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

const Config = optional(Schema.Union(Text, Schema.Record({ key: Text, value: Unknown })))

const ComponentSpec = Struct({
  ...inherited,
  replicas: Int,
  baseImage: optional(Text),
  maxFailoverCount: optional(Int),
  requests: optional(Amounts),
  limits: optional(Amounts),
  storageClassName: optional(Text),
  recoverFailover: optional(Flag),
  env: optional(List(Unknown)),
  additionalVolumes: optional(List(Unknown)),
  additionalVolumeMounts: optional(List(Unknown)),
  labels: optional(StringMap),
  annotations: optional(StringMap),
})
export type ComponentSpec = typeof ComponentSpec.Type

const Spec = Struct({
  ...inherited,
  paused: optional(Flag),
  timezone: optional(Text),
  imagePullPolicy: optional(Text),
  pvReclaimPolicy: optional(Text),
  enablePVReclaim: optional(Flag),
  tlsCluster: optional(Switch),
  pd: Struct({ ...ComponentSpec.fields, config: Config }),
  tikv: Struct({ ...ComponentSpec.fields, config: Config }),
  tiflash: optional(
    Struct({
      ...ComponentSpec.fields,
      config: optional(Struct({ config: Config, proxy: Config })),
      storageClaims: optional(
        List(
          Struct({ storageClassName: optional(Text), resources: optional(Struct({ requests: optional(Amounts) })) }),
        ),
      ),
    }),
  ),
  tidb: Struct({
    ...ComponentSpec.fields,
    config: Config,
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
export const roles = ["pd", "tiflash", "tikv", "tidb"] as const
export type Role = (typeof roles)[number]

export const sqlPort = 4000
export const statusPort = 10080
export const pdPort = 2379

export const instanceLabel = "app.kubernetes.io/instance"

/** The labels of all objects of a component, whichever cluster they belong to. */
export const roleLabels = (role: Role): StringMap => ({
  "app.kubernetes.io/name": "tidb-cluster",
  "app.kubernetes.io/managed-by": "tidb-operator",
  "app.kubernetes.io/component": role,
})

export const labelsFor = (instance: string, role: Role): StringMap => ({
  ...roleLabels(role),
  [instanceLabel]: instance,
})

/** An instance label on the TidbCluster itself replaces its name in the labels of its objects. */
export const instanceOf = ({ metadata }: TidbCluster): string => metadata.labels?.[instanceLabel] ?? metadata.name

export const labelsOf = (cluster: TidbCluster, role: Role): StringMap => labelsFor(instanceOf(cluster), role)

export const nameOf = ({ metadata }: TidbCluster, role: Role): string => `${metadata.name}-${role}`

export const isStore = (role: Role): role is "tikv" | "tiflash" => role === "tikv" || role === "tiflash"

/** One component that a TidbCluster's spec has. */
export interface Component {
  readonly cluster: TidbCluster
  readonly role: Role
  readonly spec: ComponentSpec
}

export const componentsOf = (cluster: TidbCluster): ReadonlyArray<Component> =>
  roles.flatMap((role) => {
    const spec = cluster.spec[role]
    return spec ? [{ cluster, role, spec }] : []
  })

export const podNameOf = ({ cluster, role }: Component, ordinal: number): string =>
  `${nameOf(cluster, role)}-${ordinal}`

/** The names of a component's first `count` pods. */
export const podNamesOf = (component: Component, count: number): ReadonlyArray<string> =>
  Array.from({ length: count }, (_, ordinal) => podNameOf(component, ordinal))

/** A volume that each pod of a component has. Its claims are named `<name>-<pod>`. */
export interface Disk {
  readonly name: string
  readonly storageClassName: string | undefined
  readonly storage: string
}

export const disksOf = ({ cluster, role, spec }: Component): ReadonlyArray<Disk> => {
  if (role === "tidb") return []
  if (role !== "tiflash") {
    return [{ name: role, storageClassName: spec.storageClassName, storage: String(spec.requests?.storage) }]
  }
  return (cluster.spec.tiflash?.storageClaims ?? []).map(({ storageClassName, resources }, i) => ({
    name: `data${i}`,
    storageClassName,
    storage: String(resources?.requests?.storage),
  }))
}
