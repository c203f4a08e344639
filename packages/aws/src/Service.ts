import { type CloudCall, CloudError, checkWriteGuard } from "@infra/core"
import { Audit, CloudTelemetry } from "@infra/core/internal"
import { Effect, Option, Schedule, Schema } from "effect"
import { classify, hasCode } from "./Errors.js"
import type { Throttle } from "./Throttle.js"

type Send<Client, A> = (client: Client, options: { readonly abortSignal: AbortSignal }) => Promise<A>

export interface SdkClient {
  readonly config: { readonly credentials: () => Promise<unknown> }
}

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

/** A refusal by our own throttle has no cause. Trying that again would only lengthen the queue. */
const isPassing = ({ kind, cause }: CloudError) =>
  kind === "Unavailable" || (kind === "Throttled" && cause !== undefined)

/** `connect` runs on first use, so an SDK that is never called is never loaded. */
export const make = <Client extends SdkClient>(
  prefix: string,
  throttle: Throttle,
  connect: () => Promise<Client>,
): Service<Client> => {
  let client: Promise<Client> | undefined
  const attempt = <A>(action: string, send: Send<Client, A>) =>
    Effect.tryPromise({
      try: async (abortSignal) => {
        client ??= connect()
        return send(await client, { abortSignal })
      },
      catch: (cause) => classify(`${prefix}:${action}`, cause),
    })
  const call = <A>(action: string, send: Send<Client, A>) =>
    attempt(action, send).pipe(
      Effect.tapError(({ kind }) => (kind === "Throttled" ? throttle.slowDown() : Effect.void)),
      CloudTelemetry.counted({ cloud: "aws", service: prefix, operation: action }),
      Effect.withSpan(`aws ${prefix}:${action}`, { kind: "client", captureStackTrace: false }),
    )

  return {
    read: (action, send) =>
      Effect.retry(Effect.zipRight(throttle.take(), call(action, send)), {
        while: isPassing,
        schedule: Schedule.jittered(Schedule.exponential("200 millis")),
        times: 2,
      }),
    // A lease can run out while we queue, load the SDK or renew credentials; so all that comes before the check.
    change: (action, send) =>
      throttle
        .take()
        .pipe(
          Effect.zipRight(attempt(action, ({ config }) => config.credentials())),
          Effect.zipRight(checkWriteGuard),
          Effect.zipRight(audited(`${prefix}:${action}`)(call(action, send))),
        ),
  }
}

/** The SDK types every field as optional. A create that gives no id has an unknown outcome. */
export const createdId = (id: string | undefined): Effect.Effect<string, CloudError> =>
  id ? Effect.succeed(id) : new CloudError({ kind: "Unavailable", message: "AWS accepted a create, but gave no id" })

/** Gives the errors with this code another kind, where the caller knows better what they mean. */
export const treat =
  (code: string, kind: CloudError["kind"]) =>
  <A>(call: CloudCall<A>): CloudCall<A> =>
    Effect.mapError(call, (error) =>
      hasCode(error, [code]) ? new CloudError({ kind, message: error.message, cause: error.cause }) : error,
    )

/** Gives undefined in place of failing with one of these error codes. */
export const tolerate =
  (...codes: ReadonlyArray<string>) =>
  <A, E>(call: Effect.Effect<A, E>): Effect.Effect<A | undefined, E> =>
    Effect.catchIf(
      call,
      (error) => hasCode(error, codes),
      () => Effect.succeed(undefined),
    )
