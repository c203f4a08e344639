import { hash } from "node:crypto"
import { Clock, Duration, Effect, Redacted, type Scope } from "effect"
import { general, type Refusal } from "../Refusal.js"
import * as Database from "./Database.js"
import type { Credentials } from "./Request.js"

interface Session {
  readonly kind: "transaction" | "stateful"
  readonly database: Database.Database
  readonly end: () => void
}

/** Connections that are kept between requests. */
export interface Sessions {
  readonly count: () => number
  /** Takes the connection over, and gives the session's token. */
  readonly add: (kind: Session["kind"], credentials: Credentials, database: Database.Database) => Effect.Effect<string>
  /** Runs `work` after the session's earlier requests. */
  readonly use: <A>(
    token: string,
    credentials: Credentials,
    work: (session: Session) => Effect.Effect<A, Refusal>,
  ) => Effect.Effect<A, Refusal>
}

interface Entry extends Session {
  /** Ends when the last request that has queued is done. */
  last: Promise<void>
  requests: number
  usedAt: number
}

const maxQueued = 256

export const noSuchSession = (): Refusal =>
  general(
    "NoSuchSession",
    410,
    "This gateway has no such session: it has ended or expired, or its replica is out of reach. " +
      "The statement was not run.",
  )

/** With other credentials a token finds nothing, and how long the search takes tells nothing about either. */
const keyOf = (token: string, { user, password }: Credentials) =>
  hash("sha256", JSON.stringify([token, user, Redacted.value(password)]), "base64")

export const make = (
  idle: Duration.DurationInput,
  newToken: () => string,
): Effect.Effect<Sessions, never, Scope.Scope> =>
  Effect.gen(function* () {
    const entries = new Map<string, Entry>()
    const idleMillis = Duration.toMillis(idle)

    const expire = Effect.map(Clock.currentTimeMillis, (now) => {
      for (const entry of entries.values()) if (entry.requests === 0 && now - entry.usedAt >= idleMillis) entry.end()
    })
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        for (const entry of entries.values()) entry.end()
      }),
    )
    yield* expire.pipe(Effect.delay(idleMillis / 60), Effect.forever, Effect.interruptible, Effect.forkScoped)

    const add: Sessions["add"] = (kind, credentials, database) =>
      Effect.map(Clock.currentTimeMillis, (usedAt) => {
        const token = newToken()
        const key = keyOf(token, credentials)
        const end = () => void (entries.delete(key) && Database.close(database))
        const { socket } = database.link
        if (!socket.destroyed) entries.set(key, { kind, database, end, last: Promise.resolve(), requests: 0, usedAt })
        socket.once("close", end)
        return token
      })

    const use: Sessions["use"] = (token, credentials, work) =>
      Effect.uninterruptibleMask((restore) => {
        const key = keyOf(token, credentials)
        const entry = entries.get(key)
        if (!entry) return noSuchSession()
        if (entry.requests >= maxQueued)
          return general("TooManyRequests", 429, "Too many requests wait in this session.")
        // A chain, since a semaphore does not promise to serve in the order of arrival.
        const earlier = entry.last
        let done: () => void
        const own = new Promise<void>((resolve) => {
          done = resolve
        })
        entry.last = earlier.then(() => own)
        entry.requests++
        const leave = Effect.map(Clock.currentTimeMillis, (now) => {
          entry.usedAt = now
          entry.requests--
          done()
        })
        const turn = Effect.flatMap(
          Effect.promise(() => earlier),
          () => (entries.has(key) && !entry.database.link.socket.destroyed ? work(entry) : noSuchSession()),
        )
        return Effect.ensuring(restore(turn), leave)
      })

    return { count: () => entries.size, add, use }
  })
