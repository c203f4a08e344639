import { Effect } from "effect"
import { Backup } from "../../api/Backup.js"
import { scheduledLabel } from "../../api/BackupPolicy.js"
import { Cluster } from "../../api/Cluster.js"
import { millisOf } from "../../api/Duration.js"
import { isMigrated, isUnfinished } from "../../api/JobStatus.js"
import { annotations } from "../../api/Names.js"
import { Restore } from "../../api/Restore.js"
import * as Rules from "../../api/rules/index.js"
import * as Tso from "../../api/Tso.js"
import type { KubeError } from "../../kube/Errors.js"
import type { Reads } from "../../kube/Kube.js"
import type { Installation } from "../../ports/Installation.js"
import * as Owner from "../../ports/Owner.js"
import { Waiting } from "../../runtime/Outcome.js"
import { isRestored } from "../Conventions.js"

// A Cluster's Backups, and what uses them.

export const isScheduled = ({ metadata }: Backup): boolean => metadata.labels?.[scheduledLabel] === "true"

export const isDeleting = ({ metadata }: Backup): boolean => metadata.deletionTimestamp !== undefined

/** Whether it can be restored, and is here to stay. */
export const isGood = (backup: Backup): boolean => backup.status.result === "Succeeded" && !isDeleting(backup)

/** The moment that it holds. Of a migrated Backup, all that is known may be when it came. */
export const snapshotOf = ({ metadata, status }: Backup): bigint =>
  status.snapshotTs ? BigInt(status.snapshotTs) : Tso.at(Date.parse(metadata.creationTimestamp))

/** The oldest first. No two are level, so of any Backups exactly one is the newest. */
export const inOrder = (backups: ReadonlyArray<Backup>): ReadonlyArray<Backup> =>
  backups.toSorted((a, b) => Number(snapshotOf(a) - snapshotOf(b)) || (a.metadata.name < b.metadata.name ? -1 : 1))

/** In milliseconds. One that admission would have refused is endless, so that it deletes nothing. */
export const retentionOf = ({ spec }: Cluster): number | undefined => {
  if (!spec.backup) return undefined
  return Rules.features.checkRetention({ spec }).length > 0 ? Number.POSITIVE_INFINITY : millisOf(spec.backup.retention)
}

/** A Cluster by its name, and by what tells it from an earlier or later one of that name. */
interface Source {
  readonly namespace: string | undefined
  readonly name: string
  readonly id: string | undefined
}

/** A migrated Backup belongs to no Cluster here, whatever the status that it came with says. */
export const sourceOf = (backup: Backup): Source => ({
  namespace: backup.metadata.namespace,
  name: backup.spec.clusterName,
  id: isMigrated(backup) ? undefined : backup.status.clusterInstance,
})

export const clusterOf = (reads: Reads, source: Source): Effect.Effect<Cluster | undefined, KubeError, Installation> =>
  Effect.gen(function* () {
    const cluster = yield* reads.get(Cluster, { namespace: source.namespace, name: source.name })
    return cluster && (yield* Owner.of(Cluster, cluster)).id === source.id ? cluster : undefined
  })

/** With those that ended before they had a turn, or have yet to get one. Migrated ones are a family of their own. */
export const backupsOf = (reads: Reads, source: Source): Effect.Effect<ReadonlyArray<Backup>, KubeError> =>
  Effect.map(reads.list(Backup, { namespace: source.namespace, where: { "spec.clusterName": source.name } }), (all) =>
    all.filter((backup) =>
      isMigrated(backup) ? source.id === undefined : (backup.status.clusterInstance ?? source.id) === source.id,
    ),
  )

/** A Backup that was restored into this control plane says nothing of itself until it has been given its record. */
export const awaitRecalled = (backups: ReadonlyArray<Backup>): Effect.Effect<void, Waiting> => {
  const blank = backups.find(
    (backup) => isRestored(backup) && !backup.status.result && backup.metadata.annotations?.[annotations.record],
  )
  const message = `Waiting for Backup ${blank?.metadata.name} to get its status back`
  return blank ? new Waiting({ reason: "BackupNotReady", message, recheck: "10 seconds" }) : Effect.void
}

/** The Restores that name one of these Backups, and have not ended. */
export const restoresOf = (
  reads: Reads,
  backups: ReadonlyArray<Backup>,
): Effect.Effect<ReadonlyArray<Restore>, KubeError> => {
  const [first] = backups
  if (!first) return Effect.succeed([])
  const names = new Set(backups.map(({ metadata }) => metadata.name))
  return Effect.map(reads.list(Restore, { namespace: first.metadata.namespace }), (all) =>
    all.filter((restore) => isUnfinished(restore) && names.has(restore.spec.backupName)),
  )
}
