import { Effect, Option } from "effect"
import { type DatabaseCall, DatabaseError } from "../database/Instance.js"
import { type Query, session } from "../database/Session.js"
import { ensureUser } from "../database/Users.js"
import type { ImporterPort, Workspace } from "../Importer.js"
import { quoted, read, schemasOf } from "./Checkpoints.js"

// An import's account and schemas, over SQL.

/** None if no password is accepted. */
const asAdministrator = <A>(
  { instance, account, password, rootPasswords }: Workspace,
  what: { readonly action: string; readonly change: boolean },
  use: (query: Query) => Promise<A>,
): DatabaseCall<Option.Option<A>> =>
  Effect.gen(function* () {
    const roots = rootPasswords.map((password) => ({ user: "root", password }))
    for (const login of password ? [...roots, { user: account, password }] : roots) {
      const result = yield* session(instance, login, what, use)
      if (Option.isSome(result)) return result
    }
    return Option.none()
  })

export const open: ImporterPort["open"] = (workspace) => {
  const { account, password } = workspace
  const what = { action: `create the account ${account}`, change: true }
  return asAdministrator(workspace, what, async (query) => {
    await ensureUser(query, { user: account, password }, { create: "REQUIRE SSL" })
    // A dump may create any database, and views in other users' names.
    await query("GRANT ALL PRIVILEGES ON *.* TO ?@'%'", [account])
  }).pipe(Effect.map(Option.isSome))
}

export const checkpoints: ImporterPort["checkpoints"] = (workspace) => {
  const action = "read Lightning's checkpoints"
  const message = `Cannot ${action}: root's password is not the one in the connection Secret. Set it to that one with ALTER USER`
  return asAdministrator(workspace, { action, change: false }, (query) => read(query, workspace.account)).pipe(
    Effect.flatMap(Option.match({ onSome: Effect.succeed, onNone: () => new DatabaseError({ message }) })),
  )
}

export const close: ImporterPort["close"] = (workspace) => {
  const { account } = workspace
  return asAdministrator(workspace, { action: `drop the account ${account}`, change: true }, async (query) => {
    for (const schema of await schemasOf(query, account)) await query(`DROP DATABASE IF EXISTS ${quoted(schema)}`)
    await query("DROP USER IF EXISTS ?@'%'", [account])
  }).pipe(Effect.map(Option.isSome))
}
