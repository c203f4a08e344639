import type { StringMap } from "../../kube/Meta.js"
import { type Cluster, type Component, replicaRules } from "../Cluster.js"
import { isSameSize, machineFor, type Size, smallestNode } from "../Machines.js"
import { labels } from "../Names.js"
import type { Network } from "../Network.js"
import type { ProviderType } from "../ProviderType.js"
import { amount, type Quantity } from "../Quantity.js"
import { isOlder, normalize } from "../Version.js"
import type { Defaults } from "./Defaults.js"
import { type Fault, labelled, oneOf, type Proposed, sameInstance, unchanged, unless } from "./Fault.js"
import * as NetworkRules from "./NetworkRules.js"

export interface Home extends NetworkRules.Offer {
  readonly network: Proposed<Network>
}

interface Volume {
  readonly storage: Quantity
  readonly storageClass?: string | undefined
}

/** What a Cluster has already, which limits what it may become. An earlier spec is one. */
export interface Existing {
  readonly version: string
  readonly pd: Volume
  readonly tikv: Volume
  readonly tiflash?: Volume | undefined
}

const stateful = ["pd", "tikv", "tiflash"] as const
const sized = [...stateful, "tidb"] as const

/** Those of the components that the spec has, each with its part of the spec. */
const present = <C extends Component>(spec: Cluster["spec"], components: ReadonlyArray<C>) =>
  components.flatMap((component) => {
    const nodes = spec[component]
    return nodes ? [[component, nodes] as const] : []
  })

const volumeLimits = { min: "1Gi", max: "16Ti" }

const labelsOf = ({ spec }: Proposed<Cluster>, home: Partial<Home>): StringMap => ({
  ...(home.network ? NetworkRules.labelsOf(home.network, home.provider) : {}),
  [labels.network]: spec.network,
})

/** Labels that the Network can change follow it; the others are only filled in, so that a wrong one is refused. */
export const defaults = (cluster: Proposed<Cluster>, home: Partial<Home>, before?: Existing): Defaults<Cluster> => {
  const volumes = present(cluster.spec, stateful).map(([component, { storageClass }]) => [
    component,
    { storageClass: storageClass ?? before?.[component]?.storageClass ?? home.type?.spec.storageClasses[0] },
  ])
  const inherited = Object.entries(labelsOf(cluster, home))
  const open = inherited.filter(([key]) => key === labels.project || cluster.metadata.labels?.[key] === undefined)
  return { metadata: { labels: Object.fromEntries(open) }, spec: Object.fromEntries(volumes) }
}

export const checkSize = (field: string, size: Size): ReadonlyArray<Fault> =>
  (["cpu", "memory"] as const).flatMap((key) =>
    unless(
      amount(size[key]) >= amount(smallestNode[key]),
      `${field}.${key}`,
      size[key],
      `must be at least ${smallestNode[key]}`,
    ),
  )

const checkNodes = (component: Component, nodes: Size & { readonly replicas: number }) => {
  const { min, max, odd, message } = replicaRules[component]
  const { replicas } = nodes
  const safe = replicas >= min && replicas <= max && (!odd || replicas % 2 === 1)
  return [...unless(safe, `spec.${component}.replicas`, replicas, message), ...checkSize(`spec.${component}`, nodes)]
}

const checkVolume = (field: string, { storage, storageClass }: Volume, before: Volume | undefined) => {
  const { min, max } = volumeLimits
  const bytes = amount(storage)
  const least = before?.storage ?? 0
  return [
    ...unless(
      bytes >= amount(min) && bytes <= amount(max),
      `${field}.storage`,
      storage,
      `must be from ${min} to ${max}`,
    ),
    ...unless(bytes >= amount(least), `${field}.storage`, storage, `must be at least ${least}: volumes cannot shrink`),
    ...(storageClass ? unchanged(`${field}.storageClass`, storageClass, before?.storageClass) : []),
  ]
}

