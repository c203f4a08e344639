import { BigInt as BigInts } from "effect"
import type { Backup } from "../../api/Backup.js"
import type { BackupLog, BackupPolicyStatus, ClusterLog } from "../../api/BackupPolicy.js"
import type { Restore } from "../../api/Restore.js"
import * as Tso from "../../api/Tso.js"
import { timestamp } from "../../kube/Meta.js"
import { inOrder, isDeleting, isGood, snapshotOf } from "./Backups.js"

// What a log and the snapshots on it can restore, and how much of the log is needed for that.

export const later = (a: string | undefined, b: string | undefined): string | undefined =>
  a === undefined || (b !== undefined && BigInt(b) > BigInt(a)) ? b : a

/** Whether the log has all that came after this TSO, as far as it goes. */
export const goesOnFrom = ({ startTs, truncatedTs }: ClusterLog, ts: bigint): boolean =>
  startTs !== undefined && ts >= BigInt(later(startTs, truncatedTs) ?? startTs)

/** A time in whole seconds names the first TSO of that second, which must not lie before the snapshot. */
const secondAfter = (ts: bigint): number => (Math.floor(Tso.millisOf(ts - 1n) / 1000) + 1) * 1000

/** Whether the log leads from this Backup's snapshot to some later moment. */
const covers = (log: ClusterLog, backup: Backup): boolean =>
  backup.status.result === "Succeeded" &&
  backup.status.snapshotTs !== undefined &&
  goesOnFrom(log, snapshotOf(backup)) &&
  log.checkpointTs !== undefined &&
  secondAfter(snapshotOf(backup)) <= Tso.millisOf(log.checkpointTs)

/** The Backup's `status.log`, given that this log runs. */
export const linkOf = (log: ClusterLog, backup: Backup): BackupLog | undefined => {
  const { log: link } = backup.status
  if (link && (link.prefix !== log.prefix || link.endTs)) return link
  return covers(log, backup) ? { prefix: log.prefix } : undefined
}

/** For a log whose end was never recorded. No Backup was linked to it before it had got past that snapshot. */
export const knownEndOf = (prefix: string, backups: ReadonlyArray<Backup>): string | undefined =>
  inOrder(backups.filter(({ status }) => status.log?.prefix === prefix)).at(-1)?.status.snapshotTs

export const ended = (link: BackupLog, endTs: string | undefined): BackupLog => ({
  ...link,
  endTs,
  endTime: endTs && timestamp(Tso.millisOf(endTs)),
})

export const recoverableOf = (log: ClusterLog, backups: ReadonlyArray<Backup>): BackupPolicyStatus["recoverable"] => {
  const oldest = inOrder(backups).find((backup) => isGood(backup) && covers(log, backup))
  if (!oldest || !log.checkpointTs) return undefined
  const [from, until] = [secondAfter(snapshotOf(oldest)), Tso.millisOf(log.checkpointTs)]
  return { from: timestamp(from), until: timestamp(until), backupName: oldest.metadata.name }
}

/** The operator brings news about once a minute, but not to the second. */
const leastStepMillis = 50_000

/** A new checkpoint is worth a write if it is a real step, or is the first to get past a snapshot. */
export const isNews = (log: ClusterLog, checkpointTs: string | undefined, backups: ReadonlyArray<Backup>): boolean =>
  !log.checkpointTs ||
  Tso.millisOf(checkpointTs ?? 0n) - Tso.millisOf(log.checkpointTs) >= leastStepMillis ||
  backups.some((backup) => !covers(log, backup) && covers({ ...log, checkpointTs }, backup))

/** The Backups from which an unfinished Restore replays the log. */
export const replayedFrom = (backups: ReadonlyArray<Backup>, restores: ReadonlyArray<Restore>): ReadonlyArray<Backup> =>
  backups.filter(({ metadata }) => restores.some(({ spec }) => spec.pointInTime && spec.backupName === metadata.name))

/** `ts`, or the oldest of these snapshots if that is earlier. */
export const heldBack = (ts: bigint, holders: ReadonlyArray<Backup>): bigint =>
  holders.map(snapshotOf).reduce(BigInts.min, ts)

interface Trim {
  readonly truncatedTs: string | undefined
  /** When more can be given up, if nothing else changes. */
  readonly nextAt: number | undefined
}

/** A log is needed from the newest snapshot that is at least as old as the retention, and never again from before. */
export const trimOf = (
  log: ClusterLog,
  { backups, restores }: { readonly backups: ReadonlyArray<Backup>; readonly restores: ReadonlyArray<Restore> },
  { retention, now }: { readonly retention: number; readonly now: number },
): Trim => {
  const covered = inOrder(backups.filter((backup) => covers(log, backup)))
  const agesAt = (backup: Backup) => Tso.millisOf(snapshotOf(backup)) + retention
  const base = covered.filter(isGood).findLast((backup) => agesAt(backup) <= now)
  const next = covered.filter(isGood).find((backup) => agesAt(backup) > now)
  const wanted = base && heldBack(snapshotOf(base), replayedFrom(covered, restores))
  return { truncatedTs: later(log.truncatedTs, wanted?.toString()), nextAt: next && agesAt(next) }
}

export const isRetained = ({ spec, status }: Backup): boolean =>
  spec.deletionPolicy === "Retain" || status.log?.retained === true

/** Whether one of the Backups on a log that has ended needs its files. Each that stays asks again when it goes. */
export const isHeld = (backups: ReadonlyArray<Backup>, restores: ReadonlyArray<Restore>): boolean =>
  backups.some((backup) => !isDeleting(backup) || isRetained(backup)) || replayedFrom(backups, restores).length > 0
