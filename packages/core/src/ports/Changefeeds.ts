import { Context, Data, Effect, Option, Redacted, Schedule, Schema } from "effect"
import { messageOf, type NotLeader } from "../kube/Errors.js"
import { maybe } from "../kube/Maybe.js"
import * as ExactJson from "./changefeeds/ExactJson.js"
import { DatabaseError, exchange, type Instance } from "./database/Instance.js"
import { type Answer, ports, send } from "./database/StatusApi.js"

export const apiPort: number = ports.ticdc

/** One group of TiCDC nodes: the Cluster that they capture, and their Service beside it. */
export interface Captures {
  readonly instance: Instance
  readonly service: string
}

/** TiCDC answered with an error. Its words may quote a sink's credentials, so they are kept apart from `message`. */
export class ChangefeedRefused extends Data.TaggedError("ChangefeedRefused")<{
  /** Without the prefix, such as `ErrStartTsBeforeGC`. */
  readonly code: string
  readonly words: Redacted.Redacted
}> {
  override get message(): string {
    return `TiCDC answered ${this.code}`
  }
}

/** A changefeed as TiCDC has it. Times are TSOs in decimal. */
export interface Feed {
  readonly id: string
  /** Such as `normal`, `warning`, `stopped` or `failed`. */
  readonly state: string
  readonly checkpointTs: string
  readonly error?: { readonly code: string; readonly words: Redacted.Redacted } | undefined
}

export interface FeedSettings {
  readonly sinkUri: Redacted.Redacted
  readonly rules: ReadonlyArray<string>
}

export type ChangefeedCall<A = void> = Effect.Effect<A, ChangefeedRefused | DatabaseError | NotLeader>

/** Each change may be repeated. */
export interface ChangefeedsPort {
  readonly list: (at: Captures) => ChangefeedCall<ReadonlyArray<Feed>>
  /** From now, unless `startTs` is given. One that exists is left as it is. */
  readonly create: (at: Captures, id: string, settings: FeedSettings, startTs: string | undefined) => ChangefeedCall
  /** Only for one that is stopped or has failed. Its other settings stay. */
  readonly update: (at: Captures, id: string, settings: FeedSettings) => ChangefeedCall
  /** It takes effect a moment later. */
  readonly pause: (at: Captures, id: string) => ChangefeedCall
  /** From its checkpoint, unless `fromTs` is given. It does nothing to one that is running. */
  readonly resume: (at: Captures, id: string, fromTs: string | undefined) => ChangefeedCall
  readonly remove: (at: Captures, id: string) => ChangefeedCall
}

const others = { key: Schema.String, value: Schema.Unknown }

const Item = Schema.Struct({
  id: Schema.String,
  state: Schema.String,
  checkpoint_tso: ExactJson.Digits,
  error: maybe(Schema.Struct({ code: Schema.String, message: Schema.String })),
})
const List = Schema.parseJson(Schema.Struct({ items: maybe(Schema.Array(Item)) }))

const Section = maybe(Schema.Record(others))
const Info = Schema.parseJson(Schema.Struct({ config: Schema.Struct({ filter: Section, sink: Section }, others) }))

const decodeError = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Struct({ error_code: Schema.String, error_msg: Schema.String })),
)

/** It becomes a metric's label and part of a status. */
const codeOf = (given: string): string => /^(?:CDC:)?(\w{1,64})$/.exec(given)?.[1] ?? "ErrUnknown"

const bodyOf = (action: string, { status, body }: Answer): ChangefeedCall<string> => {
  if (status === 200) return Effect.succeed(body)
  const error = status === 503 ? undefined : Option.getOrUndefined(decodeError(body))
  return error
    ? new ChangefeedRefused({ code: codeOf(error.error_code), words: Redacted.make(error.error_msg) })
    : new DatabaseError({ message: `${action} on ticdc failed: HTTP ${status}` })
}

