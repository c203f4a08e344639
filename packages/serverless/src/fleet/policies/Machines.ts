import { Array as Arrays } from "effect"
import { hasRoom, type Standing, standingsOf, withPod } from "../Score.js"
import type { NodeView, PodView, Size } from "../View.js"

// How many machines a pool should have, and which it could do without.

/** How many each look of the last half hour asked for. A new process has none, and so begins from what there is. */
export type Needs = ReadonlyArray<{ readonly at: number; readonly machines: number }>

const shrinkAfterMillis = 30 * 60_000

const ready = (nodes: ReadonlyArray<NodeView>) => nodes.filter(({ state }) => state === "Ready")

/** Pods come whole: of those that fit a node only once, each takes all of it. No number of nodes helps one that does not fit at all. */
const shareOf = (pod: Size, node: Size) => {
  const count = Math.floor(Math.min(node.cores / pod.cores, node.bytes / pod.bytes))
  return count > 0 ? 1 / count : 0
}

/** A pod and its replacement count as one, or emptying a node would make it needed again. */
const isLasting = ({ hasEnded, departure }: PodView) => !hasEnded && !departure

/** Only the scheduler knows all that is on the nodes. While it finds no room for a pod, none of them is spare. */
const isUnplaced = ({ node, since, hasEnded }: PodView, now: number) => !node && !hasEnded && now >= since + 15_000

/** Without a node to go by, nothing is learnt. */
export const observe = (
  before: Needs | undefined,
  now: number,
  { nodes, pods }: { readonly nodes: ReadonlyArray<NodeView>; readonly pods: ReadonlyArray<PodView> },
  headroomPercent: number,
): Needs | undefined => {
  const [model] = ready(nodes)
  if (!model) return undefined
  const filled = pods.filter(isLasting).reduce((sum, pod) => sum + shareOf(pod, model), 0)
  const least = pods.some((pod) => isUnplaced(pod, now)) ? ready(nodes).length : 0
  // Sevenths do not add up exactly.
  const need = { at: now, machines: Math.max(Math.ceil(filled * (1 + headroomPercent / 100) - 1e-9), least) }
  // An earlier need that is no larger than this one can never be the most again.
  const earlier = (before ?? [{ at: now, machines: ready(nodes).length }]).filter(
    ({ at, machines }) => at > now - shrinkAfterMillis && machines > need.machines,
  )
  return [...earlier, need]
}

/** It grows at once, and shrinks only as far as every look allows. */
export const wantedOf = (needs: Needs, least: number): number =>
  Math.max(least, ...needs.map(({ machines }) => machines))

const fitOn = (standings: ReadonlyArray<Standing>, pods: ReadonlyArray<PodView>) => {
  const left = [...standings]
  return pods
    .toSorted((a, b) => b.cores - a.cores)
    .every((pod) => {
      const place = left.findIndex((standing) => hasRoom(standing, pod))
      const standing = left[place]
      if (standing) left[place] = withPod(standing, pod)
      return standing !== undefined
    })
}

/** Marks the emptiest nodes of the fullest zones, as many as there are too many and the others have room for. Once one is empty, the cluster's autoscaler removes it. */
export const withSurplus = (
  nodes: ReadonlyArray<NodeView>,
  pods: ReadonlyArray<PodView>,
  wanted: number,
): ReadonlyArray<NodeView> => {
  const count = ready(nodes).length - wanted
  if (count <= 0) return nodes
  const loads = Arrays.groupBy(pods.filter(isLasting), ({ node }) => node ?? "")
  const loadOf = ({ name }: NodeView) => loads[name]?.length ?? 0
  const candidates = Object.values(Arrays.groupBy(ready(nodes), ({ zone }) => zone))
    .flatMap((zone) =>
      zone
        .toSorted((a, b) => loadOf(b) - loadOf(a) || a.name.localeCompare(b.name))
        .map((node, place) => ({ node, place })),
    )
    .sort((a, b) => b.place - a.place || loadOf(a.node) - loadOf(b.node) || a.node.name.localeCompare(b.node.name))
    .slice(0, count)
    .map(({ node }) => node)
  const standings = [...standingsOf(ready(nodes), pods).values()]
  const canGo = (going: ReadonlyArray<NodeView>) => {
    const [kept, emptied] = Arrays.partition(standings, ({ node }) => going.includes(node))
    return fitOn(
      kept,
      emptied.flatMap(({ pods }) => pods.filter(isLasting)),
    )
  }
  while (!canGo(candidates)) candidates.pop()
  return nodes.map((node) => (candidates.includes(node) ? { ...node, state: "Surplus" } : node))
}
