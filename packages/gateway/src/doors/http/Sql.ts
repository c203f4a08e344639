import { Effect, Redacted } from "effect"
import * as Audit from "../Audit.js"
import { Monitor } from "../Monitor.js"
import type { Peer } from "../net/Peer.js"
import * as Refusal from "../Refusal.js"
import { Tenants } from "../tenants/Tenants.js"
import * as Database from "./Database.js"
import { bad, type Credentials, type Request } from "./Request.js"
import type { Sessions } from "./Sessions.js"
import * as Statement from "./Statement.js"

export interface Answer {
  readonly session: string
  readonly body: string
}

/** Runs a request on the connection that it belongs on. */
type Sql = (request: Request, peer: Peer, room: Statement.Room) => Effect.Effect<Answer, Refusal.Refusal>

/** The client insists on a session in every answer, and sends it back. This one stands for none. */
const stateless = "stateless"

const begins = /^\s*(BEGIN|START\s+TRANSACTION)\b/i
const ends = /^\s*(COMMIT|ROLLBACK)\b/i

/** The client splices parameters in with backslash escapes, so in that mode a parameter could end its own string. */
const allowEscapes =
  "SET SESSION sql_mode = TRIM(BOTH ',' FROM REPLACE(CONCAT(',', @@sql_mode, ','), ',NO_BACKSLASH_ESCAPES,', ','))"

export const make = (sessions: Sessions): Effect.Effect<Sql, never, Tenants | Monitor> =>
  Effect.gen(function* () {
    const [tenants, { accepting }, audit] = [yield* Tenants, yield* Monitor, yield* Audit.make("http")]
    const driver = yield* Database.loadDriver

    /** Only the wait for a backend can be interrupted, so that a connection is never left without an owner. */
    const logIn = (credentials: Credentials, peer: Peer, room: Statement.Room) => {
      const { user, password, database: name } = credentials
      const subject: Audit.Subject = { ...audit.subject(peer), user, database: name || undefined }
      const open = Database.open(driver, credentials, room.limits.resultBytes)
      return Effect.gen(function* () {
        yield* tenants.admit(peer)
        const connect = tenants.connect(user, peer, (link, trust) => {
          subject.tenant = link.route.tenant
          subject.pod = link.backend.pod
          return open(link, trust)
        })
        const database = yield* Effect.interruptible(connect)
        const refusal = database.link.seat()
        if (refusal) return yield* refusal
        audit.connected(subject)
        database.link.socket.once("close", () => audit.disconnected(subject, "Closed"))
        return database
      }).pipe(
        Effect.scoped,
        Effect.catchTag("UnknownPrefix", () =>
          Refusal.accessDenied("UnknownPrefix", user, peer.address, Redacted.value(password) !== ""),
        ),
        Effect.tapError(({ reason }) => Effect.sync(() => audit.refused(subject, reason))),
      )
    }

    const onNewConnection: Sql = ({ credentials, query, action, isolation }, peer, room) =>
      Effect.uninterruptibleMask((restore) =>
        Effect.gen(function* () {
          const kind = action === "open" ? "stateful" : begins.test(query) ? "transaction" : undefined
          if (kind && !accepting.get("http"))
            return yield* Refusal.general("Draining", 503, "The gateway is stopping. Try again.")
          const database = yield* logIn(credentials, peer, room)
          const run = (sql: string) => restore(Statement.run(database, sql, room, false))
          const close = Effect.sync(() => Database.close(database))
          const body = yield* Effect.gen(function* () {
            if (Database.takesBackslashesLiterally(database)) yield* run(allowEscapes)
            if (kind && isolation) yield* run(`SET SESSION TRANSACTION ISOLATION LEVEL ${isolation}`)
            return action === "open" ? Statement.noResult : yield* run(query)
          }).pipe(Effect.onError(() => close))
          return {
            body,
            session: yield* kind ? sessions.add(kind, credentials, database) : Effect.as(close, stateless),
          }
        }),
      )

    const inSession: Sql = ({ credentials, session, query, action }, _, room) =>
      sessions.use(session, credentials, ({ kind, database, end }) =>
        Effect.gen(function* () {
          const body = action === "close" ? Statement.noResult : yield* Statement.run(database, query, room, true)
          // ROLLBACK TO SAVEPOINT ends nothing, which only the server can tell.
          const isOver = kind === "transaction" && ends.test(query) && !Database.isInTransaction(database)
          if (isOver || action === "close") end()
          // An ended session's token goes back too, so that a later statement fails instead of committing by itself.
          return { body, session }
        }),
      )

    return (request, peer, room) => {
      const { session, action, query } = request
      if (action && query !== "") return bad("A request that opens or closes a connection takes no query.")
      if (!action && query.trim() === "") return bad("The query is empty.")
      if (session !== "" && session !== stateless)
        return action === "open" ? bad("This connection is open already.") : inSession(request, peer, room)
      if (action === "close") return bad("There is no connection to close.")
      // Whoever else uses that client would end up inside the transaction.
      if (session === stateless && begins.test(query))
        return bad("Start a transaction with begin(), or after persist().")
      return onNewConnection(request, peer, room)
    }
  })
