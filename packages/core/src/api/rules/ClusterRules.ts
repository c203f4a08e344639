import type { StringMap } from "../../kube/Meta.js"
import { type Cluster, type Component, components, replicaRules, stateful } from "../Cluster.js"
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
}

const volumeLimits = { min: "1Gi", max: "16Ti" }

const labelsOf = ({ spec }: Proposed<Cluster>, home: Partial<Home>): StringMap => ({
  ...(home.network ? NetworkRules.labelsOf(home.network, home.provider) : {}),
  [labels.network]: spec.network,
})

/** Labels that the Network can change follow it; the others are only filled in, so that a wrong one is refused. */
export const defaults = (cluster: Proposed<Cluster>, home: Partial<Home>, before?: Existing): Defaults<Cluster> => {
  const volume = (component: (typeof stateful)[number]) => ({
    storageClass:
      cluster.spec[component].storageClass ?? before?.[component].storageClass ?? home.type?.spec.storageClasses[0],
  })
  const inherited = Object.entries(labelsOf(cluster, home))
  const open = inherited.filter(([key]) => key === labels.project || cluster.metadata.labels?.[key] === undefined)
  return { metadata: { labels: Object.fromEntries(open) }, spec: { pd: volume("pd"), tikv: volume("tikv") } }
}

const checkNodes = (component: Component, { replicas, ...size }: Size & { readonly replicas: number }) => {
  const { min, max, odd, message } = replicaRules[component]
  const safe = replicas >= min && replicas <= max && (!odd || replicas % 2 === 1)
  return [
    ...unless(safe, `spec.${component}.replicas`, replicas, message),
    ...(["cpu", "memory"] as const).flatMap((key) => {
      const least = smallestNode[key]
      return unless(
        amount(size[key]) >= amount(least),
        `spec.${component}.${key}`,
        size[key],
        `must be at least ${least}`,
      )
    }),
  ]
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
  ...components.flatMap((component) => checkNodes(component, spec[component])),
  ...stateful.flatMap((component) => checkVolume(`spec.${component}`, spec[component], before?.[component])),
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
    ...stateful.flatMap((component) => {
      const { storageClass } = spec[component]
      const settled = storageClass === undefined || storageClass === before?.[component].storageClass
      return settled ? [] : oneOf(`spec.${component}.storageClass`, storageClass, offer.storageClasses)
    }),
  ]
}

/** Each node must fit a machine on offer, unless its size is one that it has a machine for already. */
export const checkFit = (
  { spec }: Proposed<Cluster>,
  type: Proposed<ProviderType>,
  existing?: { readonly [C in Component]?: Size },
): ReadonlyArray<Fault> => {
  const machines = type.spec.machineTypes.map((machine) => `${machine.name} (${machine.cpu} cpu, ${machine.memory})`)
  return components.flatMap((component) => {
    const { cpu, memory } = spec[component]
    const fits = isSameSize({ cpu, memory }, existing?.[component]) || machineFor(type, { cpu, memory }) !== undefined
    return unless(fits, `spec.${component}`, { cpu, memory }, `must fit one of the machines ${machines.join(", ")}`)
  })
}

export const checkLabels = (cluster: Proposed<Cluster>, home: Partial<Home>): ReadonlyArray<Fault> =>
  labelled(cluster.metadata, labelsOf(cluster, home))

export const checkDeletion = ({ spec }: Proposed<Cluster>): ReadonlyArray<Fault> =>
  unless(!spec.deletionProtection, "spec.deletionProtection", true, "must be false before the Cluster can be deleted")

export const warnings = ({ spec }: Proposed<Cluster>): ReadonlyArray<string> =>
  spec.pd.replicas === 1 ? ["spec.pd.replicas: with one PD node, the cluster stops whenever that node does"] : []
