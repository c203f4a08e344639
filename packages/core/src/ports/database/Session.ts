import { Option, Predicate, Redacted } from "effect"
import { messageOf } from "../../kube/Errors.js"
import { type DatabaseCall, type Exchange, exchange, type Instance } from "./Instance.js"

export interface Login {
  readonly user: string
  readonly password: Redacted.Redacted
}

/** Runs one statement, with a value for each `?`, and gives its rows. */
export type Query = (sql: string, values?: ReadonlyArray<string>) => Promise<unknown>

const codeOf = (cause: unknown): unknown => (Predicate.hasProperty(cause, "code") ? cause.code : undefined)

const errnoOf = (cause: unknown): number | undefined =>
  Predicate.hasProperty(cause, "sqlState") && Predicate.hasProperty(cause, "errno") ? Number(cause.errno) : undefined

/** Has `use` talk SQL over TLS. None if the login is refused. `action` is published, so it must hold no secret. */
export const session = <A>(
  instance: Instance,
  { user, password }: Login,
  what: Pick<Exchange<A>, "action" | "change" | "patience">,
  use: (query: Query) => Promise<A>,
): DatabaseCall<Option.Option<A>> =>
  exchange(instance, {
    ...what,
    component: "tidb",
    port: 4000,
    over: async (stream, host) => {
      const { createConnection } = await import("mysql2/promise")
      const ssl = { ca: instance.tls.ca, verifyIdentity: true }
      const connection = await createConnection({ stream, host, ssl, user, password: Redacted.value(password) }).catch(
        (cause) => (codeOf(cause) === "ER_ACCESS_DENIED_ERROR" ? undefined : Promise.reject(cause)),
      )
      if (!connection) return Option.none()
      // The tunnel is cut when the exchange is over, which is no failure.
      connection.on("error", () => {})
      const result = await use(async (sql, values = []) => (await connection.query(sql, [...values]))[0])
      await connection.end()
      return Option.some(result)
    },
    // The server's own message may quote the statement, and so a password.
    explain: (cause) => (errnoOf(cause) === undefined ? messageOf(cause) : `error ${errnoOf(cause)}`),
    errnoOf,
  })
