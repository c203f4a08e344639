import { Clock, Effect, Predicate, Schema } from "effect"
import { type Api, RawObject, type ReadError, type Selection } from "./Api.js"
import { applied } from "./Applied.js"
import { ApiError, isNotFound, Unreachable } from "./Errors.js"
import { annotation } from "./Intent.js"
import { contains, diff, equals, type JsonObject, merge, recordOf } from "./Json.js"
import { qualifiedName, type Resource } from "./Kind.js"
import { type HasMetadata, hasLabels, isFinalState, keyOf, type Ref, timestamp } from "./Meta.js"

/** A write that went no further than the draft. Without `before` the object is new; without `after` it is gone. */
export interface Write {
  readonly resource: Resource
  readonly before: RawObject | undefined
  readonly after: RawObject | undefined
}

export interface Options {
  /** What lies under the draft. It is only ever read. Default: `empty`. */
  readonly base?: Api | undefined
  /** For a cluster of other people's controllers: they are taken to catch up, and to lift their finalizers, at once. */
  readonly instant?: boolean | undefined
  readonly onWrite?: ((write: Write) => void) | undefined
}

// No server gives such a version or uid. The version is also longer than any of theirs, and so counts as newer.
const versionPrefix = "draft-000000000000-"
const uidPrefix = "00000000-0000-0000-0000-"

/** Whether the object is as a draft has made or changed it, so that no controller has seen it yet. */
export const isDrafted = (object: HasMetadata | undefined): boolean =>
  object?.metadata.resourceVersion.startsWith(versionPrefix) ?? false

/** Whether the object exists in a draft alone. */
export const isNew = (object: HasMetadata | undefined): boolean => object?.metadata.uid.startsWith(uidPrefix) ?? false

const notFound = (resource: Resource, { name }: Ref) =>
  new ApiError({ code: 404, reason: "NotFound", message: `${qualifiedName(resource)} "${name}" not found` })

const notThere = new Unreachable({ message: "the cluster does not exist yet" })

/** A cluster with nothing in it. */
export const empty: Api = {
  get: notFound,
  list: () => Effect.succeed({ items: [], resourceVersion: "0" }),
  watch: () => Effect.never,
  create: () => notThere,
  patch: () => notThere,
  delete: () => notThere,
  request: () => notThere,
  review: () => notThere,
  version: notThere,
  portForward: () => notThere,
  logs: () => notThere,
  reconnect: Effect.void,
}

/** As if it had crossed the wire, which drops what is undefined. */
const received = (body: JsonObject): Effect.Effect<RawObject, ApiError> =>
  Effect.mapError(
    Schema.decodeUnknown(RawObject)(JSON.parse(JSON.stringify(body))),
    () => new ApiError({ code: 400, reason: "BadRequest", message: "the object's metadata is malformed" }),
  )

const isSelected = ({ scope }: Resource, { namespace, labels }: Selection, { metadata }: RawObject) =>
  (scope === "Cluster" || namespace === undefined || namespace === metadata.namespace) && hasLabels(metadata, labels)

/** Among an object's managed fields, this tells our applies from other people's. */
const ourMark = { "f:metadata": { "f:annotations": { [`f:${annotation}`]: {} } } }

const specOf = ({ metadata: _, status: __, ...rest }: JsonObject) => rest

/**
 * An `Api` that keeps its writes to itself, and shows them over what `base` has. It checks no schema and no version,
 * and its watches are silent: a client on it sees each kind as first listed, with its own writes.
 */
