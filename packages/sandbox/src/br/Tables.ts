/** Takes a mysqld's schemas, rows and accounts out, and puts them into another. */

import { Array as Arrays, Effect, Schema, type Scope } from "effect"
import { createConnection, escapeId } from "mysql2/promise"
import { attempt, cannot, type SandboxError } from "../SandboxError.js"
import { loopback } from "../system/Sockets.js"
import { storeUser } from "../tidb/Mysqld.js"

const { Array: List, Literal, String: Text, Struct } = Schema

export const Table = Struct({
  database: Text,
  name: Text,
  /** An `accounts` table is one of the `mysql` schema's, which every server has already. */
  type: Literal("table", "view", "accounts"),
  definition: Text,
  columns: List(Text),
})
export type Table = typeof Table.Type

export const Database = Struct({ name: Text, definition: Text })
export type Database = typeof Database.Type

/** Each as SQL, in brackets. */
type Rows = ReadonlyArray<string>

type Result<A> = Effect.Effect<A, SandboxError>

/** Runs a statement, and gives each row's values as text. */
export type Session = (sql: string, values?: ReadonlyArray<unknown>) => Result<ReadonlyArray<ReadonlyArray<string>>>

const decodeRows = Schema.decodeUnknown(List(List(Text)))

export const connect = (port: number): Effect.Effect<Session, SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const connection = yield* Effect.acquireRelease(
      attempt("reach TiKV", () => createConnection({ host: loopback, port, user: storeUser, rowsAsArray: true })),
      (opened) => Effect.sync(() => opened.destroy()),
    )
    // The next statement fails, if there is one.
    connection.on("error", () => {})
    const session: Session = (sql, values = []) =>
      attempt("use TiKV", () => connection.query({ sql, typeCast: (field) => field.string("utf8") }, [...values])).pipe(
        Effect.flatMap(([rows]) => Effect.mapError(decodeRows(Array.isArray(rows) ? rows : []), cannot("read rows"))),
      )
    yield* session("SET time_zone = '+00:00', sql_mode = 'NO_AUTO_VALUE_ON_ZERO', foreign_key_checks = 0")
    return session
  })

const systemSchemas = ["mysql", "sys", "information_schema", "performance_schema"]

/** TiDB has none of these accounts. */
const ownUsers = ["mysql.sys", "mysql.session", "mysql.infoschema", storeUser]

/** With the column that names the account. */
const accountTables: Readonly<Record<string, string>> = {
  user: "User",
  db: "User",
  tables_priv: "User",
  columns_priv: "User",
  global_grants: "USER",
  default_roles: "USER",
  role_edges: "TO_USER",
}

const idOf = ({ database, name }: Pick<Table, "database" | "name">) =>
  `${escapeId(database, true)}.${escapeId(name, true)}`

const whereOf = ({ type, name }: Table) =>
  type === "accounts" ? `WHERE ${accountTables[name]} NOT IN ('${ownUsers.join("', '")}')` : ""

/** The users' databases. */
export const databasesIn = (session: Session): Result<ReadonlyArray<string>> =>
  Effect.map(session("SHOW DATABASES"), (rows) => rows.flat().filter((name) => !systemSchemas.includes(name)))

export const tablesIn = (
  session: Session,
  database: string,
): Result<ReadonlyArray<{ name: string; isView: boolean }>> =>
  Effect.map(session(`SHOW FULL TABLES FROM ${escapeId(database, true)}`), (rows) =>
    rows.map(([name = "", type]) => ({ name, isView: type === "VIEW" })),
  )

/** An expression that gives a column's value as a literal, with no bit lost. */
const literalOf = ([name = "", type = ""]: ReadonlyArray<string>) => {
  const column = escapeId(name, true)
  if (/binary|blob|^bit$|geom|point|linestring|polygon|vector/.test(type)) {
    return `IFNULL(CONCAT('X''', HEX(CAST(${column} AS BINARY)), ''''), 'NULL')`
  }
  return `QUOTE(CONVERT(${type === "float" ? `CAST(${column} AS DOUBLE)` : column} USING utf8mb4))`
}

