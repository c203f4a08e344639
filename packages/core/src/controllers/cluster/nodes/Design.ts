import { Option, Schema } from "effect"
import type { Cluster, Component } from "../../../api/Cluster.js"
import { isSameSize, machineFor, type Size, usable } from "../../../api/Machines.js"
import type { ProviderType } from "../../../api/ProviderType.js"
import { amount, formatBytes, formatCores } from "../../../api/Quantity.js"
import * as Toml from "../../../api/Toml.js"
import { merge } from "../../../kube/Json.js"
import type { ResolvedConfig } from "../../../ports/ConfigDocument.js"
import type { Owner } from "../../../ports/Owner.js"
import type { PodIdentity } from "../cloud/Identity.js"
import { encryptedClassOf, podLabelsOf, poolKey, poolNameOf } from "../Layout.js"
import type { Tls } from "../secrets/Tls.js"
import type { Shape } from "./Shape.js"

/** All that the wanted shape follows from. The spec has passed its rules. */
interface Brief {
  readonly spec: Cluster["spec"]
  readonly owner: Owner
  readonly type: ProviderType
  readonly version: string
  readonly config: ResolvedConfig
  readonly identity: PodIdentity
  readonly loadedBy: Tls["loadedBy"]
  readonly running: Shape | undefined
}

type Asked = Cluster["spec"]["tidb"]

const decodeTable = Schema.decodeUnknownSync(Toml.Table)

const decodeCopies = Schema.decodeUnknownOption(
  Schema.Struct({ replication: Schema.Struct({ "max-replicas": Schema.Int }) }),
)

export const copiesOf = (config: ResolvedConfig, running: Shape | undefined): number =>
  running?.copies ?? Option.getOrUndefined(decodeCopies(config.settings.pd))?.replication["max-replicas"] ?? 3

/** A new machine type replaces every node, so an edit of the ProviderType alone must never cause one. */
const machineOf = ({ running, type }: Brief, component: Component, size: Size): string =>
  (isSameSize(size, running?.[component]) ? running?.[component]?.machineType : machineFor(type, size)?.name) ?? ""

const apart = (component: Component, topologyKey: string) => ({
  topologyKey,
  labelSelector: { matchLabels: podLabelsOf(component) },
})

const preferApart = (component: Component, topologyKey: string) => ({
  weight: 100,
  podAffinityTerm: apart(component, topologyKey),
})

const [byMachine, byZone] = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"]

const inPool = (component: Component, pool: string) => ({
  nodeSelector: { [poolKey]: pool },
  tolerations: [{ key: poolKey, operator: "Equal", value: pool, effect: "NoSchedule" }],
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [apart(component, byMachine)],
      // The pool's machines are what spreads the pods. A hard rule would strand one whose volume is in a fuller zone
      // after a scale-in, and keep replacements out while a zone is down.
      preferredDuringSchedulingIgnoredDuringExecution: [preferApart(component, byZone)],
    },
  },
})

/** An existing cluster has no pools of ours, and may have a single machine. */
const anywhere = (component: Component) => ({
  affinity: {
    podAntiAffinity: {
      preferredDuringSchedulingIgnoredDuringExecution: [byMachine, byZone].map((key) => preferApart(component, key)),
    },
  },
})

const serversOf = (brief: Brief, component: Component, asked: Asked) => {
  const { replicas, config = {} } = asked
  const machineType = machineOf(brief, component, asked)
  const { cores, bytes } = usable(asked)
  // Without a config, even an empty one, the operator makes no ConfigMap.
  const fixed =
    component === "tikv" && brief.spec.keyspaces ? { storage: { "api-version": 2, "enable-ttl": true } } : {}
  const toml = Toml.render(decodeTable(merge(merge(brief.config.settings[component], config), fixed)))
  return {
    replicas,
    cpu: formatCores(amount(asked.cpu)),
    memory: formatBytes(amount(asked.memory)),
    machineType,
    config,
    pod: {
      baseImage: brief.config.images[component],
      config: component === "tiflash" ? { config: toml, proxy: "" } : toml,
      requests: { cpu: formatCores(cores), memory: formatBytes(bytes) },
      // TiKV and TiDB size their caches by the limit.
      limits: { memory: formatBytes(bytes) },
      ...(brief.type.spec.machineTypes
        ? inPool(component, poolNameOf(brief.owner, component, machineType))
        : anywhere(component)),
      // It is TiKV that writes a backup's files.
      ...(component === "tikv" ? brief.identity : {}),
    },
    certificates: brief.loadedBy(component),
  }
}

const storesOf = (brief: Brief, component: Component, asked: Cluster["spec"]["tikv"]) => {
  const { storage, storageClass = "" } = asked
  return {
    ...serversOf(brief, component, asked),
    storage: formatBytes(amount(storage)),
    storageClass,
    volumeClass: brief.spec.encryption?.enabled ? encryptedClassOf(brief.owner, storageClass) : storageClass,
  }
}

export const design = (brief: Brief): Shape => {
  const { spec, version, config, running } = brief
  return {
    version,
    paused: spec.paused ?? false,
    copies: copiesOf(config, running),
    pd: storesOf(brief, "pd", spec.pd),
    tiflash: spec.tiflash && storesOf(brief, "tiflash", spec.tiflash),
    tikv: storesOf(brief, "tikv", spec.tikv),
    tidb: serversOf(brief, "tidb", spec.tidb),
  }
}
