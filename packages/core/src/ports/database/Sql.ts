import { Predicate, Redacted } from "effect"
import { messageOf } from "../../kube/Errors.js"
import { type DatabaseCall, exchange, type Instance } from "./Instance.js"

const codeOf = (cause: unknown): unknown => (Predicate.hasProperty(cause, "code") ? cause.code : undefined)

/** Runs one statement as root, over TLS, with `secret` in place of its `?`. False if the password is refused. */
export const asRoot = (
  instance: Instance,
  password: Redacted.Redacted,
  { sql, secret, change }: { readonly sql: string; readonly secret?: Redacted.Redacted; readonly change: boolean },
): DatabaseCall<boolean> =>
  exchange(instance, {
    action: sql,
    change,
    component: "tidb",
    port: 4000,
    over: async (stream, host) => {
      const { createConnection } = await import("mysql2/promise")
      const ssl = { ca: instance.tls.ca, verifyIdentity: true }
      try {
        const connection = await createConnection({
          stream,
          host,
          ssl,
          user: "root",
          password: Redacted.value(password),
        })
        // The tunnel is cut when the exchange is over, which is no failure.
        connection.on("error", () => {})
        await connection.query(sql, secret ? [Redacted.value(secret)] : [])
        await connection.end()
        return true
      } catch (cause) {
        if (codeOf(cause) === "ER_ACCESS_DENIED_ERROR") return false
        throw cause
      }
    },
    // The server's own message may quote the statement, and so the password.
    explain: (cause) =>
      Predicate.hasProperty(cause, "sqlState") && Predicate.hasProperty(cause, "errno")
        ? `error ${cause.errno}`
        : messageOf(cause),
  })
