import { Array as Arrays } from "effect"
import { isOn, type Part, type Parts } from "../Parts.js"
import * as Nodes from "./policies/Nodes.js"
import { type Fleet, isActive, type Policy, type Proposal } from "./policies/Policy.js"
import * as Sizing from "./policies/Sizing.js"
import * as Upgrade from "./policies/Upgrade.js"
import { hasRoom, rank, type Standing, scoreOf, standingsOf, wishOf, withPod } from "./Score.js"
import type { Departure, NodeView, PodView, Size } from "./View.js"

// What all the policies together want done to a pool, within its one budget. Nothing here has an effect.

export interface Rules {
  readonly parts: Parts
  readonly maxMoving: number
  readonly rollout: Upgrade.Rollout
  readonly sizes: Sizing.Bounds | undefined
}

export interface Plan {
  readonly isOutage: boolean
  readonly rollout: Upgrade.Rollout
  /** Pods that are of no use to anybody, and go at once. */
  readonly removals: ReadonlyArray<{ readonly pod: PodView; readonly reason: "DeadNode" | "Stuck" | "Abnormal" }>
  /** Pods that are to stay after all. */
  readonly reprieves: ReadonlyArray<PodView>
  readonly moves: ReadonlyArray<{ readonly pod: PodView; readonly departure: Departure }>
  readonly resizes: ReadonlyArray<{ readonly pod: PodView; readonly size: Size; readonly fits: boolean }>
}

export const fleetOf = (
  now: number,
  settleMillis: number,
  nodes: ReadonlyArray<NodeView>,
  pods: ReadonlyArray<PodView>,
): Fleet => ({
  now,
  settleMillis,
  pods,
  families: new Map(
    Object.entries(Arrays.groupBy(pods, ({ keyspace }) => keyspace ?? "")).filter(([keyspace]) => keyspace),
  ),
  standings: standingsOf(nodes, pods),
})

/** Longer than a pod may take to start. A move that has not got further gives its place in the budget to others. */
const giveUpMillis = 6 * 60_000

const isNeedless = ({ now, standings }: Fleet, rollout: Upgrade.Rollout, pod: PodView) => {
  if (!isActive(pod) || !pod.departure) return false
  const { reason, since } = pod.departure
  if (reason === "Maintenance") return standings.get(pod.node ?? "")?.node.state !== "Leaving"
  return reason === "Upgrade" ? !Upgrade.isOutdated(rollout, pod) : now >= since + giveUpMillis
}

/** Takes proposals in their order, one for each tenant, until the budget is used. `standings` gets the room that they take. */
const grant = (
  fleet: Fleet,
  proposals: ReadonlyArray<Proposal>,
  maxMoving: number,
  standings: Map<string, Standing>,
) => {
  const moving = fleet.pods.filter(({ departure, state }) => departure && state !== "failed")
  const busy = new Set(
    [...moving, ...fleet.pods.filter(({ state }) => state === "activating")].map(({ keyspace }) => keyspace),
  )
  const moves: Array<Plan["moves"][number]> = []
  for (const { pod, reason, accepts, to } of proposals) {
    if (moving.length + moves.length >= maxMoving) break
    if (busy.has(pod.keyspace)) continue
    const departure = { reason, since: fleet.now, to }
    const wish = wishOf(fleet.families.get(pod.keyspace ?? "") ?? [], { ...pod, departure })
    const isFit = (one: Standing) =>
      one.node.state === "Ready" &&
      hasRoom(one, pod) &&
      accepts?.(one) &&
      !wish.beside.some(({ node }) => node === one.node.name)
    const [target] = accepts
      ? rank(
          [...standings.values()]
            .filter(isFit)
            .map((standing) => ({ ...standing.node, score: scoreOf(standing), standing })),
          wish,
        )
      : []
    if (accepts && !target) continue
    if (target) standings.set(target.name, withPod(target.standing, pod))
    busy.add(pod.keyspace)
    moves.push({ pod, departure: { ...departure, to: target?.name ?? to } })
  }
  return moves
}

const resizesOf = (fleet: Fleet, bounds: Sizing.Bounds, standings: Map<string, Standing>) =>
  Sizing.sizing(fleet, bounds).map(({ pod, size }) => {
    const more = { cores: Math.max(size.cores - pod.cores, 0), bytes: size.bytes - pod.bytes }
    const standing = standings.get(pod.node ?? "")
    const fits = standing !== undefined && hasRoom(standing, more)
    if (fits) standings.set(standing.node.name, withPod(standing, { ...pod, ...more, usage: undefined }))
    return { pod, size, fits }
  })

export const plan = (fleet: Fleet, { parts, maxMoving, sizes, ...rules }: Rules): Plan => {
  if (Nodes.looksLikeOutage(fleet))
    return { isOutage: true, rollout: rules.rollout, removals: [], reprieves: [], moves: [], resizes: [] }
  const when = <A>(part: Part, find: (fleet: Fleet) => ReadonlyArray<A>) => (isOn(parts, part) ? find(fleet) : [])
  const rollout = Upgrade.judge(fleet, rules.rollout)
  const removals = [
    ...when("recovery", Nodes.recovery).map((pod) => ({ pod, reason: "DeadNode" }) as const),
    ...when("rescheduler", Nodes.stuck).map((pod) => ({ pod, reason: "Stuck" }) as const),
    ...Upgrade.abnormal(fleet, rollout).map((pod) => ({ pod, reason: "Abnormal" }) as const),
  ]
  // The most urgent first.
  const policies: ReadonlyArray<readonly [Part, Policy]> = [
    ["evicter", Nodes.evicter],
    ["opsService", Nodes.requested],
    ["upgrader", Upgrade.upgrader(rollout)],
    ["zoneEvicter", Nodes.zoneEvicter],
    ["rebalancer", Nodes.rebalancer],
    ["rescheduler", Nodes.rescheduler],
  ]
  const isLeft = ({ pod }: { readonly pod: PodView }) => !removals.some((removal) => removal.pod === pod)
  const standings = new Map(fleet.standings)
  const moves = grant(
    fleet,
    policies.flatMap(([part, policy]) => when(part, policy)).filter(isLeft),
    maxMoving,
    standings,
  )
  const resizes = sizes ? when("verticalSizing", (fleet) => resizesOf(fleet, sizes, standings)) : []
  return {
    isOutage: false,
    rollout,
    removals,
    reprieves: fleet.pods.filter((pod) => isNeedless(fleet, rollout, pod) && isLeft({ pod })),
    moves,
    resizes: resizes.filter((one) => isLeft(one) && !moves.some(({ pod }) => pod === one.pod)),
  }
}
