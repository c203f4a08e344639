import { type Json, Kind, Kube, StringMap } from "@infra/core"
import { Fields } from "@infra/core/internal"
import { Effect, Predicate, Schema, String as Strings } from "effect"
import { labels } from "../api/Common.js"
import { type Method, method } from "./Method.js"
import { Refusal } from "./Refusal.js"

// The calls that every kind has. A message has its kind's fields, so the API server does the checking and the defaults.

export const Name = Schema.Struct({ namespace: Fields.Name, name: Fields.Name })

/** The loader gives 64-bit fields as text, and this is the only one that a request has. */
const withNumbers = (spec: Json.JsonObject): Json.JsonObject => {
  const { limits } = spec
  return Predicate.isRecord(limits) && limits.requestUnitsPerMonth
    ? { ...spec, limits: { ...limits, requestUnitsPerMonth: Number(limits.requestUnitsPerMonth) } }
    : spec
}

const Anything = Schema.Record({ key: Schema.String, value: Schema.Unknown })

const Spec = Schema.optionalWith(
  Schema.transform(Anything, Anything, { decode: withNumbers, encode: (spec) => spec }),
  { default: () => ({}) },
)

const apiOf = Effect.map(Kube, ({ api }) => api)

export const create = (resource: Kind.Resource): Method<Kube> =>
  method(
    Schema.Struct({ metadata: Schema.Struct({ ...Name.fields, labels: Schema.optional(StringMap) }), spec: Spec }),
    Effect.fnUntraced(function* ({ metadata, spec }, call) {
      yield* call.authorize({ verb: "create", resource, namespace: metadata.namespace, name: metadata.name })
      return yield* (yield* apiOf).create(resource, metadata, {
        apiVersion: Kind.apiVersionOf(resource),
        kind: resource.kind,
        metadata,
        spec,
      })
    }),
  )

export const get = (resource: Kind.Resource): Method<Kube> =>
  method(Name, (ref, call) =>
    Effect.zipRight(
      call.authorize({ verb: "get", resource, ...ref }),
      Effect.flatMap(apiOf, (api) => api.get(resource, ref)),
    ),
  )

const ListRequest = Schema.Struct({
  namespace: Fields.Name,
  clusterName: Schema.optional(Schema.Union(Schema.Literal(""), Fields.Name)),
  pageSize: Schema.optional(Schema.Int),
  pageToken: Schema.optional(Schema.String),
})

export const list = (resource: Kind.Resource): Method<Kube> =>
  method(
    ListRequest,
    Effect.fnUntraced(function* ({ namespace, clusterName, pageSize, pageToken }, call) {
      yield* call.authorize({ verb: "list", resource, namespace })
      const paging = { limit: Math.min(pageSize || 50, 500), continue: pageToken || undefined }
      const page = yield* (yield* apiOf).list(resource, {
        namespace,
        labels: clusterName ? { [labels.cluster]: clusterName } : undefined,
        ...paging,
      })
      return { items: page.items, nextPageToken: page.continue }
    }),
  )

/** A merge patch with the value at one path of `spec`, or null where it has none. */
const picked = (spec: unknown, [field, ...below]: ReadonlyArray<string>): unknown =>
  field === undefined ? (spec ?? null) : { [field]: picked(Predicate.isRecord(spec) ? spec[field] : undefined, below) }

const UpdateRequest = Schema.Struct({
  metadata: Schema.Struct({ ...Name.fields, resourceVersion: Schema.optional(Schema.String) }),
  spec: Spec,
  updateMask: Schema.NonEmptyArray(Schema.String),
})

const combined = (a: unknown, b: unknown): unknown =>
  Predicate.isRecord(a) && Predicate.isRecord(b)
    ? { ...a, ...Object.fromEntries(Object.entries(b).map(([key, value]) => [key, combined(a[key], value)])) }
    : b

/** `editable` has the paths that a mask may name, in the `.proto` file's spelling. */
export const update = (resource: Kind.Resource, editable: ReadonlyArray<string>): Method<Kube> =>
  method(
    UpdateRequest,
    Effect.fnUntraced(function* ({ metadata: { resourceVersion, ...ref }, spec, updateMask }, call) {
      yield* call.authorize({ verb: "patch", resource, ...ref })
      const stranger = updateMask.map(Strings.camelToSnake).find((path) => !editable.includes(path))
      if (stranger !== undefined)
        return yield* new Refusal({
          code: "INVALID_ARGUMENT",
          message: `update_mask: cannot change ${stranger}; it may name ${editable.join(", ")}`,
        })
      const changes = updateMask
        .map((path) => picked(spec, Strings.snakeToCamel(Strings.camelToSnake(path)).split(".")))
        .reduce(combined)
      const body = { metadata: { resourceVersion: resourceVersion || undefined }, spec: changes }
      return yield* (yield* apiOf).patch(resource, ref, { type: "merge", body })
    }),
  )

export const remove = (resource: Kind.Resource): Method<Kube> =>
  method(
    Name,
    Effect.fnUntraced(function* (ref, call) {
      yield* call.authorize({ verb: "delete", resource, ...ref })
      yield* (yield* apiOf).delete(resource, ref, undefined)
      return {}
    }),
  )
