import { isStaying, type PodView } from "./View.js"

// The one way in which a tenant's pod is given up: its replacement comes up, the route is switched, its connections
// end, and it is evicted. Each step follows from the pods' labels alone, so a new process goes on where the last stopped.

export type Step =
  /** Start a pod, in place of this one if there is one. */
  | { readonly _tag: "Add"; readonly leaving?: PodView }
  | { readonly _tag: "Drain" | "Retire" | "Evict"; readonly pod: PodView }

const patience = {
  /** Gateways may use a route for two seconds more. */
  routes: 5000,
  /** Then connections are cut. */
  connections: 30 * 60_000,
} as const

/** How many connections each pod had at `at`. One that did not answer is missing. */
interface Census {
  readonly at: number
  readonly loads: ReadonlyMap<string, { readonly connections: number }>
}

const isLeaving = ({ state, departure }: PodView) => state === "active" && departure !== undefined

/** A replacement that has found no node, for a pod that stays after all or has gone. */
const isOrphan = (family: ReadonlyArray<PodView>, { state, node, replaces }: PodView) =>
  state === "activating" && !node && replaces && !family.some((other) => other.name === replaces && isLeaving(other))

/** A pod and its replacement count as one. */
export const counted = (family: ReadonlyArray<PodView>): ReadonlyArray<PodView> =>
  family.filter((pod) => isStaying(pod) && !family.some((other) => other.name === pod.replaces && isLeaving(other)))

/** The steps that need no new measurement. */
export const proceed = (family: ReadonlyArray<PodView>, now: number, census: Census | undefined): ReadonlyArray<Step> =>
  family.flatMap((pod): ReadonlyArray<Step> => {
    if (pod.state === "retired") return [{ _tag: "Evict", pod }]
    if (pod.state === "draining") {
      const isEmpty = census?.loads.get(pod.name)?.connections === 0 && census.at >= pod.since + patience.routes
      return isEmpty || now >= pod.since + patience.connections ? [{ _tag: "Retire", pod }] : []
    }
    if (isOrphan(family, pod)) return [{ _tag: "Retire", pod }]
    if (!isLeaving(pod)) return []
    const heir = family.find((other) => other.replaces === pod.name && isStaying(other))
    if (!heir) return [{ _tag: "Add", leaving: pod }]
    return heir.state === "active" && heir.isUp ? [{ _tag: "Drain", pod }] : []
  })

/** Gives up the pod that is down, or else one that shares its zone, so that a zone's last pod goes last; and of those the lightest. */
const leastNeeded = (pods: ReadonlyArray<PodView>, census: Census): PodView | undefined => {
  const neighbours = ({ zone }: PodView) => pods.filter((pod) => pod.zone === zone).length
  const connections = ({ name }: PodView) => census.loads.get(name)?.connections ?? 0
  return pods.toSorted(
    (a, b) =>
      Number(a.isUp) - Number(b.isUp) ||
      neighbours(b) - neighbours(a) ||
      Number(isLeaving(b)) - Number(isLeaving(a)) ||
      connections(a) - connections(b),
  )[0]
}

/** Towards `wanted` pods. None is drained for the sake of one that is still coming up. */
export const scale = (family: ReadonlyArray<PodView>, wanted: number, census: Census): ReadonlyArray<Step> => {
  const pods = counted(family)
  const steps: Array<Step> = Array.from({ length: wanted - pods.length }, () => ({ _tag: "Add" }))
  let active = pods.filter(({ state }) => state === "active")
  for (let pod = leastNeeded(active, census); pod && active.length > wanted; pod = leastNeeded(active, census)) {
    steps.push({ _tag: "Drain", pod })
    active = active.filter((other) => other !== pod)
  }
  return steps
}
