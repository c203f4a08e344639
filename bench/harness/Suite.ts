import { Data, Effect } from "effect"
import type { Machine } from "./Server.js"

export class BenchError extends Data.TaggedError("BenchError")<{ readonly message: string }> {}

export interface Failure {
  readonly message: string
}

interface Plan {
  /** How many times each contender runs. */
  readonly runs: number
  /** Small sizes, which show that a benchmark works and nothing else. */
  readonly quick: boolean
}

export interface Findings {
  /** Above 1, we are ahead. A ratio whose peer was skipped is left out. */
  readonly ratios?: Readonly<Record<string, number>>
  /** All else that was measured, as JSON. */
  readonly figures: object
  /** The targets that were not met, in words. */
  readonly misses?: ReadonlyArray<string>
}

export type Suite = (plan: Plan) => Effect.Effect<Findings, Failure, Machine>

/** Progress goes to stderr, which leaves stdout to the result. */
export const say = (line: string): Effect.Effect<void> => Effect.sync(() => console.error(line))

/** A benchmark whose work was not done has no result. */
export const insist = (holds: boolean, message: string): Effect.Effect<void, BenchError> =>
  holds ? Effect.void : new BenchError({ message })
