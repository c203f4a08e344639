import type { IncomingHttpHeaders } from "node:http"
import { Either, ParseResult, Schema } from "effect"
import type { CloudCall, CloudResource } from "../control/Protocol.js"
import type { Reply } from "../system/Http.js"
import type { Fate } from "./Faults.js"
import { invalid, refuse } from "./Refusal.js"

/** Which of the published roles a token is held to. */
export type Holder = "host" | "reader" | "quotas"

export interface Identity {
  readonly caller: CloudCall["caller"]
  /** The service account behind the token, if it names one. */
  readonly email?: string | undefined
  readonly holder?: Holder | undefined
}

export interface Call extends Identity {
  /** The variables of the path's template. */
  readonly params: Readonly<Record<string, string | undefined>>
  readonly query: URLSearchParams
  readonly headers: IncomingHttpHeaders
  readonly bytes: Buffer
  readonly now: number
  /** What is to become of the operation that the call starts. */
  readonly fate: Fate
}

/** A reply that is not a 200 with JSON. */
export class Raw {
  constructor(readonly reply: Reply) {}
}

export const noContent: Raw = new Raw({ status: 204, headers: {}, body: Buffer.alloc(0) })

/** The reply of a long poll that has no news yet. The call is made again for a while before it is sent. */
export class Unfinished {
  constructor(readonly value: object) {}
}

export interface Method {
  /** Google's id, such as `compute.networks.insert`. */
  readonly action: string
  readonly verb: string
  readonly match: (path: string) => Call["params"] | undefined
  /** Gives the reply's JSON, a `Raw` or an `Unfinished`, or throws a `Refusal`. */
  readonly answer: (call: Call) => object
}

export type Found = Omit<CloudResource, "cloud">

export interface Api {
  /** The paths for which it is worth building the methods, which may load a large schema. */
  readonly paths: RegExp
  readonly methods: () => ReadonlyArray<Method>
  /** Finishes what is due. Nothing runs on a timer: time passes when somebody looks. */
  readonly settle?: (now: number) => void
  readonly list: () => ReadonlyArray<Found>
}

const decoded = (text: string) =>
  Either.getOrElse(
    Either.try(() => decodeURIComponent(text)),
    () => text,
  )

/** `route` is a verb and a path template in the notation of `google.api.http`: `GET /v1/{name=projects/*}`. */
export const method = (action: string, route: string, answer: Method["answer"]): Method => {
  const [verb = "", template = ""] = route.split(" ")
  const names: Array<string> = []
  const source = template.replace(/\{([\w.]+)(?:=([^}]+))?\}/g, (_, name: string, shape = "*") => {
    names.push(name)
    return `(${String(shape).replaceAll("*", "[^/:]+")})`
  })
  const pattern = new RegExp(`^${source}/?$`)
  const match = (path: string) => {
    const values = pattern.exec(path)?.slice(1)
    return values && Object.fromEntries(names.map((name, index) => [name, decoded(values[index] ?? "")]))
  }
  return { action, verb, match, answer }
}

export const isMutating = (action: string): boolean =>
  !/^(oauth2|iamcredentials)\.|\.(get|list|aggregatedList|wait|test)\w*$/.test(action)

export const jsonOf = ({ bytes }: Pick<Call, "bytes">): unknown => {
  const text = bytes.toString()
  // gax sends a message without fields as an empty string in quotes.
  if (text === "" || text === '""') return {}
  return Either.getOrThrowWith(
    Either.try((): unknown => JSON.parse(text)),
    () => invalid("Invalid JSON payload received.", "parseError"),
  )
}

/** Checks a value against a hand-written schema, which has to know every field. */
export const decode = <A, I>(schema: Schema.Schema<A, I>, value: unknown): A =>
  Either.getOrElse(Schema.decodeUnknownEither(schema, { onExcessProperty: "error" })(value), (error) => {
    const [issue] = ParseResult.ArrayFormatter.formatErrorSync(error)
    return refuse(invalid(`Invalid value at '${issue?.path.join(".")}': ${issue?.message}`))
  })

export const bodyOf = <A, I>(schema: Schema.Schema<A, I>, call: Pick<Call, "bytes">): A => decode(schema, jsonOf(call))

/** Any object, such as a patch, which is checked once it has been applied. */
export const AnyObject = Schema.Record({ key: Schema.String, value: Schema.Unknown })

/** Fields that a schema accepts and the emulator keeps or ignores, without giving them a meaning. */
export const opaque = <const Name extends string>(
  ...names: ReadonlyArray<Name>
): Record<Name, Schema.optional<typeof Schema.Unknown>> =>
  Object.fromEntries(names.map((name) => [name, Schema.optional(Schema.Unknown)])) as ReturnType<typeof opaque<Name>>

export const timestampOf = (millis: number): string => new Date(millis).toISOString()
