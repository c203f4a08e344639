import { Cron } from "croner"
import type { Backup } from "../../api/Backup.js"
import { type BackupPolicyStatus, scheduledAnnotations } from "../../api/BackupPolicy.js"
import { isUnfinished } from "../../api/JobStatus.js"
import { digest } from "../../kube/Json.js"
import type { Owner } from "../../ports/Owner.js"
import { inOrder, isGood, isScheduled, snapshotOf } from "./Backups.js"

// Which Backup is due.

/** The schedule's last time up to and including `now`, and its first after that. */
export const slotsAround = (schedule: string, now: number): { readonly last: number; readonly next: number } => {
  const cron = new Cron(schedule, { utcOffset: 0 })
  // It looks back from before the time that it is given, in whole seconds.
  const [last] = cron.previousRuns(1, new Date(now - (now % 1000) + 1000))
  return { last: last?.getTime() ?? 0, next: cron.nextRun(new Date(now))?.getTime() ?? Number.POSITIVE_INFINITY }
}

/** Such as `20300131-020000`. */
export const stampOf = (millis: number): string =>
  new Date(millis).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-")

/** Keeps apart two Clusters whose names have a long start in common, or are the same. */
const suffixOf = ({ id }: Situation["owner"]): string => `-${digest(id).slice(0, 6)}`

/** At most 63 characters. */
const nameOf = (owner: Situation["owner"], occasion: string): string =>
  `${owner.name.slice(0, 55 - occasion.length).replace(/[-.]+$/, "")}-${occasion}${suffixOf(owner)}`

const dueTimeOf = ({ metadata }: Backup): number =>
  Date.parse(metadata.annotations?.[scheduledAnnotations.time] ?? "") || Date.parse(metadata.creationTimestamp)

export interface Due {
  /** The same for the same occasion, so that no crash or stale view makes two Backups for one. */
  readonly name: string
  readonly time: number
}

export interface Agenda {
  readonly due: Due | undefined
  /** A scheduled Backup that has not ended. No other is made meanwhile. */
  readonly unfinished: Backup | undefined
  readonly last: Backup | undefined
  readonly lastGood: Backup | undefined
  readonly servedUntil: number
  readonly next: number
  /** From when it is a fault that `unfinished` holds up the next. A log's first Backup may well run into that. */
  readonly overdueAt: number
  /** The Backup that gives the log its first snapshot, or that was meant to. */
  readonly firstBackup: string | undefined
}

interface Situation {
  readonly owner: Pick<Owner, "name" | "id">
  readonly schedule: string
  readonly status: BackupPolicyStatus | undefined
  readonly backups: ReadonlyArray<Backup>
  readonly now: number
}

const graceMillis = 10 * 60_000

const firstOf = ({ owner, status, backups, now }: Situation) => {
  const log = status?.log
  if (log?.firstBackup || log?.state !== "Running" || !log.startTs) return { taken: log?.firstBackup }
  const start = BigInt(log.startTs)
  const name = nameOf(owner, `log-${log.prefix.split("/").at(-1)}`)
  const taken = inOrder(backups).find(
    (backup) => backup.metadata.name === name || (isGood(backup) && snapshotOf(backup) >= start),
  )
  return taken ? { taken: taken.metadata.name } : { due: { name, time: now } }
}

/** However many times have been missed, only the last is due. A new schedule begins with its next time. */
export const agendaOf = (situation: Situation): Agenda => {
  const { owner, schedule, status, backups, now } = situation
  const isOwn = (backup: Backup) => isScheduled(backup) && backup.metadata.name.endsWith(suffixOf(owner))
  const scheduled = backups.filter(isOwn).toSorted((a, b) => dueTimeOf(a) - dueTimeOf(b))
  const last = scheduled.at(-1)
  const marks = [Date.parse(status?.lastScheduleTime ?? ""), last && dueTimeOf(last)].flatMap((mark) => mark || [])
  const servedUntil = marks.length > 0 ? Math.max(...marks) : now
  const slots = slotsAround(schedule, now)
  const first = firstOf(situation)
  const slot = { name: nameOf(owner, stampOf(slots.last).slice(0, -2)), time: slots.last }
  return {
    due: slots.last > servedUntil ? slot : first.due,
    unfinished: scheduled.find(isUnfinished),
    last,
    lastGood: inOrder(backups.filter(isGood)).at(-1),
    servedUntil,
    next: slots.next,
    overdueAt: slotsAround(schedule, servedUntil).next + graceMillis,
    firstBackup: first.taken,
  }
}
