import type { Backup } from "../../api/Backup.js"
import { millisOf } from "../../api/Duration.js"
import { isMigrated } from "../../api/JobStatus.js"
import type { Restore } from "../../api/Restore.js"
import * as Rules from "../../api/rules/index.js"
import * as Tso from "../../api/Tso.js"
import { inOrder, isGood, isScheduled, snapshotOf } from "./Backups.js"

// Whether a Backup's time is up, and what keeps it all the same.

const never = Number.POSITIVE_INFINITY

/** In epoch milliseconds. A retention that admission would have refused deletes nothing. */
export const expiryOf = (backup: Backup): number => {
  const { metadata, spec, status } = backup
  const ended = isMigrated(backup) ? metadata.creationTimestamp : status.completedAt
  if (!spec.retention || !ended || Rules.backup.check(backup).length > 0) return never
  return Date.parse(ended) + millisOf(spec.retention)
}

interface Surroundings {
  /** Those of the same Cluster, this one among them. */
  readonly backups: ReadonlyArray<Backup>
  /** Those that have not ended. */
  readonly restores: ReadonlyArray<Restore>
  /** The Cluster's `spec.backup.retention`, while it has one. */
  readonly retention: number | undefined
  readonly now: number
}

interface Reprieve {
  readonly why: string
  /** When it lapses, if nothing else changes. */
  readonly until: number
}

/** One that is about to take the place of another stays too, or the two could be deleted at the same moment. */
const marginMillis = 5 * 60_000

/** The earliest moment that is promised is reached from the newest snapshot before it, which is older than that. */
const windowsNeed = (backup: Backup, { backups, retention, now }: Surroundings): Reprieve | undefined => {
  const { log } = backup.status
  const span = retention ?? (isScheduled(backup) ? millisOf(backup.spec.retention ?? "") : undefined)
  if (!log || !span) return undefined
  const onLog = inOrder(backups.filter((other) => isGood(other) && other.status.log?.prefix === log.prefix))
  const place = onLog.findIndex(({ metadata }) => metadata.uid === backup.metadata.uid)
  const agesAt = (ts: bigint | string) => Tso.millisOf(ts) + span
  if (place > 0 && agesAt(snapshotOf(backup)) > now + marginMillis) return undefined
  const successor = onLog[place + 1]
  const end = successor ? snapshotOf(successor) : log.endTs
  const until = end === undefined ? never : agesAt(end)
  return now < until ? { why: "the earliest moments that can be restored start from it", until } : undefined
}

export const reprieveOf = (backup: Backup, around: Surroundings): Reprieve | undefined => {
  const { name, uid } = backup.metadata
  const restore = around.restores.find(({ spec }) => spec.backupName === name)
  if (restore) return { why: `Restore ${restore.metadata.name} needs it`, until: never }
  if (!isGood(backup)) return undefined
  const isNewest = inOrder(around.backups.filter(isGood)).at(-1)?.metadata.uid === uid
  return isNewest ? { why: "it is its Cluster's newest good one", until: never } : windowsNeed(backup, around)
}
