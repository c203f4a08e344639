/** `br log`. A log holds markers of the times that it covers, and no rows. */

import { Effect, type Scope } from "effect"
import { SandboxError } from "../SandboxError.js"
import type * as Pd from "../tidb/Pd.js"
import * as PdData from "../tidb/PdData.js"
import * as Archive from "./Archive.js"
import type { Command } from "./Commands.js"
import type { Folder } from "./Folders.js"
import type { Backup, Status } from "./Kinds.js"
import type { Target, Work } from "./Target.js"
import * as Tasks from "./Tasks.js"
import * as Tso from "./Tso.js"

const checkpointFile = "v1/global_checkpoint/1.ts"

/** Spelt as upstream spells it. */
const truncationFile = "v1_stream_trancate_safepoint.txt"

const markerPattern = /^v1\/backupmeta\/(\d+)\.meta$/

interface Range {
  readonly clusterId: string
  readonly start: bigint
  readonly min: bigint
  readonly max: bigint
}

export const originOf = ({ pd, version }: Target): Pick<Archive.Meta, "clusterId" | "clusterVersion"> => ({
  clusterId: pd.clusterId,
  clusterVersion: version,
})

const later = (a: bigint, b: bigint) => (a > b ? a : b)

export const rangeOf = (folder: Folder): Effect.Effect<Range, SandboxError> =>
  Effect.gen(function* () {
    const { clusterId, startVersion: start, endVersion } = yield* Archive.readMeta(folder)
    if (endVersion > 0n) {
      const detail = "the storage has been used for full backup"
      return yield* Archive.refusal("ExternalStorage:ErrStorageUnknown", "unknown external storage error", detail)
    }
    const files = yield* folder.list
    const timeIn = (file: string) =>
      files.some(({ path }) => path === file)
        ? Effect.map(folder.read(file), (content) => Tso.parse(content.toString()) ?? 0n)
        : Effect.succeed(0n)
    const min = later(start, yield* timeIn(truncationFile))
    return { clusterId, start, min, max: later(min, yield* timeIn(checkpointFile)) }
  })

export const checkCovers = ({ min, max }: Range, from: bigint, to: bigint): Effect.Effect<void, SandboxError> => {
  if (min <= from && from <= to && to <= max) return Effect.void
  const [asked, held] = [
    [from, to],
    [min, max],
  ].map((times) => times.map(Tso.describe).join(" to "))
  return Archive.invalidArgument(`restore log from ${asked},  but the current existed log from ${held}`)
}

export const lockForReading = (folder: Folder): Effect.Effect<void, SandboxError, Scope.Scope> =>
  Effect.flatMap(Tso.now, (now) => {
    const file = `v1/LOCK.READ.${now}`
    return Effect.acquireRelease(folder.write(file, Buffer.from("{}")), () => Effect.ignore(folder.remove(file)))
  })

/** What TiKV does every so often while the task runs. */
export const flush = (folder: Folder, checkpoint: bigint): Effect.Effect<void, SandboxError> =>
  Effect.zipRight(
    folder.write(`v1/backupmeta/${checkpoint}.meta`, Buffer.from("No rows are logged.\n")),
    folder.write(checkpointFile, Buffer.from(String(checkpoint))),
  )

const tellPd = ({ address }: Target, logTask: Pd.State["logTask"]) =>
  PdData.update(address, (state) => ({ ...state, logTask }))

/** A folder that holds an earlier log of the same cluster is continued, and keeps its first start. */
const startIn = Effect.fnUntraced(function* (target: Target, folder: Folder, asked: bigint | undefined) {
  const now = yield* Tso.now
  if (asked && asked > now)
    return yield* Archive.invalidArgument(
      `invalid timestamps, startTS ${asked} should be smaller than currentTS ${now}`,
    )
  if (yield* Archive.has(folder, Archive.lockFile)) {
    const { clusterId, start } = yield* rangeOf(folder)
    if (clusterId === target.pd.clusterId) return start
    return yield* Archive.invalidArgument(
      `the stream log files from cluster ID:${clusterId} and current cluster ID:${target.pd.clusterId}`,
    )
  }
  const startVersion = asked || now
  yield* Archive.lock(folder)
  yield* Archive.writeMeta(folder, { ...originOf(target), startVersion, endVersion: 0n, databases: [], tables: [] })
  return startVersion
})

const start = Effect.fnUntraced(function* (target: Target, { metadata, spec }: Backup) {
  if ((yield* Tasks.of(target.address)).restoring) {
    return yield* new SandboxError({
      message: "There are some lightning/restore tasks running, please stop or wait finishing at first",
    })
  }
  if (target.pd.logTask) {
    const detail = "failed to start the log backup, allow only one running task"
    return yield* Archive.refusal("Stream:ErrStreamLogTaskExist", "stream task already exists", detail)
  }
  const commitTs = yield* startIn(target, (yield* target.open(spec)).own, Tso.parse(spec.commitTs))
  yield* tellPd(target, { name: metadata.name, paused: false })
  return { commitTs: String(commitTs) }
})

const truncate = Effect.fnUntraced(function* (target: Target, { spec }: Backup) {
  const { own } = yield* target.open(spec)
  const until = Tso.parse(spec.logTruncateUntil) ?? 0n
  yield* own.write(truncationFile, Buffer.from(String(later(until, (yield* rangeOf(own)).min))))
  for (const { path } of yield* own.list) {
    const [, time] = markerPattern.exec(path) ?? []
    if (time && BigInt(time) < until) yield* own.remove(path)
  }
  return { logSuccessTruncateUntil: spec.logTruncateUntil }
})

/** Gives what the command adds to the Backup's status. */
export const run = (target: Target, backup: Backup, command: Command): Work<Status> =>
  Effect.gen(function* () {
    if (command === "log-start") return yield* start(target, backup)
    if (command === "log-truncate") return yield* truncate(target, backup)
    const { name } = backup.metadata
    if (target.pd.logTask?.name !== name) {
      return yield* Archive.refusal("PiTR:ErrPiTRTaskNotFound", "task not found", `no such task ${name}`)
    }
    yield* tellPd(target, command === "log-stop" ? undefined : { name, paused: command === "log-pause" })
    return {}
  })