/** The rules that keep the data safe. They need nothing but the Cluster and what it has already. */
export const check = ({ spec }: Proposed<Cluster>, before?: Existing): ReadonlyArray<Fault> => [
  ...present(spec, sized).flatMap(([component, nodes]) => checkNodes(component, nodes)),
  ...present(spec, stateful).flatMap(([component, volume]) =>
    checkVolume(`spec.${component}`, volume, before?.[component]),
  ),
  ...unless(
    !before || !isOlder(spec.version, before.version),
    "spec.version",
    spec.version,
    `must be at least ${before?.version}: TiDB cannot be downgraded`,
  ),
]

export const checkIdentity = (cluster: Proposed<Cluster>, before: Proposed<Cluster>): ReadonlyArray<Fault> => [
  ...unchanged("spec.network", cluster.spec.network, before.spec.network),
  ...sameInstance(cluster.metadata, before.metadata),
]

/** What the Cluster asks for must be on offer, apart from the version and storage classes that it has already. */
export const checkOffer = (cluster: Proposed<Cluster>, home: Home, before?: Existing): ReadonlyArray<Fault> => {
  const { spec } = cluster
  const offer = home.type.spec
  const versions = offer.versions.map(normalize)
  const known = [...versions, ...(before ? [normalize(before.version)] : [])].includes(normalize(spec.version))
  return [
    ...unless(known, "spec.version", spec.version, `must be one of ${versions.join(", ")}`),
    ...present(spec, stateful).flatMap(([component, { storageClass }]) => {
      const settled = storageClass === undefined || storageClass === before?.[component]?.storageClass
      return settled ? [] : oneOf(`spec.${component}.storageClass`, storageClass, offer.storageClasses)
    }),
  ]
}

/** Each node must fit a machine on offer, unless its size is one that it has a machine for already. */
export const checkFit = (
  { spec }: Proposed<Cluster>,
  type: Proposed<ProviderType>,
  existing?: { readonly [C in Component]?: Size | undefined },
): ReadonlyArray<Fault> => {
  if (!type.spec.machineTypes) return []
  const machines = type.spec.machineTypes.map((machine) => `${machine.name} (${machine.cpu} cpu, ${machine.memory})`)
  return present(spec, sized).flatMap(([component, { cpu, memory }]) => {
    const fits = isSameSize({ cpu, memory }, existing?.[component]) || machineFor(type, { cpu, memory }) !== undefined
    return unless(fits, `spec.${component}`, { cpu, memory }, `must fit one of the machines ${machines.join(", ")}`)
  })
}

export const checkLabels = (cluster: Proposed<Cluster>, home: Partial<Home>): ReadonlyArray<Fault> =>
  labelled(cluster.metadata, labelsOf(cluster, home))

export const checkDeletion = ({ spec }: Proposed<Cluster>): ReadonlyArray<Fault> =>
  unless(!spec.deletionProtection, "spec.deletionProtection", true, "must be false before the Cluster can be deleted")

/** PD can't move a region off a store unless there are as many others as it keeps copies. */
export const checkCopies = ({ spec }: Proposed<Cluster>, copies: number): ReadonlyArray<Fault> =>
  unless(
    spec.tikv.replicas >= copies || copies <= replicaRules.tikv.min,
    "spec.tikv.replicas",
    spec.tikv.replicas,
    `must be at least ${copies}, since TiKV keeps that many copies of the data`,
  )

export const warnings = ({ spec }: Proposed<Cluster>, before?: Cluster["spec"]): ReadonlyArray<string> => [
  ...(spec.keyspaces && spec.backup
    ? ["spec.backup: a Cluster's Backups hold its own tables, and no tenant's keyspace"]
    : []),
  ...(spec.pd.replicas === 1 ? ["spec.pd.replicas: with one PD node, the cluster stops whenever that node does"] : []),
  ...((spec.tiflash?.replicas ?? 0) < (before?.tiflash?.replicas ?? 0)
    ? ["spec.tiflash: the Cluster will be stalled while a table has more TiFlash replicas than there would be nodes"]
    : []),
]
