import { Kind, Kube } from "@infra/core"
import { maybe, Pods, Quantity } from "@infra/core/internal"
import { Clock, Effect, Schema } from "effect"
import { labels } from "../api/Common.js"
import { NodeScore, type NodeState } from "../api/NodeScore.js"
import { workerKey, workersOf } from "../pools/Blueprint.js"
import type { Home, Task } from "../pools/Home.js"
import { type Site, scores } from "./Score.js"
import type { NodeView } from "./View.js"

const Taint = Schema.Struct({
  key: Schema.String,
  value: maybe(Schema.String),
  effect: Schema.String,
  timeAdded: maybe(Schema.String),
})

export const Node = Kind.make({
  apiVersion: "v1",
  kind: "Node",
  scope: "Cluster",
  schema: Schema.Struct({
    spec: maybe(Schema.Struct({ unschedulable: maybe(Schema.Boolean), taints: maybe(Schema.Array(Taint)) })),
    status: maybe(
      Schema.Struct({
        allocatable: maybe(Schema.Struct({ cpu: maybe(Quantity.Quantity), memory: maybe(Quantity.Quantity) })),
        conditions: Pods.Status.fields.conditions,
      }),
    ),
  }),
})
export type Node = Kind.Type<typeof Node>

export const zoneLabel = "topology.kubernetes.io/zone"

export const zoneOf = (node: Node | undefined): string | undefined => node?.metadata.labels?.[zoneLabel]

const stateOf = ({ metadata, spec, status }: Node, deadBefore: number): NodeState => {
  const ready = status?.conditions?.find(({ type }) => type === "Ready")
  const since = Date.parse(ready?.lastTransitionTime ?? "") || 0
  // A kubelet registers its node as not ready.
  const hasNeverBeenUp =
    !ready || (ready.status === "False" && Math.abs(since - Date.parse(metadata.creationTimestamp)) < 10_000)
  if (hasNeverBeenUp || !status?.allocatable) return "Starting"
  if (ready.status !== "True") return since <= deadBefore ? "Dead" : "Silent"
  const taints = spec?.taints?.filter(({ key, effect }) => key !== workerKey && effect !== "PreferNoSchedule") ?? []
  if (
    spec?.unschedulable ||
    metadata.deletionTimestamp ||
    taints.some(({ key }) => key === "ToBeDeletedByClusterAutoscaler")
  )
    return "Leaving"
  return taints.length > 0 ? "Starting" : "Ready"
}

export const listNodes = ({ pool, owner, target }: Home): Task<ReadonlyArray<Node>> =>
  target.plane.list(Node, pool.spec.workers ? { labels: { [workerKey]: owner.id } } : {})

/** The pool's own, or on an existing cluster all. Those of an earlier machine type leave once there is one of the new. */
export const nodesOf = (home: Home, settleMillis: number): Task<ReadonlyArray<NodeView>> =>
  Effect.zipWith(listNodes(home), Clock.currentTimeMillis, (all, now) => {
    const wanted = workersOf(home)[0]?.machineType
    const views = all.map((node) => ({
      name: node.metadata.name,
      zone: zoneOf(node) ?? "",
      state: stateOf(node, now - settleMillis),
      cores: Quantity.amount(node.status?.allocatable?.cpu ?? 0),
      bytes: Quantity.amount(node.status?.allocatable?.memory ?? 0),
      isCurrent: node.metadata.labels?.["node.kubernetes.io/instance-type"] === wanted,
    }))
    const hasSuccessor = views.some(({ isCurrent, state }) => isCurrent && state === "Ready")
    return views.map(({ isCurrent, ...view }) =>
      hasSuccessor && !isCurrent && view.state === "Ready" ? { ...view, state: "Leaving" } : view,
    )
  })

export const storedScores = ({ pool }: Home): Task<ReadonlyArray<NodeScore>> =>
  Effect.flatMap(Kube, (kube) => kube.list(NodeScore, { labels: { [labels.pool]: pool.metadata.name } }))

/** A score may be old, so whether a node takes pods at all is not left to it. */
export const sitesOf = (home: Home): Task<ReadonlyArray<Site>> =>
  Effect.zipWith(nodesOf(home, 0), storedScores(home), (nodes, stored) => {
    const known = new Map(stored.map(({ spec, status }) => [spec.node, status.score]))
    return nodes.map(({ name, zone, state }) => ({
      name,
      zone,
      score: state === "Ready" ? known.get(name) || scores.unknown : scores.unusable,
    }))
  })
