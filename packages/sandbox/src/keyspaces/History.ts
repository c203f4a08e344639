/** In place of TiKV's old versions, which mysqld lacks: a copy of a keyspace's rows from each lull in its use. */

import { Clock, Effect, type Scope } from "effect"
import { SandboxError } from "../SandboxError.js"

const lullMillis = 250
const keptCopies = 20

export interface History<A> {
  /** Notes that the rows may have changed just now. */
  readonly touch: () => void
  /** The rows of the last lull that had begun by this Unix millisecond. Undefined if the present ones are those. */
  readonly at: (millis: number) => Effect.Effect<A | undefined, SandboxError>
}

/** `since` is the time from which the rows have been as they are now. */
export const make = <A>(
  copy: Effect.Effect<A, SandboxError>,
  since: number,
): Effect.Effect<History<A>, SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const clock = yield* Clock.clockWith(Effect.succeed)
    const used = yield* Effect.makeLatch()
    const first = yield* copy
    let copies = [{ since, rows: first }]
    let latest = JSON.stringify(first)
    let touched = since

    const record = Effect.gen(function* () {
      yield* used.await
      for (let seen: number | undefined; seen !== touched; yield* Effect.sleep(lullMillis)) seen = touched
      yield* used.close
      const since = touched
      const rows = yield* copy
      const text = JSON.stringify(rows)
      if (text !== latest) copies = [...copies, { since, rows }].slice(-keptCopies)
      latest = text
    })
    // A copy fails when a table changes under it, and the next lull brings another.
    yield* Effect.forkScoped(Effect.interruptible(Effect.forever(Effect.ignore(record))))

    return {
      touch: () => {
        touched = clock.unsafeCurrentTimeMillis()
        used.unsafeOpen()
      },
      at: (millis) =>
        Effect.suspend(() => {
          if (millis >= touched) return Effect.succeed(undefined)
          const found = copies.findLast(({ since }) => since <= millis)
          return found ? Effect.succeed(found.rows) : new SandboxError({ message: "the rows of that time are gone" })
        }),
    }
  })
