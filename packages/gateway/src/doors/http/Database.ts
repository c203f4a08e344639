import { Effect, Redacted } from "effect"
import type mysql from "mysql2"
import { Broken } from "../net/Inbox.js"
import { ignore } from "../net/Sockets.js"
import * as Refusal from "../Refusal.js"
import type { Link } from "../tenants/Link.js"
import type { Open, Trust } from "../tenants/Tenants.js"
import type { Credentials } from "./Request.js"

/** A logged-in connection of the HTTP door. */
export interface Database {
  readonly link: Link
  readonly connection: mysql.Connection
}

/** What the backend itself refused, as opposed to a failure of the connection. */
export const refusalOf = (error: mysql.QueryError): Refusal.Refusal | undefined => {
  const { errno: code, sqlState, message } = error
  if (!("sqlMessage" in error) || code === undefined) return undefined
  const status = { 1040: 429, 1044: 403, 1045: 401 }[code] ?? 400
  return new Refusal.Refusal({ reason: Refusal.reasonOf(code), code, sqlState: sqlState || "HY000", status, message })
}

/** mysql2 keeps its TLS context and sessions for as long as it is given the same object. */
const tlsOptions = new WeakMap<Trust, mysql.SslOptions>()

const tlsOf = (trust: Trust) => {
  const options = tlsOptions.get(trust) ?? { ca: trust.ca, rejectUnauthorized: true, verifyIdentity: true }
  tlsOptions.set(trust, options)
  return options
}

type Driver = Pick<typeof mysql, "createConnection">

/** On demand, so that a process with only the MySQL door does not hold it. */
export const loadDriver: Effect.Effect<Driver> = Effect.promise(async () => (await import("mysql2")).default)

export const open =
  (driver: Driver, { user, password, database }: Credentials, maxRowBytes: number): Open<Database> =>
  (link, trust) =>
    Effect.async((resume) => {
      const connection = driver.createConnection({
        // mysql2 tells Node nothing of a server name that is an IP address, and Node then looks here.
        stream: Object.assign(link.socket, { _host: trust.serverName }),
        host: trust.serverName,
        ssl: tlsOf(trust),
        user,
        password: Redacted.value(password),
        database,
        charset: "UTF8MB4_BIN",
        flags: ["-LOCAL_FILES", "-FOUND_ROWS", "-IGNORE_SPACE"],
        multipleStatements: false,
        connectTimeout: 0,
        maxAllowedPacket: maxRowBytes,
        // Cells stay the server's own text, and ids never become numbers.
        typeCast: false,
        rowsAsArray: true,
        supportBigNumbers: true,
        bigNumberStrings: true,
        // Otherwise it compiles and caches a parser for each shape of result that any tenant makes up.
        disableEval: true,
      })
      connection.on("error", ignore).connect((error) => {
        if (error) resume(Effect.fail(refusalOf(error) ?? new Broken({ message: error.message })))
        else resume(Effect.succeed({ link, connection }))
      })
    })

/** The backend rolls back what is open. */
export const close = ({ link, connection }: Database): void => {
  if (link.socket.destroyed) return
  connection.end(ignore)
  setTimeout(() => link.socket.destroy(), 1_000).unref()
}

const statusOf = ({ connection }: Database): number =>
  "serverStatus" in connection ? Number(connection.serverStatus) : 0

export const isInTransaction = (database: Database): boolean => (statusOf(database) & 0x1) !== 0

export const takesBackslashesLiterally = (database: Database): boolean => (statusOf(database) & 0x200) !== 0
