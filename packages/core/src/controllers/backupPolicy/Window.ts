import { Effect } from "effect"
import type { Backup } from "../../api/Backup.js"
import type { ClusterLog } from "../../api/BackupPolicy.js"
import type { Cluster } from "../../api/Cluster.js"
import { Kube } from "../../kube/Kube.js"
import { conditionOf } from "../../runtime/Status.js"
import { placeOf, reach, type Task } from "../jobs/Target.js"
import { backupsOf, clusterOf, snapshotOf, sourceOf } from "./Backups.js"
import { goesOnFrom, knownEndOf } from "./Coverage.js"
import { awaitingCluster, trustedLinkOf } from "./Links.js"
import * as LogTask from "./LogTask.js"

/** The TSOs that can be reached from one Backup, both ends included. */
interface Window {
  /** The log's folder, in the Backup's bucket. */
  readonly prefix: string
  readonly from: bigint
  /** While the log is growing, this may not have got to `from` yet. */
  readonly until: bigint
  readonly growing: boolean
}

/** The record trails the task. It has to do if the data plane is lost, which is when a Restore is needed most. */
const freshest = (cluster: Cluster, log: ClusterLog): Task<ClusterLog> =>
  Effect.gen(function* () {
    const target = yield* reach(yield* placeOf(cluster))
    const task = yield* LogTask.find(target, target.plane.live)
    if (task?.folder.prefix !== log.prefix) return { ...log, state: "Stopping" as const }
    return LogTask.logOf({ ...task, isStopping: task.isStopping || task.failure !== undefined }, log)
  }).pipe(
    Effect.timeout("20 seconds"),
    Effect.orElseSucceed(() => log),
  )

/**
 * Undefined if no log goes on from this Backup. A Restore exists before it asks, and truncation looks for Restores
 * after it has said what it gives up, so what this promises is there until the Restore has ended.
 */
export const windowOf = (given: Backup): Task<Window | undefined> =>
  Effect.gen(function* () {
    if (given.status.result !== "Succeeded" || !given.status.snapshotTs) return undefined
    const [{ live }, from] = [yield* Kube, snapshotOf(given)]
    const cluster = yield* clusterOf(live, sourceOf(given))
    const backups = yield* backupsOf(live, sourceOf(given))
    const link = trustedLinkOf(backups.find(({ metadata }) => metadata.uid === given.metadata.uid) ?? given)
    const closed = (prefix: string, until: string | undefined) =>
      until !== undefined && BigInt(until) >= from ? { prefix, from, until: BigInt(until), growing: false } : undefined

    if (link && (link.endTs || !cluster)) return closed(link.prefix, link.endTs ?? knownEndOf(link.prefix, backups))
    if (!cluster) return undefined
    const known = cluster.status.backup?.log
    const isUnreported = cluster.spec.backup?.pointInTime && !known && !conditionOf(cluster.status, "LogBackup")
    if (link ? link.prefix !== known?.prefix : isUnreported) return yield* awaitingCluster(cluster)
    const log = known && (yield* freshest(cluster, known))
    if (!log?.startTs || !goesOnFrom(log, from)) return undefined
    if (log.state === "Stopping") return closed(log.prefix, log.checkpointTs)
    return { prefix: log.prefix, from, until: BigInt(log.checkpointTs ?? log.startTs), growing: true }
  })
