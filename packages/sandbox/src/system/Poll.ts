import { Duration, Effect } from "effect"
import { SandboxError } from "../SandboxError.js"

/** Repeats `check` until it gives true. Past the limit it fails with "<what> within <limit>". */
export const until = <E, R>(
  check: Effect.Effect<boolean, E, R>,
  options: { readonly what: string; readonly limit: Duration.DurationInput },
): Effect.Effect<void, E | SandboxError, R> =>
  Effect.gen(function* () {
    while (!(yield* check)) yield* Effect.sleep("100 millis")
  }).pipe(
    // Finalizers wait too, and there a limit has no effect unless interruption is turned back on.
    Effect.interruptible,
    Effect.timeoutFail({
      duration: options.limit,
      onTimeout: () => new SandboxError({ message: `${options.what} within ${Duration.format(options.limit)}` }),
    }),
  )
