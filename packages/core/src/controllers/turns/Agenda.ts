import { Effect } from "effect"
import { Backup } from "../../api/Backup.js"
import type { Cluster } from "../../api/Cluster.js"
import { Import } from "../../api/Import.js"
import { isUnfinished, type Job } from "../../api/JobStatus.js"
import { annotations } from "../../api/Names.js"
import { Restore } from "../../api/Restore.js"
import { streamsOf, TiCDC } from "../../api/TiCDC.js"
import type { KubeError } from "../../kube/Errors.js"
import type { Reads } from "../../kube/Kube.js"
import type { Ref } from "../../kube/Meta.js"
import * as Rbac from "../../runtime/Rbac.js"
import { conditionOf } from "../../runtime/Status.js"
import { isAnnotated } from "../Conventions.js"
import type { Ending, Operation, Stream } from "./Table.js"

// All that is going on, or has been asked for, on one Cluster, as the objects tell it.

export const permissions: ReadonlyArray<Rbac.Permission> = [Backup, Restore, Import, TiCDC].map(Rbac.read)

type JobKind = "Backup" | "Restore" | "Import"

export const kindOf = (type: Ending): JobKind => (type === "Backup" || type === "Restore" ? type : "Import")

export const findJob = (reads: Reads, kind: JobKind, ref: Ref): Effect.Effect<Job | undefined, KubeError> => {
  if (kind === "Backup") return reads.get(Backup, ref)
  return kind === "Restore" ? reads.get(Restore, ref) : reads.get(Import, ref)
}

export const typeOfImport = ({ spec }: Import): Ending =>
  spec.mode === "Physical" ? "PhysicalImport" : "LogicalImport"

const needsHelp = (object: Job | Cluster): boolean =>
  isAnnotated(object, annotations.suspend) || conditionOf(object.status, "Stalled") !== undefined

export const operationOf = (type: Ending, job: Job): Operation => {
  const { name, creationTimestamp: since } = job.metadata
  const state = job.status.startedAt ? "Running" : needsHelp(job) ? "Aside" : "InLine"
  return { type, title: `${kindOf(type)} ${name}`, since, state }
}

/** Whether a Backup that is still to be taken could be long in coming, or may itself stand behind a Restore. */
const isUncertain = (reads: Reads, backup: Backup) =>
  Effect.gen(function* () {
    if (backup.status.startedAt) return false
    const { reason = "" } = conditionOf(backup.status, "Ready") ?? {}
    if (needsHelp(backup) || ["ClusterPaused", "ClusterNotFound"].includes(reason)) return true
    const { namespace, creationTimestamp } = backup.metadata
    const rivals = yield* reads.list(Restore, { namespace, where: { "spec.clusterName": backup.spec.clusterName } })
    return rivals.some((rival) => isUnfinished(rival) && rival.metadata.creationTimestamp <= creationTimestamp)
  })

/** A Restore keeps its place while its Backup is taken, so that nothing else fills the Cluster first. */
const restoreOf = (reads: Reads, restore: Restore) =>
  Effect.gen(function* () {
    const operation = operationOf("Restore", restore)
    if (operation.state !== "InLine") return operation
    const where = { "metadata.name": restore.spec.backupName }
    const [backup] = yield* reads.list(Backup, { namespace: restore.metadata.namespace, where })
    const givesWay = !backup || (isUnfinished(backup) && (yield* isUncertain(reads, backup)))
    return givesWay ? { ...operation, state: "Aside" as const } : operation
  })

export const jobsOn = (reads: Reads, { metadata }: Cluster): Effect.Effect<ReadonlyArray<Operation>, KubeError> =>
  Effect.gen(function* () {
    const query = { namespace: metadata.namespace, where: { "spec.clusterName": metadata.name } }
    const backups = (yield* reads.list(Backup, query)).filter(isUnfinished)
    const restores = (yield* reads.list(Restore, query)).filter(isUnfinished)
    const imports = (yield* reads.list(Import, query)).filter(isUnfinished)
    return [
      ...backups.map((backup) => operationOf("Backup", backup)),
      ...(yield* Effect.forEach(restores, (restore) => restoreOf(reads, restore))),
      ...imports.map((job) => operationOf(typeOfImport(job), job)),
    ]
  })

export const titleOf = (step: "Upgrade" | "Pause", { metadata }: Cluster): string =>
  `the ${step.toLowerCase()} of Cluster ${metadata.name}`

/** The Cluster's own upgrade or pause. One that is being deleted makes no more changes. */
export const changesOf = (cluster: Cluster): ReadonlyArray<Operation> => {
  const { step, queued } = cluster.status
  const { creationTimestamp, deletionTimestamp } = cluster.metadata
  if (deletionTimestamp) return []
  if (step === "Upgrade" || step === "Pause")
    return [{ type: step, title: titleOf(step, cluster), since: creationTimestamp, state: "Running" }]
  if (!queued || needsHelp(cluster)) return []
  return [{ type: queued.step, title: titleOf(queued.step, cluster), since: queued.since, state: "InLine" }]
}

const changefeedsOn = (name: string, ticdc: TiCDC): ReadonlyArray<Stream> =>
  streamsOf(ticdc).flatMap(({ name: feed, sinkCluster, paused }): ReadonlyArray<Stream> => {
    const title = `the changefeed ${feed} of TiCDC ${ticdc.metadata.name}`
    if (ticdc.spec.clusterName === name) {
      const remedy = "remove the changefeed (for a pause, pausing it will do)"
      return [{ type: paused ? "PausedChangefeed" : "Changefeed", title, remedy }]
    }
    const remedy = "pause or remove the changefeed that writes to this Cluster"
    return sinkCluster === name && !paused ? [{ type: "IncomingChangefeed", title, remedy }] : []
  })

const logBackup: Stream = {
  type: "LogBackup",
  title: "log backup",
  remedy: "turn off the Cluster's spec.backup.pointInTime",
}

export const streamsOn = (
  reads: Reads,
  { metadata, status }: Cluster,
): Effect.Effect<ReadonlyArray<Stream>, KubeError> =>
  Effect.map(reads.list(TiCDC, { namespace: metadata.namespace }), (all) => [
    ...(status.backup?.log ? [logBackup] : []),
    ...all.flatMap((ticdc) => changefeedsOn(metadata.name, ticdc)),
  ])
