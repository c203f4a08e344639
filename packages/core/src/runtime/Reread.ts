import { isDeepStrictEqual } from "node:util"
import { Effect } from "effect"

/**
 * Reads again every ten seconds, for ever, and calls `use` with what has changed. A failure of either is logged and
 * tried again, so files that are unreadable, or only half replaced, leave the last value in service.
 */
export const onChange = <A>(
  reread: Effect.Effect<A, Error>,
  first: A,
  use: (next: A) => Effect.Effect<void, Error>,
): Effect.Effect<never> => {
  let current = first
  return Effect.gen(function* () {
    const next = yield* reread
    if (isDeepStrictEqual(next, current)) return
    yield* use(next)
    current = next
  }).pipe(
    Effect.catchAll(({ message }) => Effect.logWarning(message)),
    Effect.delay("10 seconds"),
    Effect.forever,
  )
}
