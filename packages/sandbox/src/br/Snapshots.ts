/** `br backup full`, `br restore full` and `br restore point`. */

import { hash } from "node:crypto"
import { Effect, Schema } from "effect"
import * as Feeds from "../cdc/Feeds.js"
import { SandboxError } from "../SandboxError.js"
import * as Archive from "./Archive.js"
import type { Folders } from "./Folders.js"
import type { Backup, Restore } from "./Kinds.js"
import * as Logs from "./Logs.js"
import * as Options from "./Options.js"
import { holds } from "./Reports.js"
import { type TableFilter, takesDatabase, takesTable } from "./TableFilter.js"
import * as Tables from "./Tables.js"
import type { Target, Work } from "./Target.js"
import * as Times from "./Times.js"
import * as Tso from "./Tso.js"

const decodeRows = Schema.decodeSync(Schema.parseJson(Schema.Array(Schema.String)))

const checkUnused = Effect.fnUntraced(function* ({ own }: Folders, isRetry: boolean) {
  const files = (yield* own.list).map(({ path }) => path)
  const isLocked = !isRetry && files.includes(Archive.lockFile) && files.some((path) => path.endsWith(".sst"))
  const [what, file] = files.includes(Archive.metaFile) ? ["meta", Archive.metaFile] : ["lock", Archive.lockFile]
  if (what === "lock" && !isLocked) return
  const advice = "there may be some backup files in the path already, please specify a correct backup directory!"
  return yield* Archive.invalidArgument(`backup ${what} file exists in ${own.uri}/${file}, ${advice}`)
})

/** TiKV writes the rows, and then BR the `backupmeta`, so a backup that was cut short has none. */
export const backUp = (target: Target, backup: Backup): Work<Archive.Meta> =>
  Effect.gen(function* () {
    const { filter } = yield* Options.of(backup, target)
    const flag = Options.backupTsOf(backup)
    const asked = flag === undefined ? Tso.parse(backup.spec.commitTs) : yield* Times.parse(flag)
    if (flag && asked) yield* Times.check(asked, yield* Tso.now)
    const folders = yield* target.open(backup.spec)
    yield* checkUnused(folders, holds(backup.status, "Restart"))
    yield* Archive.lock(folders.own)
    const endVersion = asked || (yield* Tso.now)
    const dump = yield* target.dump(asked)
    yield* target.released
    const tables = yield* Effect.forEach(
      dump.tables.filter(({ table }) => takesTable(filter, table.database, table.name)),
      ({ table, rows }, i) => {
        // As upstream, it writes no file for a table without rows.
        if (rows.length === 0) return Effect.succeed({ table, file: "", size: 0, sha256: "" })
        const [file, content] = [`1/${i}_write.sst`, Buffer.from(JSON.stringify(rows))]
        const entry = { table, file, size: content.length, sha256: hash("sha256", content) }
        return Effect.as(folders.tikv.write(file, content), entry)
      },
    )
    const databases = dump.databases.filter(({ name }) => takesDatabase(filter, name))
    const meta = { ...Logs.originOf(target), startVersion: 0n, endVersion, databases, tables }
    yield* Archive.writeMeta(folders.own, meta)
    return meta
  })

const checkNoLogBackup = ({ pd: { logTask } }: Target) => {
  const message = `failed to check task exists: log backup task is running: ${logTask?.name}, please stop the task before restore`
  return logTask ? new SandboxError({ message }) : Effect.void
}

/** A changefeed that is past the snapshot's time cannot see its rows, and so is no obstacle. */
const checkChangefeeds = Effect.fnUntraced(function* ({ address }: Target, { endVersion }: Archive.Meta) {
  const feeds = yield* Feeds.read(address)
  const ids = feeds.filter(({ state, checkpointTs }) => state !== "finished" && checkpointTs < endVersion)
  if (ids.length === 0) return
  const found = `found CDC changefeed(s): ${ids.map(({ id }) => id).join(", ")}`
  return yield* new SandboxError({ message: `${found}, please remove changefeed(s) before restore` })
})

/** Any database counts, even an empty one, but for an empty `test`. No option turns this check off, only a filter. */
const checkFresh = Effect.fnUntraced(function* (session: Tables.Session) {
  const found = yield* Effect.filter(yield* Tables.databasesIn(session), (name) =>
    name === "test" ? Effect.map(Tables.tablesIn(session, name), ({ length }) => length > 0) : Effect.succeed(true),
  )
  if (found.length === 0) return
  const detail = `user db/tables: ${found.join(", ")}`
  return yield* Archive.refusal("Restore:ErrRestoreNotFreshCluster", "cluster is not fresh", detail)
})

