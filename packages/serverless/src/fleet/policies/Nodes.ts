import type { NodeState } from "../../api/NodeScore.js"
import type { Standing } from "../Score.js"
import type { PodView } from "../View.js"
import { type Fleet, isActive, isRested, type Policy } from "./Policy.js"

const nodesIn = ({ standings }: Fleet, ...states: ReadonlyArray<NodeState>) =>
  [...standings.values()].filter(({ node }) => states.includes(node.state))

const own = ({ node, pods }: Standing) => pods.filter((pod) => pod.node === node.name)

const podsOn = (fleet: Fleet, state: NodeState) => nodesIn(fleet, state).flatMap(own)

/** More than a zone's share at once is likelier the network or the control plane, while the pods go on serving. */
export const looksLikeOutage = (fleet: Fleet): boolean =>
  nodesIn(fleet, "Silent", "Dead").length > Math.max(1, Math.ceil(fleet.standings.size / 3))

export const recovery = (fleet: Fleet): ReadonlyArray<PodView> => podsOn(fleet, "Dead")

export const evicter: Policy = (fleet) =>
  podsOn(fleet, "Leaving")
    .filter(isActive)
    .map((pod) => ({ pod, reason: "Maintenance" }))

export const requested: Policy = ({ pods }) =>
  pods
    .filter((pod) => isActive(pod) && pod.request !== undefined)
    .map((pod) => ({ pod, reason: "Requested", to: pod.request || undefined }))

/** The gap between the two keeps a move from making its target hot. */
const heat = { hot: 0.8, cool: 0.6 }

/** Of each hot node, the busiest pod that fits elsewhere; and none while one is leaving it already. */
export const rebalancer: Policy = (fleet) => {
  const nodes = nodesIn(fleet, "Ready")
  const takes =
    (cores: number) =>
    ({ node, busy }: Standing) =>
      busy.most + cores <= heat.cool * node.cores
  return nodes
    .filter(({ node, busy, pods }) => busy.least > heat.hot * node.cores && !pods.some(({ departure }) => departure))
    .flatMap((standing) =>
      own(standing)
        .flatMap((pod) =>
          pod.usage && isRested(pod, fleet.now) && nodes.some(takes(pod.usage.cores))
            ? [{ pod, cores: pod.usage.cores }]
            : [],
        )
        .sort((a, b) => b.cores - a.cores)
        .slice(0, 1)
        .map(({ pod, cores }) => ({ pod, reason: "Hot", accepts: takes(cores) })),
    )
}

/** Each tenant's pods that have another of its own in the same place. */
const doubled = ({ families, now }: Fleet, placeOf: (pod: PodView) => string | undefined) =>
  [...families.values()].flatMap((family) =>
    family.filter(
      (pod) =>
        isRested(pod, now) &&
        placeOf(pod) &&
        family.some((other) => other !== pod && isActive(other) && placeOf(other) === placeOf(pod)),
    ),
  )

/** Moves a pod that is redundant in its zone to one where its tenant has none. A zone's only pod is never among these. */
export const zoneEvicter: Policy = (fleet) =>
  doubled(fleet, ({ zone }) => zone).map((pod) => ({ pod, reason: "Zone", accepts: () => true }))

/** Parts a tenant's pods on one node, and empties the nodes that the pool does not need. */
export const rescheduler: Policy = (fleet) => [
  ...doubled(fleet, ({ node }) => node).map((pod) => ({ pod, reason: "Crowded", accepts: () => true }) as const),
  ...podsOn(fleet, "Surplus")
    .filter((pod) => isRested(pod, fleet.now))
    .map((pod) => ({ pod, reason: "Surplus", accepts: () => true }) as const),
]

const stuckMillis = 5 * 60_000

/** Warm pods that never came up. Those made in their place are placed afresh. */
export const stuck = ({ pods, now }: Fleet): ReadonlyArray<PodView> =>
  pods.filter((pod) => pod.state === "standby" && !pod.isUp && !pod.hasEnded && now >= pod.since + stuckMillis)
