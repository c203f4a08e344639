import { type CloudCall, CloudError } from "@infra/core"
import { Driver } from "@infra/core/internal"
import { Effect, Option, Schema } from "effect"
import type { Connect } from "./Clients.js"
import type { Signer } from "./Credentials.js"
import { classify, hasStatus } from "./Errors.js"

/** `call` carries the credentials, so it must be passed on. */
export type Send<Client, Call, A> = (client: Client, call: Call) => Promise<A>

/** One client of Google Cloud in one project. An action is named like `networks.get`. */
export interface Service<Client, Call = undefined> {
  /** A call that changes nothing, and so is tried a few times. */
  readonly read: <A>(action: string, send: Send<Client, Call, A>) => Effect.Effect<A, CloudError>
  /** A call that changes something. It is made once, and only while this process may write. */
  readonly change: <A>(action: string, send: Send<Client, Call, A>) => CloudCall<A>
}

const decodeOperation = Schema.decodeUnknownOption(
  Schema.Struct({ name: Schema.String.pipe(Schema.pattern(/(^|\/)operation/)) }),
)

/** Google's audit log has a call under the name of its operation. Other calls have no id that we are told. */
const requestIdOf = (reply: unknown) => Option.getOrUndefined(decodeOperation(reply))?.name

export const make = <Client, Call>(
  service: string,
  throttle: Driver.Throttle,
  signer: Signer,
  connect: Connect<Client, Call>,
): Service<Client, Call> => {
  const calls = Driver.calls({ cloud: "gcp", service, separator: ".", throttle, requestIdOf })
  const attempt = <A>(action: string, send: Send<Client, Call, A>) =>
    Effect.flatMap(signer, (headers) =>
      Effect.tryPromise({
        try: async () => send(...(await connect(headers))),
        catch: (cause) => classify(`${service}.${action}`, cause),
      }),
    )
  return {
    read: (action, send) => calls.read(action, attempt(action, send)),
    change: (action, send) =>
      calls.change(
        action,
        attempt(action, async () => {}),
        attempt(action, send),
      ),
  }
}

/** Gives undefined in place of failing with one of these HTTP statuses. */
export const tolerate = Driver.tolerating(hasStatus)

export const unlessGone: <A, E>(call: Effect.Effect<A, E>) => Effect.Effect<A | undefined, E> = tolerate(404)

/** Gives the errors with this HTTP status another kind, where the caller knows better what they mean. */
export const treat = Driver.treating(hasStatus)

/** Checks an answer that no SDK has. The decoder's complaint is left out, since it would quote the answer. */
export const decoded =
  <A, I>(schema: Schema.Schema<A, I>) =>
  <E>(call: Effect.Effect<unknown, E>): Effect.Effect<A, E | CloudError> =>
    Effect.flatMap(call, (answer) =>
      Effect.mapError(
        Schema.decodeUnknown(schema)(answer, { onExcessProperty: "preserve" }),
        () => new CloudError({ kind: "Unavailable", message: "Google Cloud gave an answer that could not be read" }),
      ),
    )

/** All that one of an SDK's `...Async` methods lists. */
export const collect = async <A>(items: AsyncIterable<A>): Promise<ReadonlyArray<A>> => {
  const all: Array<A> = []
  for await (const item of items) all.push(item)
  return all
}

/** A path with the query that asks for one page of it. */
export const pageOf = (path: string, pageToken: string | undefined, query: Record<string, string> = {}): string =>
  `${path}?${new URLSearchParams({ ...query, ...(pageToken ? { pageToken } : {}) })}`
