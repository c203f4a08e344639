import { Cause, Context, Effect, Exit, Option } from "effect"
import type { CloudError } from "./CloudResource.js"

export interface Call {
  readonly cloud: string
  readonly service: string
  readonly operation: string
}

export type Result = "Success" | CloudError["kind"] | "Interrupted"

/** Where cloud drivers report their calls. `Collectors.cloudCalls` turns this into a Prometheus metric. */
export class CloudTelemetry extends Context.Reference<CloudTelemetry>()("@infra/core/CloudTelemetry", {
  defaultValue: (): { readonly called: (call: Call, result: Result) => void } => ({ called: () => {} }),
}) {}

const resultOf = (exit: Exit.Exit<unknown, CloudError>): Result =>
  Exit.isSuccess(exit) ? "Success" : (Option.getOrUndefined(Cause.failureOption(exit.cause))?.kind ?? "Interrupted")

/** Reports one attempt, however it ends. */
export const counted =
  (call: Call) =>
  <A>(attempt: Effect.Effect<A, CloudError>): Effect.Effect<A, CloudError> =>
    Effect.onExit(attempt, (exit) => Effect.map(CloudTelemetry, ({ called }) => called(call, resultOf(exit))))
