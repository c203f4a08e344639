import { Effect, Option, Redacted } from "effect"
import type { DatabaseCall, Instance } from "./Instance.js"
import { type Login, type Query, session } from "./Session.js"
import { ensureUser } from "./Users.js"

// Each of these may be repeated, and gives false if its login is refused.

const change = (instance: Instance, login: Login, action: string, use: (query: Query) => Promise<unknown>) =>
  Effect.map(session(instance, login, { action, change: true }, use), Option.isSome)

export const asRoot = (password: Redacted.Redacted): Login => ({ user: "root", password })

const administrator = (login: Login) => async (query: Query) => {
  await ensureUser(query, login, { alter: "ACCOUNT UNLOCK" })
  await query("GRANT ALL PRIVILEGES ON *.* TO ?@'%' WITH GRANT OPTION", [login.user])
}

export const accepts = (instance: Instance, password: Redacted.Redacted): DatabaseCall<boolean> =>
  Effect.map(
    session(instance, asRoot(password), { action: "SELECT 1", change: false }, (query) => query("SELECT 1")),
    Option.isSome,
  )

export const changePassword = (
  instance: Instance,
  { current, next }: { readonly current: Redacted.Redacted; readonly next: Redacted.Redacted },
): DatabaseCall<boolean> => {
  const sql = "ALTER USER 'root'@'%' IDENTIFIED BY ?"
  return change(instance, asRoot(current), sql, (query) => query(sql, [Redacted.value(next)]))
}

export const addAdministrator = (instance: Instance, root: Redacted.Redacted, login: Login): DatabaseCall<boolean> =>
  change(instance, asRoot(root), `CREATE USER ${login.user}`, administrator(login))

export const resetRoot = (instance: Instance, by: Login, root: Redacted.Redacted): DatabaseCall<boolean> =>
  change(instance, by, "ALTER USER root", administrator(asRoot(root)))

export const dropUser = (instance: Instance, by: Login, user: string): DatabaseCall<boolean> =>
  change(instance, by, `DROP USER ${user}`, (query) => query("DROP USER IF EXISTS ?@'%'", [user]))
