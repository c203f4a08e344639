import { Stalled, Waiting } from "../../runtime/Outcome.js"

// Which operations may overlap on a Cluster.

/** What ends. No two of these overlap, and of two that were asked for in the same second this is the order. */
const endings = ["Restore", "Backup", "PhysicalImport", "LogicalImport", "Upgrade", "Pause"] as const
export type Ending = (typeof endings)[number]

/** What never ends, and so is waited for by nothing. It runs beside all but these. */
const ruledOutBy = {
  LogBackup: ["Restore", "PhysicalImport", "Pause"],
  Changefeed: ["Restore", "PhysicalImport", "Pause"],
  PausedChangefeed: ["Restore", "PhysicalImport"],
  /** One that writes to the Cluster. */
  IncomingChangefeed: ["Restore", "PhysicalImport", "Pause"],
} as const satisfies Record<string, ReadonlyArray<Ending>>
export type Endless = keyof typeof ruledOutBy

export interface Operation {
  readonly type: Ending
  /** Such as `Backup nightly`. */
  readonly title: string
  /** When it was asked for. */
  readonly since: string
  /** One that is `Aside` needs somebody's help first, and keeps nobody waiting. */
  readonly state: "Running" | "InLine" | "Aside"
}

export interface Stream {
  readonly type: Endless
  readonly title: string
  /** How to end it. */
  readonly remedy: string
}

export const mayOverlap = (stream: Endless, operation: Ending): boolean =>
  !ruledOutBy[stream].some((type) => type === operation)

type Ticket = Pick<Operation, "type" | "title" | "since">

const byAge = (a: Ticket, b: Ticket): number =>
  Date.parse(a.since) - Date.parse(b.since) ||
  endings.indexOf(a.type) - endings.indexOf(b.type) ||
  (a.title < b.title ? -1 : Number(a.title > b.title))

/** What has to end before `own` may start, in the order in which it will. */
const aheadOf = (own: Ticket, operations: ReadonlyArray<Operation>): ReadonlyArray<Operation> => {
  const others = operations.filter(({ title }) => title !== own.title).toSorted(byAge)
  return [
    ...others.filter(({ state }) => state === "Running"),
    ...others.filter((other) => other.state === "InLine" && byAge(other, own) < 0),
  ]
}

export const titlesOf = (all: ReadonlyArray<{ readonly title: string }>): string =>
  all
    .slice(0, 3)
    .map(({ title }) => title)
    .join(", ") + (all.length > 3 ? ` and ${all.length - 3} more` : "")

export const awaiting = (ahead: ReadonlyArray<{ readonly title: string }>): Waiting =>
  new Waiting({ reason: "AwaitingTurn", message: `Waiting for ${titlesOf(ahead)} to end` })

const nouns: Readonly<Partial<Record<Ending, string>>> = { Restore: "A restore", PhysicalImport: "A physical import" }

/** Why `own` cannot start now, if it can't. */
export const obstacleTo = (
  own: Ticket,
  { operations, streams }: { readonly operations: ReadonlyArray<Operation>; readonly streams: ReadonlyArray<Stream> },
): Waiting | Stalled | undefined => {
  const clashes = streams.filter(({ type }) => !mayOverlap(type, own.type))
  if (clashes.length > 0) {
    const remedies = [...new Set(clashes.map(({ remedy }) => remedy))].slice(0, 3).join(", and ")
    const message = `${nouns[own.type] ?? "A pause"} cannot run beside ${titlesOf(clashes)}; ${remedies}`
    return new Stalled({ reason: "RuledOut", message })
  }
  const ahead = aheadOf(own, operations)
  return ahead.length > 0 ? awaiting(ahead) : undefined
}
