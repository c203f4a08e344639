import { Effect } from "effect"
import mysql from "mysql2/promise"
import { obtain, Programs } from "../../../../sandbox/src/programs/Programs.js"
import { Settings, settingsOf } from "../../../../sandbox/src/Settings.js"
import { claim, Directory, layoutOf } from "../../../../sandbox/src/system/Directory.js"
import * as Mysqld from "../../../../sandbox/src/tidb/Mysqld.js"
import { ca, files, host, otherPrefix, pair, prefix } from "./Stage.js"

export const account = { user: `${prefix}.root`, password: "sésame:1" }

const statements = [
  "CREATE DATABASE app",
  "SET GLOBAL local_infile = ON",
  ...[account.user, `${prefix}.other.name`, `${otherPrefix}.root`, "admin"].map(
    (user) => `CREATE USER '${user}' IDENTIFIED BY '${account.password}'; GRANT ALL ON app.* TO '${user}'`,
  ),
  `CREATE USER '${prefix}.open'`,
]

/** A real mysqld with the tenant's accounts, another tenant's and one without a prefix. `root` goes to it directly. */
export const mysqld = Effect.gen(function* () {
  const layout = layoutOf(`${yield* files}/machine`)
  yield* claim(layout)
  return yield* Effect.gen(function* () {
    const programs = yield* obtain
    const { port } = yield* Effect.provideService(Mysqld.start("mysqld", `${layout.root}/db`, pair), Programs, programs)
    const root = yield* Effect.acquireRelease(
      Effect.promise(() => mysql.createConnection({ host, port, user: "root", ssl: { ca }, multipleStatements: true })),
      (connection) => Effect.sync(() => connection.destroy()),
    )
    yield* Effect.promise(() => root.query(statements.join(";")))
    return { port, root, cli: programs("mysql") }
  }).pipe(Effect.provideService(Directory, layout), Effect.provideService(Settings, settingsOf(process.env)))
})
