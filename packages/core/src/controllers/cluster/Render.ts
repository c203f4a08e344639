import { type Cluster, type Component, components } from "../../api/Cluster.js"
import { isSameSize, machineFor, usable } from "../../api/Machines.js"
import type { ProviderType } from "../../api/ProviderType.js"
import { amount, formatBytes, formatCores } from "../../api/Quantity.js"
import type { Existing } from "../../api/rules/ClusterRules.js"
import * as Toml from "../../api/Toml.js"
import { normalize } from "../../api/Version.js"
import { digest } from "../../kube/Json.js"
import type { DraftOf } from "../../kube/Kind.js"
import type { StringMap } from "../../kube/Meta.js"
import type { ResolvedConfig } from "../../ports/ConfigDocument.js"
import type { Pool } from "../../ports/DataPlane.js"
import type { Owner } from "../../ports/Owner.js"
import type { Service, TidbCluster } from "./Kinds.js"
import { metadataOf, podLabelsOf, poolKey, poolNameOf, privateServiceName, sqlPort, tidbName } from "./Layout.js"

/** The operator adds up to this many pods in place of failed ones, and each needs a machine. */
const maxFailovers = 3

/** Carries a digest of all that restarts a component, since the operator's status does not show such edits. */
export const revisionVariable = "INFRA_REVISION"

/** All that a TidbCluster is made from. */
export interface Design {
  readonly cluster: Cluster
  readonly owner: Owner
  readonly config: ResolvedConfig
}

type Machines = NonNullable<Cluster["status"]["machines"]>

/** A new machine type replaces every node, so an edit of the ProviderType alone must never cause one. */
export const machinesOf = ({ spec, status }: Cluster, type: ProviderType): Machines =>
  Object.fromEntries(
    components.flatMap((component) => {
      const { cpu, memory } = spec[component]
      const current = status.machines?.[component]
      if (current && isSameSize({ cpu, memory }, current)) return [[component, current]]
      const machine = machineFor(type, { cpu, memory })
      return machine ? [[component, { type: machine.name, cpu, memory }]] : []
    }),
  )

export const poolsOf = ({ spec }: Cluster, owner: Owner, machines: Machines): ReadonlyArray<Pool> =>
  components.flatMap((component) => {
    const machine = machines[component]
    if (!machine) return []
    const name = poolNameOf(owner, component)
    const { replicas } = spec[component]
    return {
      name,
      machineType: machine.type,
      minimum: replicas,
      maximum: replicas + maxFailovers,
      labels: { [poolKey]: name },
      taint: { key: poolKey, value: name },
    }
  })

const podOf = ({ cluster, owner, config }: Design, component: Component) => {
  const { cores, bytes } = usable(cluster.spec[component])
  const pool = poolNameOf(owner, component)
  const oneToANode = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: podLabelsOf(component) } }
  return {
    baseImage: config.images[component],
    // Without a config, even an empty one, the operator makes no ConfigMap.
    config: Toml.render(config.settings[component]),
    requests: { cpu: formatCores(cores), memory: formatBytes(bytes) },
    // TiKV and TiDB size their caches by the limit.
    limits: { memory: formatBytes(bytes) },
    nodeSelector: { [poolKey]: pool },
    tolerations: [{ key: poolKey, operator: "Equal", value: pool, effect: "NoSchedule" }],
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [oneToANode] } },
  }
}

export const revisionOf = (design: Design, component: Component): string =>
  digest(podOf(design, component)).slice(0, 16)

export const imageOf = ({ cluster, config }: Design, component: Component): string =>
  `${config.images[component]}:${normalize(cluster.spec.version)}`

export const tidbClusterOf = (design: Design): DraftOf<typeof TidbCluster> => {
  const { cluster, owner } = design
  const nodes = (component: Component) => ({
    ...podOf(design, component),
    replicas: cluster.spec[component].replicas,
    maxFailoverCount: maxFailovers,
    env: [{ name: revisionVariable, value: revisionOf(design, component) }],
  })
  const nodesWithVolumes = (component: "pd" | "tikv") => {
    const { storage, storageClass } = cluster.spec[component]
    const { requests, ...rest } = nodes(component)
    return { ...rest, storageClassName: storageClass, requests: { ...requests, storage: formatBytes(amount(storage)) } }
  }
  return {
    metadata: metadataOf(owner, tidbName),
    spec: {
      version: normalize(cluster.spec.version),
      timezone: "UTC",
      // A claim that is deleted by mistake must not take the data with it. Our own cleanup lifts this.
      pvReclaimPolicy: "Retain",
      configUpdateStrategy: "RollingUpdate",
      enableDynamicConfiguration: true,
      topologySpreadConstraints: [{ topologyKey: "topology.kubernetes.io/zone", maxSkew: 1 }],
      pd: nodesWithVolumes("pd"),
      tikv: { ...nodesWithVolumes("tikv"), recoverFailover: true },
      tidb: {
        ...nodes("tidb"),
        tlsClient: { enabled: true },
        initializer: { createPassword: true },
        // The operator logs in through this Service to set the password, so it stays inside the data plane.
        service: { type: "ClusterIP", port: sqlPort, exposeStatus: false },
      },
    },
  }
}

export const privateServiceOf = (owner: Owner, annotations: StringMap): DraftOf<typeof Service> => ({
  metadata: { ...metadataOf(owner, privateServiceName), annotations },
  spec: {
    type: "LoadBalancer",
    selector: podLabelsOf("tidb"),
    ports: [{ name: "mysql", protocol: "TCP", port: sqlPort, targetPort: sqlPort }],
  },
})

/** What a TidbCluster has been given, in the terms of the rules that limit a change. */
export const existingOf = ({ spec }: TidbCluster): Existing => ({
  version: spec.version,
  pd: { storage: spec.pd.requests.storage, storageClass: spec.pd.storageClassName },
  tikv: { storage: spec.tikv.requests.storage, storageClass: spec.tikv.storageClassName },
})
