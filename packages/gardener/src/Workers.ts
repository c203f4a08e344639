import { labels, type Owner, type Pool } from "@infra/core"
import type { Worker } from "./Kinds.js"
import type { ShootProvider } from "./providers/Provider.js"

interface Fleet {
  readonly zones: ReadonlyArray<string>
  readonly bootVolume: ShootProvider["bootVolume"]
}

export const systemPoolName = "system"

/** Runs Gardener's own components and TiDB Operator, so that no database node has to. */
export const systemWorker = (machineType: string, { zones, bootVolume }: Fleet): Worker => ({
  name: systemPoolName,
  minimum: 2,
  maximum: 6,
  machine: { type: machineType },
  volume: bootVolume,
  zones,
})

/** Gardener refuses any other change to a pool's zones, even to their order. */
export const withZones = (worker: Worker, zones: ReadonlyArray<string>): Worker => ({
  ...worker,
  zones: [...new Set([...(worker.zones ?? []), ...zones])],
})

/** TiDB Operator adds up to this many pods in place of failed ones. */
const spares = 3

/**
 * Gardener splits both sizes evenly over the zones, but a pod must stay in its volume's zone. So each zone's share of
 * the maximum has room for all; the autoscaler adds a machine only for a pod that needs one.
 */
const sizesOf = ({ nodes }: Pool, zones: ReadonlyArray<string>) => ({
  minimum: nodes,
  maximum: Math.max(nodes * zones.length, nodes + spares),
})

const newWorker = (pool: Pool, owner: Owner.Owner, { zones, bootVolume }: Fleet): Worker => ({
  name: pool.name,
  ...sizesOf(pool, zones),
  machine: { type: pool.machineType },
  volume: bootVolume,
  zones,
  labels: { ...pool.labels, [labels.owner]: owner.id },
  taints: [{ ...pool.taint, effect: "NoSchedule" }],
  systemComponents: { allow: false },
  // After this time a node is deleted by force, and moving a store's leaders away can take most of a day.
  machineControllerManager: { machineDrainTimeout: "48h0m0s" },
})

/**
 * Only the size is changed. An older image would replace every node, and a new zone would take its share of the
 * machines away from the zones that hold the volumes.
 */
const resized = (worker: Worker, pool: Pool, mode: "grow" | "exact"): Worker => {
  const { minimum, maximum } = sizesOf(pool, worker.zones ?? [])
  if (mode === "exact") return { ...worker, minimum, maximum }
  return { ...worker, minimum: Math.max(worker.minimum, minimum), maximum: Math.max(worker.maximum, maximum) }
}

export const isOwnedBy = (owner: Owner.Owner, worker: Worker): boolean => worker.labels?.[labels.owner] === owner.id

/** The Shoot's workers with one owner's pools set, and all others as they were. */
export const withPools = (
  live: ReadonlyArray<Worker>,
  wanted: { readonly owner: Owner.Owner; readonly pools: ReadonlyArray<Pool>; readonly mode: "grow" | "exact" },
  fleet: Fleet,
): ReadonlyArray<Worker> => {
  const { owner, pools, mode } = wanted
  const kept = live.flatMap((worker) => {
    if (!isOwnedBy(owner, worker)) return [worker]
    const pool = pools.find(({ name }) => name === worker.name)
    if (pool) return [resized(worker, pool, mode)]
    return mode === "grow" ? [worker] : []
  })
  const added = pools.filter((pool) => !live.some(({ name }) => name === pool.name))
  // A pool that takes over from another must be where that one's volumes are. A first one follows the system pool,
  // which gets a zone in the same write as its subnets.
  const model = live.find((worker) => isOwnedBy(owner, worker)) ?? live.find(({ name }) => name === systemPoolName)
  const zones = model?.zones ?? fleet.zones
  return [...kept, ...added.map((pool) => newWorker(pool, owner, { ...fleet, zones }))]
}
