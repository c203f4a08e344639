import { millisOf } from "@infra/core/internal"
import { Schema } from "effect"
import { Policy } from "../api/TiDBAutoscaling.js"
import type { TiDBPool } from "../api/TiDBPool.js"
import { isStaying, type PodView, type Usage } from "../fleet/View.js"
import type { Load as Report } from "./Tidb.js"

// How many pods a tenant should have. Nothing here has an effect.

/** With the cores that the pod may grow to. */
type Load = Report & { readonly cores: number }

interface Bounds {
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
  /** By pod, with how many looks went into each. */
  readonly usages: ReadonlyMap<string, Usage & { readonly looks: number }>
  readonly usedAt: number
  /** How many pods each look found enough, the latest last. Undefined where a pod did not answer. */
  readonly needs: ReadonlyArray<{ readonly at: number; readonly pods: number | undefined }>
}

/** A pod that has only just come up has been asked for by somebody, who has had no chance to use it. */
export const isWaking = (family: ReadonlyArray<PodView>, before: History | undefined): boolean =>
  family.some((pod) => isStaying(pod) && !pod.replaces && (pod.state === "activating" || pod.since > (before?.at ?? 0)))

/** The peak begins at the most that the pod may use, so that it shrinks only after a long quiet. */
const smoothed = (
  before: History,
  pod: string,
  load: Load,
  seconds: number,
): ReadonlyArray<readonly [string, Usage & { looks: number }]> => {
  const [earlier, usage] = [before.loads.get(pod), before.usages.get(pod)]
  if (!earlier || seconds <= 0) return []
  const cores = Math.max(load.cpuSeconds - earlier.cpuSeconds, 0) / seconds
  const peakCores = Math.max(cores, (usage?.peakCores ?? load.cores) * 0.5 ** (seconds / 600))
  return [
    [
      pod,
      {
        cores: usage ? usage.cores + (cores - usage.cores) / 4 : cores,
        peakCores,
        bytes: load.memoryBytes,
        looks: (usage?.looks ?? 0) + 1,
      },
    ],
  ]
}

/** Undefined unless four looks in a row have gone into it, the last of them after `fresh`. */
export const usageOf = (history: History | undefined, pod: string, fresh: number): Usage | undefined => {
  const usage = history?.usages.get(pod)
  return history && usage && history.at >= fresh && usage.looks >= 4 ? usage : undefined
}

/** `loads` has undefined for a pod that did not answer. */
export const observe = (
  before: History | undefined,
  now: number,
  loads: ReadonlyMap<string, Load | undefined>,
  bounds: Bounds,
  isAwaited = false,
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
  const isUsed =
    isAwaited ||
    connections > 0 ||
    sum((load, earlier) => Number(load.queries !== earlier?.queries) + (load.ddlJobs ?? 0)) > 0
  const isWhole = known.size === loads.size
  const pods = isWhole
    ? Math.max(Math.ceil(connections / bounds.connections), Math.ceil(busyPods / bounds.cpu), 1)
    : undefined
  const horizon = now - Math.max(bounds.upMillis, bounds.downMillis)
  return {
    since: before?.since ?? now,
    at: now,
    loads: known,
    usages: new Map(before ? [...known].flatMap(([pod, load]) => smoothed(before, pod, load, seconds)) : []),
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
