import { Either, Option, Schema } from "effect"
import { type Page, RawObject, type ReadError, type Selection, type WatchEvent } from "./Api.js"
import { decoderOf } from "./Decoder.js"
import { ApiError, Unreachable } from "./Errors.js"
import type { Resource } from "./Kind.js"
import type { Ref } from "./Meta.js"
import { ManagedFields } from "./Meta.js"

type Query = Readonly<Record<string, string | number | undefined>>

export const pathOf = (
  resource: Resource,
  at: { readonly namespace?: string | undefined; readonly name?: string; readonly subresource?: string | undefined },
  query?: Query,
): string => {
  let path = resource.group ? `/apis/${resource.group}/${resource.version}` : `/api/${resource.version}`
  if (resource.scope === "Namespaced" && at.namespace) path += `/namespaces/${segment(at.namespace)}`
  path += `/${resource.plural}`
  if (at.name !== undefined) path += `/${segment(at.name)}`
  if (at.subresource) path += `/${at.subresource}`
  return query ? path + queryOf(query) : path
}

export const queryOf = (query: Query): string => {
  const parameters = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [`${name}=${encodeURIComponent(value)}`],
  )
  return parameters.length > 0 ? `?${parameters.join("&")}` : ""
}

export const pods: Resource = {
  group: "",
  version: "v1",
  kind: "Pod",
  plural: "pods",
  scope: "Namespaced",
  statusSubresource: true,
}

export const forwardingPathOf = (pod: Ref, port: number): string =>
  pathOf(pods, { ...pod, subresource: "portforward" }, { ports: port })

const segment = (name: string): string => encodeURIComponent(name)

/** Names that would address something else than one object, however they are escaped. */
export const isAddressable = (name: string): boolean => !/^\.{0,2}$|[/%]/.test(name)

export const labelSelectorOf = ({ labels }: Selection): string | undefined =>
  labels &&
  Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",")

const Status = Schema.Struct({
  code: Schema.optional(Schema.Number),
  reason: Schema.optional(Schema.String),
  message: Schema.String,
  details: Schema.optional(Schema.Struct({ retryAfterSeconds: Schema.optional(Schema.Number) })),
})
const decodeStatus = Schema.decodeUnknownOption(Schema.parseJson(Status))

export const refusalOf = (code: number, body: string, retryAfter: string | undefined): ApiError => {
  const status = Option.getOrUndefined(decodeStatus(body))
  return new ApiError({
    code,
    // Only the server's own Status may say NotFound: a proxy's 404 page is no proof that an object is gone.
    reason: status?.reason ?? "Unknown",
    message: status?.message ?? `HTTP ${code}: ${body.trim().slice(0, 200)}`,
    retryAfterSeconds: /^\d+$/.test(retryAfter ?? "") ? Number(retryAfter) : status?.details?.retryAfterSeconds,
  })
}

// The parser's message would quote the reply, which may be a Secret.
const notKubernetes = () => new Unreachable({ message: "the reply is not Kubernetes JSON" })

const parse = (text: string): Either.Either<unknown, Unreachable> =>
  Either.try({ try: () => JSON.parse(text), catch: notKubernetes })

const decoder = <A, I>(schema: Schema.Schema<A, I>): ((text: string) => Either.Either<A, Unreachable>) => {
  const decode = decoderOf(schema)
  return (text) => Either.flatMap(parse(text), (json) => Either.mapLeft(decode(json), notKubernetes))
}

type Decoder<A> = (text: string) => Either.Either<A, ReadError>

export const decodeJson: Decoder<unknown> = decoder(Schema.Unknown)

export const decodeVersion: Decoder<{ readonly gitVersion: string }> = decoder(
  Schema.Struct({ gitVersion: Schema.String }),
)

export const decodeObject: Decoder<RawObject> = decoder(RawObject)

export const decodeManagers: Decoder<{
  readonly metadata: { readonly managedFields?: ReadonlyArray<ManagedFields> | undefined }
}> = decoder(
  Schema.Struct({ metadata: Schema.Struct({ managedFields: Schema.optional(Schema.Array(ManagedFields)) }) }),
)

const decodeList = decoder(
  Schema.Struct({
    metadata: Schema.Struct({ resourceVersion: Schema.String, continue: Schema.optional(Schema.String) }),
    items: Schema.NullOr(Schema.Array(RawObject)),
  }),
)

export const decodePage: Decoder<Page> = (text) =>
  Either.map(decodeList(text), ({ metadata, items }) => ({ ...metadata, items: items ?? [] }))

const decodeDeleted = decoder(Schema.Union(RawObject, Schema.Struct({ kind: Schema.Literal("Status") })))

/** A delete is answered with a Status, the object that went, or the object that lingers. */
export const decodeLingering: Decoder<RawObject | undefined> = (text) =>
  Either.map(decodeDeleted(text), (reply) =>
    "metadata" in reply && reply.metadata.deletionTimestamp ? reply : undefined,
  )

const decodeChange = decoder(Schema.Struct({ type: Schema.Literal("ADDED", "MODIFIED", "DELETED"), object: RawObject }))

const decodeNotice = decoder(
  Schema.Union(
    Schema.Struct({
      type: Schema.Literal("BOOKMARK"),
      object: Schema.Struct({ metadata: Schema.Struct({ resourceVersion: Schema.String }) }),
    }),
    Schema.Struct({ type: Schema.Literal("ERROR"), object: Status }),
  ),
)

/** Nearly every event is a change, and a union of structs is slow to decode, so that is tried by itself. */
export const decodeEvent: Decoder<WatchEvent> = (line) =>
  Either.orElse(decodeChange(line), () =>
    Either.flatMap(decodeNotice(line), (event): Either.Either<WatchEvent, ReadError> => {
      if (event.type === "BOOKMARK") return Either.right({ type: event.type, ...event.object.metadata })
      const { code = 500, reason = "Unknown", message, details } = event.object
      return Either.left(new ApiError({ code, reason, message, retryAfterSeconds: details?.retryAfterSeconds }))
    }),
  )
