import { Array as Arrays } from "effect"
import { isOn, type Part, type Parts } from "../Parts.js"
import * as Nodes from "./policies/Nodes.js"
import { byTurn, type Fleet, isActive, isStranded, type Policy, type Proposal } from "./policies/Policy.js"
import * as Sizing from "./policies/Sizing.js"
import * as Upgrade from "./policies/Upgrade.js"
import { hasRoom, rank, type Standing, scoreOf, standingsOf, wishOf, withPod } from "./Score.js"
import { type Departure, isStaying, type NodeView, type PodView, type Size } from "./View.js"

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
  /** Pods that have found no replacement in time, and give their place in the budget to others. */
  readonly strandings: ReadonlyArray<PodView>
  /** How many must go, and have lately been stranded. */
  readonly stuck: number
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

const mustLeave = ({ standings }: Fleet, pod: PodView) => standings.get(pod.node ?? "")?.node.state === "Leaving"

const isNeedless = (fleet: Fleet, rollout: Upgrade.Rollout, pod: PodView) =>
  pod.departure?.reason === "Maintenance"
    ? !mustLeave(fleet, pod)
    : pod.departure?.reason === "Upgrade" && !Upgrade.isOutdated(rollout, pod)

/** Longer than a pod may take to start. */
const giveUpMillis = 6 * 60_000

const isOverdue = ({ now, families }: Fleet, { name, keyspace = "", departure }: PodView) =>
  departure !== undefined &&
  now >= departure.since + giveUpMillis &&
  !families.get(keyspace)?.some((heir) => heir.replaces === name && heir.node && isStaying(heir))

/** Takes proposals in their order, the stranded last, one for each tenant, until the budget is used. `standings` gets the room that they take. */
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
  const isLate = ({ pod }: Proposal) => isStranded(pod, fleet.now)
  const again = proposals.filter((one) => isLate(one) && !one.accepts).sort((a, b) => byTurn(a.pod, b.pod))
  for (const { pod, reason, accepts, to } of [...proposals.filter((one) => !isLate(one)), ...again]) {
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

const nothing = { removals: [], reprieves: [], strandings: [], stuck: 0, moves: [], resizes: [] }

export const plan = (fleet: Fleet, { parts, maxMoving, sizes, ...rules }: Rules): Plan => {
  if (Nodes.looksLikeOutage(fleet)) return { isOutage: true, rollout: rules.rollout, ...nothing }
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
  const active = fleet.pods.filter((pod) => isActive(pod) && isLeft({ pod }))
  const isDue = (pod: PodView) => mustLeave(fleet, pod) || Upgrade.isOutdated(rollout, pod)
  return {
    isOutage: false,
    rollout,
    removals,
    reprieves: active.filter((pod) => isNeedless(fleet, rollout, pod)),
    strandings: active.filter((pod) => isOverdue(fleet, pod) && !isNeedless(fleet, rollout, pod)),
    stuck: active.filter((pod) => isStranded(pod, fleet.now) && isDue(pod)).length,
    moves,
    resizes: resizes.filter((one) => isLeft(one) && !moves.some(({ pod }) => pod === one.pod)),
  }
}
