import { ConfigText, type Reviews } from "@infra/core/internal"
import { Effect, Schema } from "effect"
import { ofError, Refusal } from "./Refusal.js"

export interface Subject {
  readonly kind: string
  readonly namespace?: string | undefined
  readonly name?: string | undefined
}

/** One call, from its caller's side. */
export interface Call {
  /** Who the token stands for. With `audiences`, it must have been issued for one of them. */
  readonly authenticate: (audiences?: ReadonlyArray<string>) => Effect.Effect<Reviews.User, Refusal>
  /** Authenticates the caller as a user, within the rate limit, and asks whether it may do this. The first deed is audited, or else `about`. */
  readonly authorize: (deed: Reviews.Deed, about?: Subject) => Effect.Effect<void, Refusal>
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
