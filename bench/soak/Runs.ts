/** Judges jobs by the programs that the data planes' kubelets have started. */

import { labels } from "@infra/core"
import { Array as Arrays, Schema } from "effect"
import type { JobKind } from "./World.js"

const Start = Schema.Struct({
  pod: Schema.String,
  labels: Schema.Record({ key: Schema.String, value: Schema.String }),
  command: Schema.String,
  args: Schema.Array(Schema.String),
})
type Start = typeof Start.Type

const End = Schema.Struct({ pod: Schema.String, exitCode: Schema.Int, signalled: Schema.Boolean })

/** A line of the sandbox's `containers.jsonl`. */
export const Entry = Schema.Union(Start, End)
export type Entry = typeof Entry.Type

export interface Job {
  readonly kind: JobKind
  readonly name: string
  /** The label that its pods carry. */
  readonly owner: string
  readonly result: "Succeeded" | "Failed" | undefined
  readonly failure: { readonly reason: string; readonly message: string } | undefined
  /** Whether its Cluster was being changed while it ran. */
  readonly wasDisturbed: boolean
  /** Whether an upgrade of Kubernetes was replacing its nodes. */
  readonly lostNodes: boolean
}

/** BR also runs for a log's subcommands, and to erase files. */
export const isRun = (entry: Entry): entry is Start =>
  "command" in entry &&
  (entry.command === "/tidb-lightning" ||
    (["backup", "restore"].includes(entry.args[0] ?? "") && !entry.args.some((arg) => arg.startsWith("--subcommand"))))

/** Lightning exits 0 on a signal. And it may fail for want of TiDB a moment before its own signal comes. */
const wasCutShort = ({ pod }: Start, entries: ReadonlyArray<Entry>) =>
  entries.some((entry) => "exitCode" in entry && entry.pod === pod && (entry.signalled || entry.exitCode !== 0))

/** A pod that went with its node may be followed by another, once it has ended. A Restore never is. */
const ranTwice = ({ kind, lostNodes }: Job, runs: ReadonlyArray<Start>, journal: ReadonlyArray<Entry>) =>
  Arrays.zip(runs, runs.slice(1)).some(
    ([earlier, later]) =>
      kind === "Restore" || !lostNodes || !wasCutShort(earlier, journal.slice(0, journal.indexOf(later))),
  )

const lostDatabase =
  /ECONNRESET|ECONNREFUSED|EPIPE|connection (refused|lost|is in closed state)|needs a TiDB pod|pd address not available|PD has no leader/i

const lostPod = /^(CannotResume|Unconfirmed):|^BrFailed:.*(context canceled|without a word|AlreadyFailed)/s

/**
 * No fault is a reason to fail. But the soak deletes what a job needs, its edits restart a Cluster's only TiDB,
 * and its upgrades take a job's node.
 */
const isExcused = (job: Job, { reason, message }: NonNullable<Job["failure"]>, ranToItsEnd: boolean) =>
  ["ClusterDeleted", "BackupDeleted"].includes(reason) ||
  ((job.wasDisturbed || job.lostNodes) && lostDatabase.test(message)) ||
  (job.lostNodes && !ranToItsEnd && lostPod.test(`${reason}: ${message}`))

export const problemsOf = (jobs: ReadonlyArray<Job>, journal: ReadonlyArray<Entry>): ReadonlyArray<string> => {
  const byOwner = Arrays.groupBy(journal.filter(isRun), (start) => start.labels[labels.owner] ?? "")
  const strangers = Object.entries(byOwner).filter(([owner]) => !jobs.some((job) => job.owner === owner))
  return [
    ...strangers.map(([, [{ pod }]]) => `the pod ${pod} ran for no job that was seen`),
    ...jobs.flatMap((job) => {
      const { kind, name, result, failure } = job
      const runs: ReadonlyArray<Start> = byOwner[job.owner] ?? []
      const last = runs.at(-1)
      if (ranTwice(job, runs, journal))
        return [`${kind} ${name} ran ${runs.length} times, in ${runs.map(({ pod }) => pod).join(", ")}`]
      if (result === "Succeeded" && !last) return [`${kind} ${name} succeeded without having run`]
      return failure && !isExcused(job, failure, last !== undefined && !wasCutShort(last, journal))
        ? [`${kind} ${name} failed with ${failure.reason}: ${failure.message}`]
        : []
    }),
  ]
}
