import type { Pool, Profile } from "../Kinds.js"
import { isDnsLabel, isUnique, type Problems, unless } from "./Problems.js"

const effects = ["NoSchedule", "PreferNoSchedule", "NoExecute"]
const reservedTaint = "node.gardener.cloud/critical-components-not-ready"

const isLabelValue = (value: string) => /^([a-z0-9]([\w.-]{0,61}[a-z0-9])?)?$/i.test(value)
const isLabelKey = (key: string) => {
  const name = key.replace(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\//, "")
  return name !== "" && isLabelValue(name)
}

const within = (pool: Pool, problems: Problems): Problems =>
  problems.map((problem) => `spec.provider.workers[${pool.name}].${problem}`)

const ofOne = (pool: Pool): Problems => {
  const { zones = [], taints = [], labels = {} } = pool
  return within(pool, [
    ...unless(isDnsLabel(pool.name) && pool.name.length <= 15, "name: must be a DNS label of at most 15 characters"),
    ...unless(pool.minimum >= 0 && pool.minimum <= pool.maximum, "minimum: must be from 0 to maximum"),
    ...unless(pool.maxSurge !== 0 || pool.maxUnavailable !== 0, "maxUnavailable: may not be 0 when maxSurge is"),
    ...unless(zones.length > 0 && isUnique(zones), "zones: must name at least one zone, and each once"),
    ...unless(pool.volume?.type, "volume.type: is required"),
    ...unless(/^\d+Gi$/.test(pool.volume?.size ?? ""), "volume.size: must be a whole number of Gi"),
    ...unless(isUnique(taints.map(({ key, effect }) => `${key}:${effect}`)), "taints: repeat a key and effect"),
    ...taints.flatMap(({ key, value = "", effect }) => [
      ...unless(effects.includes(effect), `taints[${key}].effect: must be one of ${effects.join(", ")}`),
      ...unless(key !== reservedTaint, `taints[${key}]: the key is reserved`),
      ...unless(isLabelKey(key) && isLabelValue(value), `taints[${key}]: the key or value is not valid`),
    ]),
    ...Object.entries(labels).flatMap(([key, value]) =>
      unless(isLabelKey(key) && isLabelValue(value), `labels[${key}]: the key or value is not valid`),
    ),
  ])
}

/** What is wrong with the pools in themselves. */
export const problems = (pools: ReadonlyArray<Pool>): Problems => {
  const system = pools.filter((pool) => pool.systemComponents?.allow !== false && pool.maximum > 0)
  const zonesOf = (pool: Pool) => pool.zones?.toSorted().join()
  const spansItsZones = (pool: Pool) =>
    system.some((other) => zonesOf(other) === zonesOf(pool) && other.maximum >= (other.zones?.length ?? 0))
  return [
    ...unless(isUnique(pools.map(({ name }) => name)), "spec.provider.workers: names must be unique"),
    ...unless(system.length > 0, "spec.provider.workers: one pool must allow system components and have machines"),
    ...system.flatMap((pool) => within(pool, unless(spansItsZones(pool), "maximum: is less than its number of zones"))),
    ...pools.flatMap(ofOne),
  ]
}

/** What a pool asks for that the profile doesn't offer. */
export const unoffered = (pool: Pool, region: string, profile: Profile): Problems => {
  const offers = (field: string, list: ReadonlyArray<{ readonly name: string }> | undefined, wanted?: string) =>
    unless(
      list?.some(({ name }) => name === wanted),
      `${field}: the cloud profile has no "${wanted}"`,
    )
  const { type, image } = pool.machine
  const versions = profile.machineImages.find(({ name }) => name === image?.name)?.versions
  const zones = profile.regions.find(({ name }) => name === region)?.zones
  return within(pool, [
    ...offers("machine.type", profile.machineTypes, type),
    ...offers(
      "machine.image",
      versions?.map(({ version }) => ({ name: version })),
      image?.version,
    ),
    ...offers("volume.type", profile.volumeTypes, pool.volume?.type),
    ...(pool.zones ?? []).flatMap((zone) => offers("zones", zones, zone)),
  ])
}
