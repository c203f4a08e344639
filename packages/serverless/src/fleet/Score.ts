import { isStaying, type NodeView, type PodView, type Size } from "./View.js"

// Where a pod should go. Wakes, warm pods and every policy ask this.

/** A node and what is on it. */
export interface Standing {
  readonly node: NodeView
  readonly pods: ReadonlyArray<PodView>
  readonly requested: Size
  /** The cores in use: at least, by the pods whose usage is known, and at most, if the others use all they may. */
  readonly busy: { readonly least: number; readonly most: number }
}

export const withPod = ({ node, pods, requested, busy }: Standing, pod: PodView): Standing => ({
  node,
  pods: [...pods, pod],
  requested: { cores: requested.cores + pod.cores, bytes: requested.bytes + pod.bytes },
  busy: {
    least: busy.least + (pod.usage?.cores ?? 0),
    most: busy.most + (pod.keyspace ? (pod.usage?.cores ?? pod.cores) : 0),
  },
})

/** By the node's name. A pod that is on its way to a node is counted there too. */
export const standingsOf = (nodes: ReadonlyArray<NodeView>, pods: ReadonlyArray<PodView>): Map<string, Standing> => {
  const empty = { pods: [], requested: { cores: 0, bytes: 0 }, busy: { least: 0, most: 0 } }
  const all = new Map<string, Standing>(nodes.map((node) => [node.name, { node, ...empty }]))
  const placed = new Set(pods.flatMap(({ replaces, node }) => (replaces && node ? replaces : [])))
  for (const pod of pods)
    for (const name of [pod.node, pod.state === "active" && !placed.has(pod.name) ? pod.departure?.to : undefined]) {
      const standing = name === undefined || pod.hasEnded ? undefined : all.get(name)
      if (standing) all.set(standing.node.name, withPod(standing, pod))
    }
  return all
}

export const hasRoom = ({ node, requested }: Standing, { cores, bytes }: Size): boolean =>
  requested.cores + cores <= node.cores && requested.bytes + bytes <= node.bytes

export const scores = { unusable: 0, surplus: 1, full: 2, unknown: 50 } as const

/** The share that is free of whatever is scarcest, in steps of five so that few changes are written. A busy core counts half again. */
export const scoreOf = ({ node, requested, busy }: Standing): number => {
  if (node.state !== "Ready") return node.state === "Surplus" ? scores.surplus : scores.unusable
  const taken = Math.max((requested.cores + busy.least / 2) / node.cores, requested.bytes / node.bytes)
  return Math.max(Math.round((1 - taken) * 20) * 5, scores.full)
}

export interface Site {
  readonly name: string
  readonly zone: string
  readonly score: number
}

/** What a tenant's next pod asks of its node. */
export interface Wish {
  /** The tenant's other pods, which it had better be away from. */
  readonly beside: ReadonlyArray<PodView>
  readonly only?: string | undefined
  readonly notNode?: string | undefined
  readonly notZones: ReadonlyArray<string>
}

/** The zone rule: a replacement never leaves its tenant in fewer zones than it is in. */
export const wishOf = (family: ReadonlyArray<PodView>, leaving?: PodView): Wish => {
  const beside = family.filter((pod) => isStaying(pod) && pod.name !== leaving?.name)
  const zones = [...new Set(beside.flatMap(({ zone }) => zone || []))]
  const { reason, to } = leaving?.departure ?? {}
  const needsOwnZone = leaving && (reason === "Zone" || !zones.includes(leaving.zone ?? ""))
  return {
    beside,
    only: to,
    notNode: reason === "Upgrade" ? undefined : leaving?.node,
    notZones: needsOwnZone ? zones : [],
  }
}

/** The sites that will do, the best first. */
export const rank = <S extends Site>(
  sites: ReadonlyArray<S>,
  { beside, only, notNode, notZones }: Wish,
): ReadonlyArray<S> => {
  const worthOf = ({ name, zone, score }: Site) =>
    score -
    (score === scores.surplus ? 400 : 0) -
    (beside.some((pod) => pod.node === name) ? 200 : 0) -
    (beside.some((pod) => pod.zone === zone) ? 100 : 0)
  return sites
    .filter(
      ({ name, zone, score }) =>
        score > scores.unusable && name === (only ?? name) && name !== notNode && !notZones.includes(zone),
    )
    .sort((a, b) => worthOf(b) - worthOf(a))
}
