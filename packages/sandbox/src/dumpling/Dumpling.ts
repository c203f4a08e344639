/** The stand-in for `dumpling`. It reads by plain SQL, with the rights of the user that it is given. */

import { gzipSync } from "node:zlib"
import { Clock, Effect, Schema } from "effect"
import { escapeId } from "mysql2/promise"
import * as Tso from "../br/Tso.js"
import { SandboxError } from "../SandboxError.js"
import * as Clients from "../shoot/Clients.js"
import * as Names from "../shoot/Names.js"
import type { Process, Program } from "../shoot/Process.js"
import type { Folder, Storage } from "../storage/Storage.js"
import * as Files from "./Files.js"
import * as Options from "./Options.js"

const { NullOr, String: Text, Struct } = Schema

const Named = Struct({ name: Text })
const Column = Struct({ name: Text, type: Text, expression: Text })
const Values = Schema.Record({ key: Text, value: NullOr(Text) })

const databases = `SELECT schema_name AS name FROM information_schema.schemata
  WHERE schema_name NOT IN ('information_schema', 'performance_schema') ORDER BY 1`
/** Upstream leaves views out unless it is told otherwise. */
const tables = `SELECT table_name AS name FROM information_schema.tables
  WHERE table_schema = ? AND table_type = 'BASE TABLE' ORDER BY 1`
const columns = `SELECT column_name AS name, data_type AS type, generation_expression AS expression
  FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`

const idOf = (...names: ReadonlyArray<string>) => names.map((name) => escapeId(name, true)).join(".")

const schemaOf = (sql: Clients.Sql, kind: "Database" | "Table", id: string) =>
  Effect.map(sql.rows(Values, `SHOW CREATE ${kind} ${id}`), ([row]) => Files.schema(row?.[`Create ${kind}`] ?? ""))

/** Values come in hex, so that the driver converts none. */
const read = Effect.fnUntraced(function* (sql: Clients.Sql, database: string, name: string, where: string) {
  const all = yield* sql.rows(Column, columns, [database, name])
  const stored = all
    .filter(({ expression }) => !expression)
    .map(({ name, type }) => ({ name, form: Files.formOf(type) }))
  const list = stored.map(({ name, form }, i) => {
    const value = form === "binary" ? `CAST(${idOf(name)} AS BINARY)` : `CONVERT(${idOf(name)} USING utf8mb4)`
    return `HEX(${value}) AS c${i}`
  })
  const found = yield* sql.rows(
    Values,
    `SELECT ${list.join(", ")} FROM ${idOf(database, name)}${where && ` WHERE ${where}`}`,
  )
  const rows = found.map((row) => Object.values(row).map((hex) => hex && Buffer.from(hex, "hex").toString("latin1")))
  return { name, columns: stored, hasGenerated: stored.length < all.length, rows } satisfies Files.Table
})

const dump = Effect.fnUntraced(function* (options: Options.Options, sql: Clients.Sql, folder: Folder) {
  const { consistency, filter, filetype, isCompressed, where } = options
  const render = filetype === "csv" ? Files.csv : Files.sql
  const write = (file: string, content: Buffer) =>
    isCompressed ? folder.write(`${file}.gz`, gzipSync(content)) : folder.write(file, content)
  if (consistency === "flush") {
    const message = "'flush table with read lock' cannot be used to ensure the consistency in TiDB"
    return yield* new SandboxError({ message })
  }
  if (!["auto", "snapshot", "lock", "none"].includes(consistency)) {
    return yield* new SandboxError({ message: `invalid consistency option ${consistency}` })
  }
  if (consistency !== "none") yield* sql.run("START TRANSACTION WITH CONSISTENT SNAPSHOT")
  const position = yield* Tso.now
  for (const { name: database } of yield* sql.rows(Named, databases)) {
    if (!filter.hasSchema(database)) continue
    yield* write(`${Files.stemOf(database)}-schema-create.sql`, yield* schemaOf(sql, "Database", idOf(database)))
    for (const { name } of yield* sql.rows(Named, tables, [database])) {
      if (!filter.hasTable(database, name)) continue
      const stem = Files.stemOf(database, name)
      yield* write(`${stem}-schema.sql`, yield* schemaOf(sql, "Table", idOf(database, name)))
      const table = yield* read(sql, database, name, where)
      // As upstream, it writes no data file for a table without rows.
      if (table.rows.length > 0) yield* write(`${stem}.000000000.${filetype}`, render(table))
    }
  }
  yield* folder.write("metadata", Files.metadata(Tso.millisOf(position), position, yield* Clock.currentTimeMillis))
})

const open = Effect.fnUntraced(function* (
  process: Process,
  { host, port, user, password, ...options }: Options.Options,
) {
  if (!/^(s3|gs|gcs):\/\//.test(options.output)) {
    return yield* new SandboxError({ message: "the sandbox writes only to s3, gs and gcs" })
  }
  const credential = yield* Clients.credentialAt(process, options.credential)
  const folder = yield* Clients.openFolder(process, options.output)
  const tls = credential?.ca ? { ...credential, verify: "authority" as const } : undefined
  return { folder, sql: yield* Clients.sql(yield* Names.resolve(process.pod, host, port), { user, password, tls }) }
})

const failed =
  (step: string) =>
  ({ message }: { readonly message: string }) =>
    new Options.Exit({ code: 1, message: `${step} failed: ${message}` })

const main = Effect.fnUntraced(function* (process: Process) {
  const options = yield* Options.parse(process.args)
  yield* process.print(`Release version: ${process.version}`)
  const { sql, folder } = yield* Effect.mapError(open(process, options), failed("create dumper"))
  yield* Effect.mapError(dump(options, sql, folder), failed("dump"))
  return yield* Effect.as(process.print('[INFO] [main.go] ["dump data successfully, dumpling will exit now"]'), 0)
})

export const program: Program<Clients.Needs | Storage> = {
  image: "dumpling",
  path: "/dumpling",
  main: (process) =>
    main(process).pipe(
      Effect.catchAll(({ code, message }) => Effect.as(process.print(message), code)),
      // It has no handler for SIGTERM.
      Effect.raceFirst(Effect.as(process.terminated, 143)),
    ),
}
