import type { Keyspace } from "../api/Keyspace.js"

// Which sleeping tenants are woken for their background work. Nothing here has an effect.

interface Rules {
  readonly everyMillis: number
  readonly durationMillis: number
  readonly concurrency: number
}

/** Its times are in milliseconds. */
export interface Entry {
  readonly name: string
  readonly doneAt: number
  readonly startedAt: number
  /** While it holds one of the places. */
  readonly until: number | undefined
  /** From when each of its registered tasks is due. */
  readonly tasks: ReadonlyArray<number>
  /** Since when it has had a pod that serves. */
  readonly awakeSince: number | undefined
}

const timeOf = (text: string | undefined) => (text ? Date.parse(text) : undefined)

export const entryOf = ({ metadata, status: { work = {} } }: Keyspace, awakeSince: number | undefined): Entry => ({
  name: metadata.name,
  doneAt: Date.parse(work.doneAt ?? metadata.creationTimestamp),
  startedAt: timeOf(work.startedAt) ?? 0,
  until: timeOf(work.until),
  tasks: Object.values(work.tasks ?? {}).map(Date.parse),
  awakeSince,
})

/** A task that outlasts a run, as one for a table with a TTL always does, is due again after this long. */
const repeatMillis = 3_600_000

export const dueOf = ({ doneAt, tasks }: Entry, { everyMillis }: Rules): number =>
  tasks.reduce((first, due) => Math.min(first, due > doneAt ? due : doneAt + repeatMillis), doneAt + everyMillis)

interface Turn {
  /** They have been awake for long enough, for this or for their clients. */
  readonly done: ReadonlyArray<Entry>
  /** No pod came up in time. They stay due, behind the others. */
  readonly missed: ReadonlyArray<Entry>
  readonly started: ReadonlyArray<Entry>
  /** Those that are due and must wait. */
  readonly waiting: ReadonlyArray<Entry>
}

/** Whoever has waited longest goes first, and a tenant has one place in the queue however many tasks it has. */
export const next = (entries: ReadonlyArray<Entry>, now: number, rules: Rules): Turn => {
  const { durationMillis, concurrency } = rules
  const open = entries.filter((entry) => entry.until !== undefined || dueOf(entry, rules) <= now)
  const isDone = ({ awakeSince }: Entry) => awakeSince !== undefined && now >= awakeSince + durationMillis
  const isMissed = (entry: Entry) => !isDone(entry) && entry.until !== undefined && now >= entry.until
  const running = open.filter((entry) => entry.until !== undefined && !isDone(entry) && !isMissed(entry))
  const placeOf = (entry: Entry) => Math.max(dueOf(entry, rules), entry.startedAt)
  const queue = open
    .filter((entry) => entry.until === undefined && !isDone(entry))
    .sort((a, b) => placeOf(a) - placeOf(b))
  const free = Math.max(concurrency - running.length, 0)
  return {
    done: open.filter(isDone),
    missed: open.filter(isMissed),
    started: queue.slice(0, free),
    waiting: queue.slice(free),
  }
}
