import { millisOf } from "@infra/core/internal"
import { Schema } from "effect"
import { Policy } from "../api/TiDBAutoscaling.js"
import type { TiDBPool } from "../api/TiDBPool.js"
import type { Load } from "./Tidb.js"

// How many pods a tenant should have. Nothing here has an effect.

export interface Bounds {
  readonly least: number
  readonly most: number
  readonly connections: number
  /** Of a pod's cores. */
  readonly cpu: number
  readonly idleMillis: number
  readonly upMillis: number
  readonly downMillis: number
}

const defaults = Schema.decodeSync(Policy)({})

export const boundsOf = ({ spec }: Pick<TiDBPool, "spec">, policy: Policy = defaults): Bounds => {
  const most = Math.min(policy.maxReplicas, spec.perTenant.pods)
  return {
    least: Math.min(policy.minReplicas ?? Number(spec.tier === "VIP"), most),
    most,
    connections: policy.targetConnections,
    cpu: policy.targetCpuPercent / 100,
    idleMillis: millisOf(policy.idleAfter ?? spec.idleAfter),
    upMillis: millisOf(policy.scaleUpAfter),
    downMillis: millisOf(policy.scaleDownAfter),
  }
}

/** What is remembered of an awake tenant. A new process begins with none, and so waits each whole window again. */
export interface History {
  readonly since: number
  readonly at: number
  /** By pod. */
  readonly loads: ReadonlyMap<string, Load>
  readonly usedAt: number
  /** How many pods each look found enough, the latest last. Undefined where a pod did not answer. */
  readonly needs: ReadonlyArray<{ readonly at: number; readonly pods: number | undefined }>
}

/** `loads` has undefined for a pod that did not answer. */
export const observe = (
  before: History | undefined,
  now: number,
  loads: ReadonlyMap<string, Load | undefined>,
  bounds: Bounds,
): History => {
  const known = new Map([...loads].flatMap(([pod, load]) => (load ? [[pod, load] as const] : [])))
  const sum = (part: (load: Load, earlier: Load | undefined) => number) =>
    [...known].reduce((total, [pod, load]) => total + part(load, before?.loads.get(pod)), 0)
  const seconds = (now - (before?.at ?? now)) / 1000
  const connections = sum((load) => load.connections)
  const busyPods = sum((load, earlier) =>
    earlier && seconds > 0 ? (load.cpuSeconds - earlier.cpuSeconds) / seconds / load.cores : 0,
  )
  // Short connections come and go between two looks, and only their queries tell of them.
  const isUsed = connections > 0 || sum((load, earlier) => Number(load.queries !== earlier?.queries)) > 0
  const isWhole = known.size === loads.size
  const pods = isWhole
    ? Math.max(Math.ceil(connections / bounds.connections), Math.ceil(busyPods / bounds.cpu), 1)
    : undefined
  const horizon = now - Math.max(bounds.upMillis, bounds.downMillis)
  return {
    since: before?.since ?? now,
    at: now,
    loads: known,
    usedAt: before && isWhole && !isUsed ? before.usedAt : now,
    needs: [...(before?.needs ?? []).filter(({ at }) => at >= horizon), { at: now, pods }],
  }
}

/** It grows only as far as every look of one window has asked, and shrinks only as far as every look of the other allows. */
export const decide = ({ since, at, usedAt, needs }: History, current: number, bounds: Bounds): number => {
  if (bounds.least === 0 && at - usedAt >= bounds.idleMillis) return 0
  const within = (millis: number) =>
    at - since < millis ? [current] : needs.filter((need) => need.at >= at - millis).map(({ pods }) => pods ?? current)
  const [floor, ceiling] = [Math.min(...within(bounds.upMillis)), Math.max(...within(bounds.downMillis))]
  const wanted = floor > current ? floor : Math.min(current, ceiling)
  return Math.min(Math.max(wanted, bounds.least, 1), bounds.most)
}
