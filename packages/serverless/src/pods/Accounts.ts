import type { DatabaseInstance } from "@infra/core"
import { session, type Target } from "@infra/core/internal"
import { Effect, Option, Redacted } from "effect"
import type { Root } from "./Tidb.js"

/**
 * All that a tenant's root may do, and may grant. Without SUPER, CONFIG, FILE, PROCESS or any dynamic privilege it cannot
 * reconfigure PD or TiKV, or touch the keyspace's own root; and security-enhanced mode keeps it from writing to `mysql`.
 */
const privileges = [
  "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX, REFERENCES, SHOW DATABASES, LOCK TABLES",
  "CREATE TEMPORARY TABLES, CREATE VIEW, SHOW VIEW, CREATE ROUTINE, ALTER ROUTINE, EXECUTE, EVENT, TRIGGER",
  "CREATE USER, CREATE ROLE, DROP ROLE",
].join(", ")

/** A new keyspace's root has no password. */
export const setUp = (instance: DatabaseInstance, root: Root): Target.Task<boolean> => {
  const { keyspace, adminPassword, user, requestUnitsPerSecond } = root
  const as = (password: Redacted.Redacted) =>
    session(
      instance,
      { user: "root", password },
      { action: `CREATE USER ${user}`, change: true, patience: "120 seconds" },
      async (query) => {
        await query("ALTER USER 'root'@'%' IDENTIFIED BY ?", [Redacted.value(adminPassword)])
        await query("CREATE USER IF NOT EXISTS ?@'%' IDENTIFIED BY ?", [user, Redacted.value(root.password)])
        await query("ALTER USER ?@'%' IDENTIFIED BY ? ACCOUNT UNLOCK", [user, Redacted.value(root.password)])
        await query(`GRANT ${privileges} ON *.* TO ?@'%' WITH GRANT OPTION`, [user])
        // Only TiDB runs what is in these comments. Both names are our own, of letters and digits.
        await query(`/*T! CREATE RESOURCE GROUP IF NOT EXISTS ${keyspace} RU_PER_SEC = ${requestUnitsPerSecond} */`)
        await query(`/*T! ALTER USER '${user}'@'%' RESOURCE GROUP ${keyspace} */`)
      },
    ).pipe(Effect.map(Option.isSome))
  return Effect.flatMap(as(adminPassword), (isDone) => (isDone ? Effect.succeed(true) : as(Redacted.make(""))))
}