const definitionOf = (session: Session, what: string) =>
  Effect.map(session(`SHOW CREATE ${what}`), (rows) => rows[0]?.[1] ?? "")

const storedColumns = `SELECT column_name, data_type FROM information_schema.columns
  WHERE table_schema = ? AND table_name = ? AND generation_expression = '' ORDER BY ordinal_position`

const dumpTable = Effect.fnUntraced(function* (session: Session, named: Pick<Table, "database" | "name" | "type">) {
  const definition = named.type === "accounts" ? "" : yield* definitionOf(session, `TABLE ${idOf(named)}`)
  const columns = named.type === "view" ? [] : yield* session(storedColumns, [named.database, named.name])
  const table: Table = { ...named, definition, columns: columns.map(([name = ""]) => name) }
  if (named.type === "view") return { table, rows: [] }
  const rows = yield* session(`SELECT ${columns.map(literalOf).join(", ")} FROM ${idOf(table)} ${whereOf(table)}`)
  return { table, rows: rows.map((values) => `(${values.join(",")})`) }
})

export interface Dump {
  readonly databases: ReadonlyArray<Database>
  readonly tables: ReadonlyArray<{ readonly table: Table; readonly rows: Rows }>
}

/** Everything, as it is at one moment. */
export const dump = (session: Session): Result<Dump> =>
  Effect.gen(function* () {
    yield* session("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    const [databases, tables] = [Arrays.empty<Database>(), Arrays.empty<Dump["tables"][number]>()]
    for (const database of yield* databasesIn(session)) {
      const definition = yield* definitionOf(session, `DATABASE IF NOT EXISTS ${escapeId(database, true)}`)
      databases.push({ name: database, definition })
      for (const { name, isView } of yield* tablesIn(session, database)) {
        tables.push(yield* dumpTable(session, { database, name, type: isView ? "view" : "table" }))
      }
    }
    for (const name of Object.keys(accountTables)) {
      tables.push(yield* dumpTable(session, { database: "mysql", name, type: "accounts" }))
    }
    yield* session("COMMIT")
    return { databases, tables }
  })

const fill = (session: Session, table: Table, rows: Rows) => {
  const into = `REPLACE INTO ${idOf(table)} (${table.columns.map((name) => escapeId(name, true)).join(", ")})`
  return Effect.forEach(Arrays.chunksOf(rows, 500), (some) => session(`${into} VALUES ${some.join(",")}`))
}

const create = (session: Session, { database, definition }: Table) =>
  Effect.zipRight(session(`USE ${escapeId(database, true)}`), session(definition))

/** A view may rest on another, so each round makes those that it can. */
const createViews = (session: Session, views: ReadonlyArray<Table>): Result<void> =>
  Effect.gen(function* () {
    const [refused] = yield* Effect.partition(views, (view) =>
      Effect.mapError(create(session, view), (error) => ({ view, error })),
    )
    if (!refused[0]) return
    if (refused.length === views.length) return yield* refused[0].error
    yield* createViews(
      session,
      Arrays.map(refused, ({ view }) => view),
    )
  })

/** Accounts that the dump lacks stay, unless `replacesAccounts`. Those that it has get its passwords either way. */
export const load = (session: Session, { databases, tables }: Dump, replacesAccounts: boolean): Result<void> =>
  Effect.gen(function* () {
    const of = (type: Table["type"]) => tables.filter(({ table }) => table.type === type)
    for (const { definition } of databases) yield* session(definition)
    for (const { table, rows } of of("table"))
      yield* Effect.zipRight(create(session, table), fill(session, table, rows))
    yield* createViews(
      session,
      Arrays.map(of("view"), ({ table }) => table),
    )
    for (const { table, rows } of of("accounts")) {
      if (replacesAccounts) yield* session(`DELETE FROM ${idOf(table)} ${whereOf(table)}`)
      yield* fill(session, table, rows)
    }
    yield* session("FLUSH PRIVILEGES")
  })