export const make = ({ base = empty, instant = false, onWrite }: Options = {}): Api => {
  const collections = new Map<string, Map<string, RawObject | undefined>>()
  let writes = 0
  const serial = () => `${++writes}`.padStart(12, "0")
  const keyIn = ({ scope }: Resource, ref: Ref) => (scope === "Cluster" ? ref.name : keyOf(ref))
  const collectionOf = (name: string) => collections.get(name) ?? new Map<string, RawObject | undefined>()

  /** The server does not serve a kind whose definition is only drafted. */
  const under = (resource: Resource): Api =>
    isNew(collectionOf("customresourcedefinitions.apiextensions.k8s.io").get(qualifiedName(resource))) ? empty : base

  const get: Api["get"] = (resource, ref) =>
    Effect.suspend(() => {
      const [drafted, key] = [collectionOf(qualifiedName(resource)), keyIn(resource, ref)]
      if (!drafted.has(key)) return under(resource).get(resource, ref)
      return Effect.mapError(Effect.fromNullable(drafted.get(key)), () => notFound(resource, ref))
    })

  const find = (resource: Resource, ref: Ref) =>
    Effect.catchIf(get(resource, ref), isNotFound, () => Effect.succeed(undefined))

  const keep = (resource: Resource, ref: Ref, before: RawObject | undefined, after: RawObject | undefined) => {
    const name = qualifiedName(resource)
    collections.set(name, collectionOf(name).set(keyIn(resource, ref), after))
    onWrite?.({ resource, before, after })
  }

  const store = (resource: Resource, before: RawObject | undefined, wanted: JsonObject) =>
    Effect.map(received(wanted), (object) => {
      if (before && equals(before, object)) return before
      const { generation } = object.metadata
      const isEdited = before && !instant && !equals(specOf(before), specOf(object))
      const metadata = {
        ...object.metadata,
        resourceVersion: versionPrefix + serial(),
        ...(isEdited && generation ? { generation: generation + 1 } : {}),
      }
      const after = { ...object, metadata }
      keep(resource, metadata, before, isFinalState(metadata) ? undefined : after)
      return after
    })

  const add = (resource: Resource, ref: Ref, body: JsonObject) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const metadata = {
        ...recordOf(body.metadata),
        namespace: resource.scope === "Cluster" ? undefined : ref.namespace,
        uid: uidPrefix + serial(),
        resourceVersion: "",
        generation: 1,
        creationTimestamp: timestamp(now),
      }
      return store(resource, undefined, { ...body, metadata, ...(resource.statusSubresource && { status: undefined }) })
    })

  const amend = (resource: Resource, before: RawObject, body: JsonObject, subresource?: "status") => {
    const { uid, resourceVersion } = before.metadata
    const merged = recordOf(merge(merge(before, body), { metadata: { uid, resourceVersion } }))
    if (subresource) return store(resource, before, { ...before, status: merged.status })
    return store(resource, before, resource.statusSubresource ? { ...merged, status: before.status } : merged)
  }

  /** An apply as a merge patch. What only a draft has holds no defaults, so there the two are much the same. */
  const asMerge = (resource: Resource, before: RawObject, body: JsonObject) =>
    Effect.gen(function* () {
      const managers = isNew(before) ? [] : yield* base.managedFields?.(resource, before.metadata) ?? Effect.succeed([])
      const last = managers.find(({ operation, fieldsV1 }) => operation === "Apply" && contains(fieldsV1, ourMark))
      return last ? recordOf(diff(before, applied(before, body, last.fieldsV1))) : body
    })

  return {
    ...base,
    get,
    watch: () => Effect.never,
    list: (resource, selection) =>
      Effect.map(
        Effect.suspend(() => under(resource).list(resource, selection)),
        (page) => {
          const drafted = collectionOf(qualifiedName(resource))
          const own = [...(page.continue ? [] : drafted.values())].filter(Predicate.isNotUndefined)
          const items = [
            ...page.items.filter(({ metadata }) => !drafted.has(keyIn(resource, metadata))),
            ...own.filter((object) => isSelected(resource, selection, object)),
          ]
          return { ...page, items }
        },
      ),
    create: (resource, ref, body) =>
      Effect.flatMap(find(resource, ref), (existing) => {
        const message = `${qualifiedName(resource)} "${ref.name}" already exists`
        return existing ? new ApiError({ code: 409, reason: "AlreadyExists", message }) : add(resource, ref, body)
      }),
    patch: (resource, ref, patch) =>
      Effect.flatMap(find(resource, ref), (before) => {
        if (!before) return patch.type === "apply" ? add(resource, ref, patch.body) : notFound(resource, ref)
        if (patch.type === "merge")
          return amend(resource, before, patch.body, patch.subresource === "status" ? "status" : undefined)
        return Effect.flatMap(asMerge(resource, before, patch.body), (body) => amend(resource, before, body))
      }),
    delete: (resource, ref): Effect.Effect<RawObject | undefined, ReadError> =>
      Effect.gen(function* () {
        const before = yield* get(resource, ref)
        if (instant || !before.metadata.finalizers?.length) return void keep(resource, ref, before, undefined)
        const marks = { deletionTimestamp: timestamp(yield* Clock.currentTimeMillis), deletionGracePeriodSeconds: 0 }
        return yield* store(resource, before, { ...before, metadata: { ...marks, ...before.metadata } })
      }),
  }
}
