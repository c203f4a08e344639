import { Data, Effect } from "effect"

/** What ends the host, and the person who started it has to put right. It is printed as it is, with no stack. */
export class StartupError extends Data.TaggedError("StartupError")<{
  readonly message: string
  readonly remedy: string
}> {}

export const withRemedy =
  (remedy: string) =>
  <A, E extends Error, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, StartupError, R> =>
    Effect.mapError(effect, ({ message }) => new StartupError({ message, remedy }))
