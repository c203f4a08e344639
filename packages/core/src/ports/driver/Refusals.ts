import { Effect } from "effect"
import { type CloudCall, CloudError } from "../CloudResource.js"

/** Whether the cloud refused a call with one of these codes of its own. */
type HasCode<Code> = (error: unknown, codes: ReadonlyArray<Code>) => boolean

/** Makes a cloud's `treat`, which gives the errors with a code another kind. */
export const treating =
  <Code>(hasCode: HasCode<Code>) =>
  (code: Code, kind: CloudError["kind"]) =>
  <A>(call: CloudCall<A>): CloudCall<A> =>
    Effect.mapError(call, (error) =>
      hasCode(error, [code]) ? new CloudError({ kind, message: error.message, cause: error.cause }) : error,
    )

/** Makes a cloud's `tolerate`, which gives undefined in place of failing with some codes. */
export const tolerating =
  <Code>(hasCode: HasCode<Code>) =>
  (...codes: ReadonlyArray<Code>) =>
  <A, E>(call: Effect.Effect<A, E>): Effect.Effect<A | undefined, E> =>
    Effect.catchIf(
      call,
      (error) => hasCode(error, codes),
      () => Effect.succeed(undefined),
    )
