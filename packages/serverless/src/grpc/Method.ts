import { ConfigText, type Reviews } from "@infra/core/internal"
import { Effect, Schema } from "effect"
import { ofError, Refusal } from "./Refusal.js"

/** One call, from its caller's side. */
export interface Call {
  /** Who the token stands for. With `audiences`, it must have been issued for one of them. */
  readonly authenticate: (audiences?: ReadonlyArray<string>) => Effect.Effect<Reviews.User, Refusal>
  /** Authenticates the caller as a user, within the rate limit, and asks whether it may do this. It is audited. */
  readonly authorize: (deed: Reviews.Deed) => Effect.Effect<void, Refusal>
}

export type Method<R> = (request: unknown, call: Call) => Effect.Effect<object, Refusal, R>

/** By the names in the `.proto` file. */
export type Methods<R> = Readonly<Record<string, Method<R>>>

export const method =
  <A, I, R>(
    input: Schema.Schema<A, I>,
    handle: (request: A, call: Call) => Effect.Effect<object, Error, R>,
  ): Method<R> =>
  (request, call) =>
    Schema.decodeUnknown(input)(request).pipe(
      Effect.mapError(
        (error) => new Refusal({ code: "INVALID_ARGUMENT", message: ConfigText.problemsOf(input.ast, error) }),
      ),
      Effect.flatMap((decoded) => handle(decoded, call)),
      Effect.mapError(ofError),
    )