const checkNoClash = Effect.fnUntraced(function* (session: Tables.Session, tables: Archive.Meta["tables"]) {
  const clashes: Array<string> = []
  for (const database of yield* Tables.databasesIn(session)) {
    for (const { name } of yield* Tables.tablesIn(session, database)) {
      if (tables.some(({ table }) => table.database === database && table.name === name))
        clashes.push(`${database}.${name}`)
    }
  }
  if (clashes.length === 0) return
  const detail = `table already exists: ${clashes.join(" ")} `
  return yield* Archive.refusal("Restore:ErrTablesAlreadyExisted", "tables already existed in restored cluster", detail)
})

const download = Effect.fnUntraced(function* ({ tikv }: Folders, entry: Archive.Meta["tables"][number]) {
  if (!entry.file) return { table: entry.table, rows: [] }
  const failed = (why: string) =>
    Archive.refusal("KV:ErrKVDownloadFailed", "download sst failed", `${entry.file}: ${why}`)
  const content = yield* Effect.mapError(tikv.read(entry.file), ({ message }) => failed(message))
  if (hash("sha256", content) !== entry.sha256) return yield* failed("sha256 mismatch")
  return { table: entry.table, rows: decodeRows(content.toString()) }
})

const selected = (meta: Archive.Meta, filter: TableFilter, withAccounts: boolean) => ({
  databases: meta.databases.filter(({ name }) => takesDatabase(filter, name)),
  tables: meta.tables.filter(
    ({ table }) => takesTable(filter, table.database, table.name) && (withAccounts || table.type !== "accounts"),
  ),
})

const load = Effect.fnUntraced(function* (
  target: Target,
  options: Options.Options,
  folders: Folders,
  meta: Archive.Meta,
) {
  const session = yield* target.session
  const { databases, tables } = selected(meta, options.filter, options.withSysTable)
  if (options.checksRequirements) yield* checkChangefeeds(target, meta)
  if (!options.hasFilter) yield* checkFresh(session)
  if (options.checksRequirements) yield* checkNoClash(session, tables)
  yield* target.released
  const dump = { databases, tables: yield* Effect.forEach(tables, (entry) => download(folders, entry)) }
  // Between release lines BR falls back to REPLACE INTO.
  const isSameLine = Options.lineOf(meta.clusterVersion) === Options.lineOf(target.version)
  yield* Tables.load(session, dump, options.fastLoadSysTables && isSameLine)
})

/** A log holds no rows here, so this checks that it reaches from the snapshot to the time asked for, and no more. */
const restorePoint = Effect.fnUntraced(function* (target: Target, { spec }: Restore, options: Options.Options) {
  const log = yield* target.open(spec)
  const range = yield* Logs.rangeOf(log.own)
  const provider = spec.pitrFullBackupStorageProvider
  // On S3 the snapshot contributes only its bucket and prefix.
  const s3 = provider?.s3 && { ...spec.s3, bucket: provider.s3.bucket, prefix: provider.s3.prefix }
  const folders = s3 || provider?.gcs ? yield* target.open({ ...provider, s3 }) : undefined
  const meta = folders && (yield* Archive.readMeta(folders.own))
  if (meta && meta.clusterId !== range.clusterId) {
    const detail = `the full snapshot(from cluster ID:${meta.clusterId}) and log(from cluster ID:${range.clusterId}) come from different cluster.`
    return yield* Archive.invalidArgument(detail)
  }
  const [from, to] = [meta?.endVersion ?? Tso.parse(spec.logRestoreStartTs), Tso.parse(spec.pitrRestoredTs)]
  if (from === undefined || to === undefined) return yield* Archive.invalidArgument("failed to parse a timestamp")
  yield* Logs.checkCovers(range, from, to || range.max)
  // So BR must be allowed to write there.
  if (options.locksLog) yield* Logs.lockForReading(log.own)
  yield* log.tikv.read(Archive.metaFile)
  if (folders && meta) yield* load(target, options, folders, meta)
})

/** Gives what the operator reports as `commitTs`: the end of what the top-level storage holds, which a log leaves at 0. */
export const restore = (target: Target, request: Restore): Work<bigint> =>
  Effect.gen(function* () {
    const options = yield* Options.of(request, target)
    yield* checkNoLogBackup(target)
    if (request.spec.restoreMode === "pitr") return yield* Effect.as(restorePoint(target, request, options), 0n)
    const folders = yield* target.open(request.spec)
    const meta = yield* Archive.readMeta(folders.own)
    yield* load(target, options, folders, meta)
    return meta.endVersion
  })
