import { Data, Effect } from "effect"

/** Something that the user can put right. The message names the cause and, where there is one, the remedy. */
export class SandboxError extends Data.TaggedError("SandboxError")<{
  readonly message: string
  readonly cause?: unknown
}> {}

/** Turns any error into "cannot <task>: <why>". */
export const cannot =
  (task: string) =>
  (cause: unknown): SandboxError =>
    new SandboxError({ message: `cannot ${task}: ${cause instanceof Error ? cause.message : String(cause)}`, cause })

/** Runs a call into Node or a library, which may throw or reject. */
export const attempt = <A>(
  task: string,
  run: (signal: AbortSignal) => A | Promise<A>,
): Effect.Effect<A, SandboxError> => Effect.tryPromise({ try: async (signal) => run(signal), catch: cannot(task) })
