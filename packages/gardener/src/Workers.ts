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

const newWorker = (pool: Pool, owner: Owner.Owner, { zones, bootVolume }: Fleet): Worker => ({
  name: pool.name,
  minimum: pool.minimum,
  maximum: pool.maximum,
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
 * Only the size and the machine are changed. An older image would replace every node, and a new zone would take its
 * share of the machines away from the zones that hold the volumes.
 */
const resized = (worker: Worker, pool: Pool, mode: "grow" | "exact"): Worker => ({
  ...worker,
  minimum: mode === "grow" ? Math.max(worker.minimum, pool.minimum) : pool.minimum,
  maximum: mode === "grow" ? Math.max(worker.maximum, pool.maximum) : pool.maximum,
  machine: { ...worker.machine, type: pool.machineType },
})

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
  // The system pool gets a zone in the same write as its subnets, which the Network's spec may be ahead of.
  const zones = live.find(({ name }) => name === systemPoolName)?.zones ?? fleet.zones
  return [...kept, ...added.map((pool) => newWorker(pool, owner, { ...fleet, zones }))]
}
