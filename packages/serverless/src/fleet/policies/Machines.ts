import { Array as Arrays } from "effect"
import type { NodeView, PodView } from "../View.js"

// How many machines a pool should have, and which it could do without.

/** How many each look of the last half hour asked for. A new process has none, and so begins from what there is. */
export type Needs = ReadonlyArray<{ readonly at: number; readonly machines: number }>

const shrinkAfterMillis = 30 * 60_000

const ready = (nodes: ReadonlyArray<NodeView>) => nodes.filter(({ state }) => state === "Ready")

/** Without a node to go by, nothing is learnt. */
export const observe = (
  before: Needs | undefined,
  now: number,
  { nodes, pods }: { readonly nodes: ReadonlyArray<NodeView>; readonly pods: ReadonlyArray<PodView> },
  headroomPercent: number,
): Needs | undefined => {
  const [model] = ready(nodes)
  if (!model) return undefined
  const filled = pods.reduce(
    (sum, { cores, bytes, hasEnded }) => sum + (hasEnded ? 0 : Math.max(cores / model.cores, bytes / model.bytes)),
    0,
  )
  const need = { at: now, machines: Math.ceil(filled * (1 + headroomPercent / 100)) }
  // An earlier need that is no larger than this one can never be the most again.
  const earlier = (before ?? [{ at: now, machines: ready(nodes).length }]).filter(
    ({ at, machines }) => at > now - shrinkAfterMillis && machines > need.machines,
  )
  return [...earlier, need]
}

/** It grows at once, and shrinks only as far as every look allows. */
export const wantedOf = (needs: Needs, least: number): number =>
  Math.max(least, ...needs.map(({ machines }) => machines))

/** Marks the emptiest nodes of the fullest zones, as many as there are too many. Once one is empty, the cluster's autoscaler removes it. */
export const withSurplus = (
  nodes: ReadonlyArray<NodeView>,
  pods: ReadonlyArray<PodView>,
  wanted: number,
): ReadonlyArray<NodeView> => {
  const count = ready(nodes).length - wanted
  if (count <= 0) return nodes
  const loads = Arrays.groupBy(pods, ({ node }) => node ?? "")
  const loadOf = ({ name }: NodeView) => loads[name]?.length ?? 0
  const surplus = Object.values(Arrays.groupBy(ready(nodes), ({ zone }) => zone))
    .flatMap((zone) =>
      zone
        .toSorted((a, b) => loadOf(b) - loadOf(a) || a.name.localeCompare(b.name))
        .map((node, place) => ({ node, place })),
    )
    .sort((a, b) => b.place - a.place || loadOf(a.node) - loadOf(b.node) || a.node.name.localeCompare(b.node.name))
    .slice(0, count)
  return nodes.map((node) => (surplus.some((one) => one.node === node) ? { ...node, state: "Surplus" } : node))
}
