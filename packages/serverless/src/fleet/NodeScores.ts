import { Json, Kind, Kube } from "@infra/core"
import { untracked } from "@infra/core/internal"
import { Effect } from "effect"
import { labels } from "../api/Common.js"
import { NodeScore } from "../api/NodeScore.js"
import { TiDBPool } from "../api/TiDBPool.js"
import type { Home, Task } from "../pools/Home.js"
import { storedScores } from "./Nodes.js"
import { type Standing, scoreOf } from "./Score.js"

/** Nobody reconciles one, and yet `kubectl wait` and `status` must not take it for unfinished. */
const conventionsOf = ({ metadata: { generation: observedGeneration = 1, creationTimestamp } }: NodeScore) => ({
  observedGeneration,
  phase: "Normal",
  conditions: [
    {
      type: "Ready",
      status: "True",
      reason: "Ready",
      message: "Up to date",
      lastTransitionTime: creationTimestamp,
      observedGeneration,
    },
  ] as const,
})

/** Keeps a NodeScore for each of these, and for no other node. They go with their pool. */
export const publish = (home: Home, standings: ReadonlyMap<string, Standing>): Task =>
  Effect.gen(function* () {
    const [kube, pool, stored] = [yield* Kube, home.pool.metadata.name, yield* untracked(storedScores(home))]
    for (const one of stored) if (!standings.has(one.spec.node)) yield* kube.delete(NodeScore, one)
    for (const standing of standings.values()) {
      const { name: node, zone, state } = standing.node
      const metadata = {
        name: `${pool}.${node}`,
        labels: { [labels.pool]: pool },
        ownerReferences: [Kind.controllerReference(TiDBPool, home.pool)],
      }
      const found =
        stored.find(({ spec }) => spec.node === node) ??
        (yield* kube.create(NodeScore, { metadata, spec: { pool, node } }))
      const status = { score: scoreOf(standing), state, zone }
      if (!Json.contains(found.status, status))
        yield* kube.patchStatus(NodeScore, found, { ...status, ...conventionsOf(found) })
    }
  })
