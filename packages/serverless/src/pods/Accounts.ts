import type { DatabaseInstance } from "@infra/core"
import { ensureUser, newPassword, session, type Target } from "@infra/core/internal"
import { Effect, Option, Redacted } from "effect"
import type { Root } from "./Tidb.js"

/**
 * All that a tenant's root may do, and may grant. Without SUPER, CONFIG, FILE or PROCESS it cannot reconfigure PD or TiKV,
 * and security-enhanced mode keeps it from writing to `mysql`.
 */
const privileges = [
  "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX, REFERENCES, SHOW DATABASES, LOCK TABLES",
  "CREATE TEMPORARY TABLES, CREATE VIEW, SHOW VIEW, CREATE ROUTINE, ALTER ROUTINE, EXECUTE, EVENT, TRIGGER",
  "CREATE USER, CREATE ROLE, DROP ROLE",
].join(", ")

/** No prefix leads to it. Stored keyspaces depend on this name. */
const admin = "infra_provider"

/**
 * TiDB lets whoever may create accounts rename any, and so take its rights. So no account is left with more than the
 * tenant's own: ours has SYSTEM_USER besides, which only keeps it from being dropped, and the keyspace's root goes.
 */
export const setUp = (instance: DatabaseInstance, root: Root): Target.Task<boolean> => {
  const { keyspace, adminPassword, user, requestUnitsPerSecond } = root
  const what = (user: string) => ({ action: `CREATE USER ${user}`, change: true, patience: "120 seconds" }) as const
  // A new keyspace's root has no password. Ours is set last, so that being able to log in shows that all this was done.
  const bootstrap = session(instance, { user: "root", password: Redacted.make("") }, what(admin), async (query) => {
    await query("CREATE USER IF NOT EXISTS ?@'%' IDENTIFIED BY ?", [admin, newPassword()])
    await query(`GRANT ${privileges}, SYSTEM_USER ON *.* TO ?@'%' WITH GRANT OPTION`, [admin])
    // Only TiDB runs what is in these comments. Both names are our own, of letters and digits.
    await query(`/*T! CREATE RESOURCE GROUP IF NOT EXISTS ${keyspace} RU_PER_SEC = ${requestUnitsPerSecond} */`)
    await query("ALTER USER ?@'%' IDENTIFIED BY ?", [admin, Redacted.value(adminPassword)])
  })
  const makeRoot = session(instance, { user: admin, password: adminPassword }, what(user), async (query) => {
    await query("DROP USER IF EXISTS 'root'@'%'")
    await ensureUser(query, { user, password: root.password }, { alter: "ACCOUNT UNLOCK" })
    await query(`GRANT ${privileges} ON *.* TO ?@'%' WITH GRANT OPTION`, [user])
    await query(`/*T! ALTER USER '${user}'@'%' RESOURCE GROUP ${keyspace} */`)
  }).pipe(Effect.map(Option.isSome))
  return Effect.flatMap(makeRoot, (isDone) => (isDone ? Effect.succeed(true) : Effect.zipRight(bootstrap, makeRoot)))
}
