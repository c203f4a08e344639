import { randomUUID } from "node:crypto"
import { DatabaseError, type DatabaseInstance, type DatabaseLogin, secretData, secretValue } from "@infra/core"
import { ensureUser, Layout, newPassword, OwnSecret, session, Target } from "@infra/core/internal"
import { Effect, Option, Predicate, Redacted, Schema } from "effect"
import type { Finding } from "./Reading.js"

const user = "infra_probe"

/** BR, TiCDC and a Restore's check for an empty cluster all pass over the `mysql` schema. */
const table = "mysql.infra_probe"

export type Patience = `${number} seconds`

/** The password is stored before the database hears of it, and goes with the Cluster's namespace. */
const loginOf = ({ owner, plane }: Target.Target): Target.Task<DatabaseLogin> =>
  Effect.gen(function* () {
    const metadata = Layout.metadataOf(owner, `${Layout.tidbName}-probe`)
    const stored = yield* plane.get(OwnSecret, metadata)
    const draft = () => ({ metadata, data: secretData({ password: newPassword() }) })
    const secret = secretValue(stored, "password")
      ? stored
      : yield* stored ? plane.patch(OwnSecret, stored, draft()) : plane.create(OwnSecret, draft())
    return { user, password: Redacted.make(secretValue(secret, "password") ?? "") }
  })

/** False if root is refused. It may be repeated, and mends whatever a Restore or a tenant has done to the account. */
const enrol = (instance: DatabaseInstance, root: Redacted.Redacted, { password }: DatabaseLogin, patience: Patience) =>
  session(
    instance,
    { user: "root", password: root },
    { action: `CREATE USER ${user}`, change: true, patience },
    async (query) => {
      await query(`CREATE TABLE IF NOT EXISTS ${table} (prober VARCHAR(32) PRIMARY KEY, token CHAR(36) NOT NULL)`)
      await ensureUser(query, { user, password }, { alter: "REQUIRE SSL ACCOUNT UNLOCK" })
      await query(`GRANT SELECT, INSERT, UPDATE ON ${table} TO ?@'%'`, [user])
    },
  ).pipe(Effect.map(Option.isSome))

/** The server's numbers for a missing privilege or table, and for a locked account or an expired password. */
const unenrolled = [1142, 1146, 3118, 1820, 1862]

const isUnenrolled = (error: unknown) =>
  error instanceof DatabaseError && Predicate.isNumber(error.errno) && unenrolled.includes(error.errno)

const isRows = Schema.is(Schema.Array(Schema.Struct({ token: Schema.String })))

/** None if the account is not as it should be. Each prober has a row of its own. */
const roundTrip = (instance: DatabaseInstance, login: DatabaseLogin, prober: string, patience: Patience) =>
  session(
    instance,
    login,
    { action: "a write and a read", change: false, patience },
    async (query): Promise<Finding> => {
      const [token, began] = [randomUUID(), performance.now()]
      await query(`INSERT INTO ${table} VALUES (?, ?) ON DUPLICATE KEY UPDATE token = ?`, [prober, token, token])
      const rows = await query(`SELECT token FROM ${table} WHERE prober = ?`, [prober])
      return isRows(rows) && rows[0]?.token === token
        ? { state: "Up", querySeconds: (performance.now() - began) / 1000 }
        : { state: "Down", problem: "a read did not give what had just been written" }
    },
  ).pipe(Effect.catchIf(isUnenrolled, () => Effect.succeedNone))

const unknown = (why: string): Finding => ({
  state: "Unknown",
  problem: `the account ${user} cannot be used, and ${why}`,
})

/** Logs in, writes a row and reads it back. Root is used only to make the account. */
export const check = (
  target: Target.Target,
  instance: DatabaseInstance,
  { prober, patience }: { readonly prober: string; readonly patience: Patience },
): Target.Task<Finding> =>
  Effect.gen(function* () {
    const login = yield* loginOf(target)
    const attempt = roundTrip(instance, login, prober, patience)
    const found = yield* attempt
    if (Option.isSome(found)) return found.value
    if (target.cluster.status.turn?.kind === "Restore") return unknown("a Restore is replacing the accounts")
    if (!(yield* enrol(instance, yield* Target.rootPasswordOf(target), login, patience)))
      return unknown("root's password is not the one in the connection Secret")
    return Option.getOrElse(yield* attempt, () => unknown("has just been made anew"))
  })
