/** Judges jobs by the programs that the data planes' kubelets have started. */

import { labels } from "@infra/core"
import { Array as Arrays, Schema } from "effect"
import type { JobKind } from "./World.js"

/** A line of the sandbox's `containers.jsonl`. */
export const Start = Schema.Struct({
  pod: Schema.String,
  labels: Schema.Record({ key: Schema.String, value: Schema.String }),
  command: Schema.String,
  args: Schema.Array(Schema.String),
})
export type Start = typeof Start.Type

export interface Job {
  readonly kind: JobKind
  readonly name: string
  /** The label that its pods carry. */
  readonly owner: string
  readonly result: "Succeeded" | "Failed" | undefined
  readonly failure: { readonly reason: string; readonly message: string } | undefined
  /** Whether its Cluster was being changed while it ran. */
  readonly wasDisturbed: boolean
}

/** BR also runs for a log's subcommands, and to erase files. */
export const isRun = ({ command, args }: Start): boolean =>
  command === "/tidb-lightning" ||
  (["backup", "restore"].includes(args[0] ?? "") && !args.some((arg) => arg.startsWith("--subcommand")))

/** No fault is a reason to fail. But the soak deletes what a job needs, and its edits restart a Cluster's only TiDB. */
const isExcused = ({ reason, message }: NonNullable<Job["failure"]>, wasDisturbed: boolean) =>
  ["ClusterDeleted", "BackupDeleted"].includes(reason) ||
  (wasDisturbed &&
    /ECONNRESET|ECONNREFUSED|EPIPE|connection (refused|lost|is in closed state)|needs a TiDB pod/i.test(message))

export const problemsOf = (jobs: ReadonlyArray<Job>, starts: ReadonlyArray<Start>): ReadonlyArray<string> => {
  const runs = Arrays.groupBy(starts.filter(isRun), (start) => start.labels[labels.owner] ?? "")
  const strangers = Object.entries(runs).filter(([owner]) => !jobs.some((job) => job.owner === owner))
  return [
    ...strangers.map(([, [{ pod }]]) => `the pod ${pod} ran for no job that was seen`),
    ...jobs.flatMap(({ kind, name, owner, result, failure, wasDisturbed }) => {
      const pods = runs[owner]?.map(({ pod }) => pod) ?? []
      if (pods.length > 1) return [`${kind} ${name} ran ${pods.length} times, in ${pods.join(", ")}`]
      if (result === "Succeeded" && pods.length === 0) return [`${kind} ${name} succeeded without having run`]
      return failure && !isExcused(failure, wasDisturbed)
        ? [`${kind} ${name} failed with ${failure.reason}: ${failure.message}`]
        : []
    }),
  ]
}
