import { type CloudCall, type CloudError, checkWriteGuard } from "@infra/core"
import { Audit, CloudTelemetry } from "@infra/core/internal"
import { Effect, Option, Schedule, Schema } from "effect"
import { classify, hasCode } from "./Errors.js"

type Send<Client, A> = (client: Client, options: { readonly abortSignal: AbortSignal }) => Promise<A>

/** One AWS service in one account and region. */
export interface Service<Client> {
  /** A call that changes nothing, and so is tried a few times. */
  readonly read: <A>(action: string, send: Send<Client, A>) => Effect.Effect<A, CloudError>
  /** A call that changes something. It is made once, and only while this process may write. */
  readonly change: <A>(action: string, send: Send<Client, A>) => CloudCall<A>
}

const decodeReply = Schema.decodeUnknownOption(
  Schema.Struct({ $metadata: Schema.Struct({ requestId: Schema.String }) }),
)

/** CloudTrail files the call's parameters under this id. Answers and errors both carry it. */
const requestIdOf = (reply: unknown) => Option.getOrUndefined(decodeReply(reply))?.$metadata.requestId

const audited = (action: string) =>
  Audit.change<unknown, CloudError>(
    { target: "aws", action },
    {
      onSuccess: (reply) => ({ result: "succeeded", requestID: requestIdOf(reply) }),
      onFailure: ({ kind, cause }) => ({
        result: kind === "Unavailable" ? "unknown" : "refused",
        reason: kind,
        requestID: requestIdOf(cause),
      }),
    },
  )

/** `connect` runs on first use, so an SDK that is never called is never loaded. */
export const make = <Client>(prefix: string, connect: () => Promise<Client>): Service<Client> => {
  let client: Promise<Client> | undefined
  const call = <A>(action: string, send: Send<Client, A>) =>
    Effect.tryPromise({
      try: async (abortSignal) => {
        client ??= connect()
        return send(await client, { abortSignal })
      },
      catch: (cause) => classify(`${prefix}:${action}`, cause),
    }).pipe(
      CloudTelemetry.counted({ cloud: "aws", service: prefix, operation: action }),
      Effect.withSpan(`aws ${prefix}:${action}`, { kind: "client", captureStackTrace: false }),
    )

  return {
    read: (action, send) =>
      Effect.retry(call(action, send), {
        while: ({ kind }) => kind === "Throttled" || kind === "Unavailable",
        schedule: Schedule.jittered(Schedule.exponential("200 millis")),
        times: 2,
      }),
    // The first call loads the SDK, which takes long enough for a lease to run out; so that comes before the check.
    change: (action, send) =>
      Effect.suspend(() => {
        client ??= connect()
        const loaded = client
        const attempt = audited(`${prefix}:${action}`)(call(action, send))
        return Effect.promise(() => loaded).pipe(Effect.andThen(checkWriteGuard), Effect.andThen(attempt))
      }),
  }
}

/** Gives undefined in place of failing with one of these error codes. */
export const tolerate =
  (...codes: ReadonlyArray<string>) =>
  <A, E>(call: Effect.Effect<A, E>): Effect.Effect<A | undefined, E> =>
    Effect.catchIf(
      call,
      (error) => hasCode(error, codes),
      () => Effect.succeed(undefined),
    )
