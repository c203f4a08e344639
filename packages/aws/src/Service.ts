import { type CloudCall, CloudError } from "@infra/core"
import { Driver } from "@infra/core/internal"
import { Duration, Effect, Option, Schema } from "effect"
import { classify, hasCode } from "./Errors.js"

export type Send<Client, A> = (client: Client, options: { readonly abortSignal: AbortSignal }) => Promise<A>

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
export const requestIdOf = (reply: unknown): string | undefined =>
  Option.getOrUndefined(decodeReply(reply))?.$metadata.requestId

/** `connect` runs on first use, so an SDK that is never called is never loaded. */
export const make = <Client extends SdkClient>(
  prefix: string,
  throttle: Driver.Throttle,
  requestTimeout: Duration.DurationInput,
  connect: () => Promise<Client>,
): Service<Client> => {
  let client: Promise<Client> | undefined
  // The SDK's timeout ends with the answer's headers. This covers the body too, and a renewal of credentials.
  const deadline = Duration.times(requestTimeout, 2)
  const attempt = <A>(action: string, send: Send<Client, A>) =>
    Driver.within(
      deadline,
      `${prefix}:${action}`,
      Effect.tryPromise({
        try: async (abortSignal) => {
          client ??= connect()
          return send(await client, { abortSignal })
        },
        catch: (cause) => classify(`${prefix}:${action}`, cause),
      }),
    )
  const calls = Driver.calls({ cloud: "aws", service: prefix, separator: ":", throttle, requestIdOf })
  return {
    read: (action, send) => calls.read(action, attempt(action, send)),
    change: (action, send) =>
      calls.change(
        action,
        attempt(action, ({ config }) => config.credentials()),
        attempt(action, send),
      ),
  }
}

/** The SDK types every field as optional. A create that gives no id has an unknown outcome. */
export const createdId = (id: string | undefined): Effect.Effect<string, CloudError> =>
  id ? Effect.succeed(id) : new CloudError({ kind: "Unavailable", message: "AWS accepted a create, but gave no id" })

/** Gives the errors with this code another kind, where the caller knows better what they mean. */
export const treat = Driver.treating(hasCode)

/** Gives undefined in place of failing with one of these error codes. */
export const tolerate = Driver.tolerating(hasCode)
