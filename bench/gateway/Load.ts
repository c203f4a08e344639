import { Effect, type Scope } from "effect"
import mysql from "mysql2"
import { loopback } from "../../packages/sandbox/src/system/Sockets.js"
import { BenchError } from "../harness/Suite.js"

export interface Login {
  /** Default: loopback. */
  readonly host?: string
  readonly port: number
  readonly user: string
  readonly password?: string
  readonly ssl: mysql.SslOptions
}

const failure = ({ message }: Error) => new BenchError({ message })

/** A logged-in TLS connection, until the scope closes. */
export const connect = (login: Login): Effect.Effect<mysql.Connection, BenchError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.async<mysql.Connection, BenchError>((resume) => {
      const connection = mysql.createConnection({ host: loopback, ...login, connectTimeout: 60_000 })
      connection.on("error", () => {}).connect((error) => resume(error ? failure(error) : Effect.succeed(connection)))
    }),
    (connection) => Effect.sync(() => connection.destroy()),
  )

export const query = (connection: mysql.Connection, sql: string): Effect.Effect<unknown, BenchError> =>
  Effect.async(
    (resume) => void connection.query(sql, (error, rows) => resume(error ? failure(error) : Effect.succeed(rows))),
  )

export const rows = 1000

/** Each connection reads and checks one row by its key, and more until the time is up. Gives each query's milliseconds. */
export const pointSelects = (
  connections: ReadonlyArray<mysql.Connection>,
  seconds: number,
): Effect.Effect<ReadonlyArray<number>, BenchError> =>
  Effect.async((resume) => {
    const millis: Array<number> = []
    const end = performance.now() + seconds * 1000
    let [sent, busy] = [0, connections.length]
    const next = (connection: mysql.Connection) => {
      const [id, start] = [(sent++ % rows) + 1, performance.now()]
      connection.query<Array<mysql.RowDataPacket>>(`SELECT id, c FROM bench.t WHERE id = ${id}`, (error, found) => {
        if (error || found[0]?.id !== id) return resume(failure(error ?? new Error(`row ${id} came back wrong`)))
        const now = performance.now()
        millis.push(now - start)
        if (now < end) next(connection)
        else if (--busy === 0) resume(Effect.succeed(millis))
      })
    }
    for (const connection of connections) next(connection)
  })
