import { conditionOf } from "@infra/core"
import type { Keyspace } from "../api/Keyspace.js"
import type { NodeScore } from "../api/NodeScore.js"
import type { TiDBPool } from "../api/TiDBPool.js"

// What somebody must hear of. It follows from what is stored, so a new leader finds the same.

/** One is the same as another if its name and pool are. */
export interface Alert {
  readonly name: string
  readonly pool: string
  readonly summary: string
}

const some = (names: ReadonlyArray<string>) =>
  names.slice(0, 5).join(", ") + (names.length > 5 ? ` and ${names.length - 5} more` : "")

export const alertsOf = (
  { metadata: { name: pool }, status }: TiDBPool,
  nodes: ReadonlyArray<NodeScore>,
  keyspaces: ReadonlyArray<Keyspace>,
): ReadonlyArray<Alert> => {
  const dead = nodes.filter((node) => node.status.state === "Dead").map(({ spec }) => spec.node)
  const lost = keyspaces.filter((one) => conditionOf(one.status, "Stalled")).map(({ metadata }) => metadata.name)
  const unarchived = keyspaces.filter(({ status }) => status.archiveFailure).map(({ metadata }) => metadata.name)
  const stalled = conditionOf(status, "Stalled")
  const summaries = {
    PoolStalled: stalled?.message,
    UpgradeHalted: status.haltedRevision && `Pods of the revision ${status.haltedRevision} have failed`,
    RecoveryStopped: status.recoveryStopped && "Too many nodes look dead at once, so no pod is moved or removed",
    MovesStuck: status.stuckMoves && `${status.stuckMoves} pods must be replaced, and no replacement comes up`,
    ArchiveFailed: unarchived.length > 0 && `These keyspaces stay until they are archived: ${some(unarchived)}`,
    NodeDead: dead.length > 0 && `Dead nodes: ${some(dead)}`,
    KeyspaceStalled: lost.length > 0 && `PD has lost, or holds another's data in: ${some(lost)}`,
  }
  return Object.entries(summaries).flatMap(([name, summary]) => (summary ? [{ name, pool, summary }] : []))
}