const call = ({ instance, service }: Captures, method: string, below: string, body?: object) => {
  const path = `/api/v2/changefeeds${below}`
  const action = `${method} ${path}`
  return exchange<Answer>(instance, {
    action,
    change: method !== "GET",
    component: "ticdc",
    service,
    port: apiPort,
    // TiCDC tries a sink before it accepts it, and is slow to give up on one that does not answer.
    patience: body ? "45 seconds" : "20 seconds",
    over: (socket, host) => send(instance, socket, { method, host, path, json: body && ExactJson.stringify(body) }),
    explain: messageOf,
    isRefusal: ({ status }) => status !== 200,
  }).pipe(Effect.flatMap((answer) => bodyOf(action, answer)))
}

/** The decoder's complaint would quote the answer, and so a sink's keys. */
const read = <A>(at: Captures, below: string, schema: Schema.Schema<A, string>): ChangefeedCall<A> =>
  call(at, "GET", below).pipe(
    Effect.flatMap((body) => Schema.decode(schema)(ExactJson.boxed(body))),
    Effect.catchTag(
      "ParseError",
      () => new DatabaseError({ message: "TiCDC's answer is not in the form of its v2 API" }),
    ),
  )

const unless =
  (isDone: (refusal: ChangefeedRefused) => boolean) =>
  (attempt: ChangefeedCall<unknown>): ChangefeedCall =>
    Effect.catchTag(Effect.asVoid(attempt), "ChangefeedRefused", (refusal) => (isDone(refusal) ? Effect.void : refusal))

/** A node that has just taken the lead answers before it has loaded the changefeeds, or their checkpoints. */
const readList = (at: Captures) => {
  const look = Effect.map(read(at, "?state=all", List), ({ items }) => items ?? [])
  return Effect.flatMap(look, (items) =>
    items.length > 0 && items.every(({ checkpoint_tso }) => checkpoint_tso !== "0")
      ? Effect.succeed(items)
      : Effect.delay(look, "250 millis"),
  )
}

const throughTunnel: ChangefeedsPort = {
  list: (at) =>
    Effect.map(readList(at), (items) =>
      items.map(({ id, state, checkpoint_tso, error }) => ({
        id,
        state,
        checkpointTs: checkpoint_tso,
        error: error ? { code: codeOf(error.code), words: Redacted.make(error.message) } : undefined,
      })),
    ),

  create: (at, id, { sinkUri, rules }, startTs) =>
    call(at, "POST", "", {
      changefeed_id: id,
      sink_uri: Redacted.value(sinkUri),
      start_ts: startTs && ExactJson.bare(startTs),
      replica_config: { filter: { rules } },
    }).pipe(unless(({ code }) => code === "ErrChangeFeedAlreadyExists")),

  // What a PUT leaves out becomes zero, so all of the config is sent back. Its protocol came from the old URI.
  update: (at, id, { sinkUri, rules }) =>
    Effect.flatMap(
      read(at, `/${id}`, Info),
      ({ config }) =>
        call(at, "PUT", `/${id}`, {
          sink_uri: Redacted.value(sinkUri),
          replica_config: {
            ...config,
            filter: { ...config.filter, rules },
            sink: { ...config.sink, protocol: undefined },
          },
        }),
      // This refusal has the same code as that of a bad sink, so the words count.
    ).pipe(unless(({ words }) => Redacted.value(words).includes("config is the same with the old one"))),

  // The leading node learns of a new changefeed only after its creation has been answered.
  pause: (at, id) =>
    Effect.retry(Effect.asVoid(call(at, "POST", `/${id}/pause`)), {
      while: (error) => error._tag === "ChangefeedRefused" && error.code === "ErrChangeFeedNotExists",
      schedule: Schedule.spaced("50 millis"),
      times: 10,
    }),

  resume: (at, id, fromTs) =>
    Effect.asVoid(call(at, "POST", `/${id}/resume`, { overwrite_checkpoint_ts: fromTs && ExactJson.bare(fromTs) })),

  remove: (at, id) => call(at, "DELETE", `/${id}`).pipe(unless(({ code }) => code === "ErrChangeFeedNotExists")),
}

/** TiCDC's v2 API. Without a layer, it is asked through its data plane's tunnel. */
export class Changefeeds extends Context.Reference<Changefeeds>()("@infra/core/Changefeeds", {
  defaultValue: (): ChangefeedsPort => throughTunnel,
}) {}
