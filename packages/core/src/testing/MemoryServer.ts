import { Predicate, Schema } from "effect"
import type { RawObject, Selection } from "../kube/Api.js"
import { Namespace } from "../kube/Builtin.js"
import { ApiError } from "../kube/Errors.js"
import { digest, equals, type JsonObject, merge, recordOf } from "../kube/Json.js"
import { apiVersionOf, qualifiedName, type Resource } from "../kube/Kind.js"
import { hasLabels, isFinalState, keyOf, ObjectMeta, type Ref, timestamp } from "../kube/Meta.js"

/** One change. Without `before` the object is new; without `after` it is gone. */
export interface Revision {
  readonly resource: Resource
  readonly version: number
  readonly before: RawObject | undefined
  readonly after: RawObject | undefined
}

interface Held {
  readonly resource: Resource
  readonly object: RawObject
}

const refuse = (code: number, reason: string, message: string): never => {
  throw new ApiError({ code, reason, message })
}

/** As if it had crossed the wire: nothing is shared with the caller, and undefined fields are gone. */
const received = (body: JsonObject): JsonObject => JSON.parse(JSON.stringify(body))

const decodeMeta = Schema.decodeUnknownEither(ObjectMeta)

const metadataOf = (value: unknown): ObjectMeta => {
  const decoded = decodeMeta(value)
  return decoded._tag === "Right" ? decoded.right : refuse(400, "BadRequest", "the object's metadata is malformed")
}

const withoutUndefined = <A extends object>(object: A): A =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as A

/** Shares its fields with the versions before it, which makes comparing them cheap. */
const objectOf = (body: JsonObject, metadata: ObjectMeta): RawObject =>
  withoutUndefined({ ...body, metadata: withoutUndefined(metadata) })

/** The fields of `previous` that `next` no longer has, as a merge patch that removes them. */
const withdrawn = (previous: unknown, next: unknown): JsonObject =>
  Object.fromEntries(
    Object.entries(recordOf(previous)).flatMap(([key, value]): Array<[string, unknown]> => {
      const now = recordOf(next)[key]
      if (!Predicate.isRecord(value)) return now === undefined ? [[key, null]] : []
      const inner = withdrawn(value, now)
      return Object.keys(inner).length > 0 ? [[key, inner]] : []
    }),
  )

/** Drops the maps that a withdrawal left empty, as the real server does. */
const pruned = (value: unknown, removals: unknown, kept: unknown): unknown => {
  if (!Predicate.isRecord(value) || !Predicate.isRecord(removals)) return value
  const entries = Object.entries(value).map(
    ([key, inner]) => [key, pruned(inner, removals[key], recordOf(kept)[key])] as const,
  )
  const left = entries.filter(([, inner]) => inner !== undefined)
  return left.length === 0 && kept === undefined ? undefined : Object.fromEntries(left)
}

const subdomain = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/
const labelValue = /^(?=.{0,63}$)([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$/

const checkMetadata = (
  { group }: Resource,
  { name, labels = {}, ownerReferences = [] }: RawObject["metadata"],
): void => {
  const invalid = (problem: string) => refuse(422, "Invalid", `"${name}" is invalid: ${problem}`)
  if (group !== "rbac.authorization.k8s.io" && !subdomain.test(name))
    invalid("the name must be a lower-case DNS subdomain")
  const bad = Object.values(labels).find((value) => !labelValue.test(value))
  if (bad !== undefined) invalid(`"${bad}" is not a label value`)
  if (ownerReferences.filter(({ controller }) => controller).length > 1) invalid("only one owner can be its controller")
}

export const selects = ({ namespace, labels }: Selection, object: RawObject | undefined): boolean =>
  object !== undefined &&
  (namespace === undefined || object.metadata.namespace === namespace) &&
  hasLabels(object.metadata, labels)

/**
 * A stand-in for an API server's storage rules: versions, conflicts, status, generation and finalizers. It serves any
 * kind, and checks no schema. Its methods are synchronous and throw `ApiError`.
 */
export class MemoryServer {
  version = 0
  history: Array<Revision> = []
  private readonly collections = new Map<string, Map<string, Held>>()
  private readonly listeners = new Set<(revision: Revision) => void>()
  private incarnations = new Map<string, number>()
  private applied = new Map<string, JsonObject>()

  constructor(
    readonly name: string,
    private readonly now: () => number,
  ) {
    this.create(Namespace, { metadata: { name: "default" } })
  }

  /** A server with the same objects and past, and no listeners. Objects are never changed in place, so they are shared. */
  copy(now: () => number): MemoryServer {
    const copy = new MemoryServer(this.name, now)
    copy.version = this.version
    copy.history = [...this.history]
    copy.incarnations = new Map(this.incarnations)
    copy.applied = new Map(this.applied)
    for (const [name, collection] of this.collections) copy.collections.set(name, new Map(collection))
    return copy
  }

  find(resource: Resource, ref: Ref): RawObject | undefined {
    return this.collectionOf(resource).get(resource.scope === "Cluster" ? ref.name : keyOf(ref))?.object
  }

  get(resource: Resource, ref: Ref): RawObject {
    return this.find(resource, ref) ?? refuse(404, "NotFound", `${qualifiedName(resource)} "${ref.name}" not found`)
  }

  list(resource: Resource, selection: Selection = {}): Array<RawObject> {
    const within = resource.scope === "Cluster" ? { ...selection, namespace: undefined } : selection
    return [...this.collectionOf(resource)]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([, { object }]) => (selects(within, object) ? [object] : []))
  }

  all(): Array<Held> {
    return [...this.collections.values()].flatMap((collection) => [...collection.values()])
  }

  /** Calls `listener` within each write, so it must not write itself. */
  listen(listener: (revision: Revision) => void): () => void {
    this.listeners.add(listener)
    return () => this.listeners.delete(listener)
  }

  create(resource: Resource, sent: JsonObject): RawObject {
    const body = received(sent)
    const given = recordOf(body.metadata)
    const ref = {
      name: `${given.name ?? ""}`,
      namespace: resource.scope === "Cluster" ? undefined : `${given.namespace ?? ""}`,
    }
    if (!ref.name) refuse(422, "Invalid", "metadata.name is required")
    if (ref.namespace === "") refuse(405, "MethodNotAllowed", `a ${resource.kind} needs a namespace`)
    if (ref.namespace && this.get(Namespace, { name: ref.namespace }).metadata.deletionTimestamp) {
      refuse(403, "Forbidden", `the namespace ${ref.namespace} is being terminated`)
    }
    if (this.find(resource, ref))
      refuse(409, "AlreadyExists", `${qualifiedName(resource)} "${ref.name}" already exists`)
    // The same story gives the same uids, so that names derived from them can be compared between runs.
    const id = `${this.name} ${qualifiedName(resource)} ${keyOf(ref)}`
    this.incarnations.set(id, (this.incarnations.get(id) ?? 0) + 1)
    const uid = digest([id, this.incarnations.get(id)]).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5")
    const generation = ["", "events.k8s.io", "coordination.k8s.io"].includes(resource.group) ? undefined : 1
    const system = { uid, resourceVersion: "", generation, creationTimestamp: timestamp(this.now()) }
    const metadata = {
      ...given,
      ...ref,
      ...system,
      deletionTimestamp: undefined,
      deletionGracePeriodSeconds: undefined,
    }
    const status = resource.statusSubresource ? undefined : body.status
    return this.store(
      resource,
      undefined,
      objectOf({ ...body, apiVersion: apiVersionOf(resource), kind: resource.kind, status }, metadataOf(metadata)),
    )
  }

  /** A merge patch. With a `metadata.resourceVersion`, it holds only for that version. */
  patch(resource: Resource, ref: Ref, patch: JsonObject, subresource?: "status"): RawObject {
    const before = this.get(resource, ref)
    if (subresource && !resource.statusSubresource) refuse(404, "NotFound", `${resource.plural} have no /status`)
    return this.update(resource, before, recordOf(merge(before, received(patch))), subresource)
  }

  /** Forced server-side apply, with every list atomic. */
  apply(resource: Resource, ref: Ref, sent: JsonObject, manager = "user"): RawObject {
    const body = received(sent)
    const before = this.find(resource, ref)
    const { uid, ...metadata } = recordOf(body.metadata)
    if (uid !== undefined && !before) refuse(409, "Conflict", `uid mismatch: no ${resource.kind} "${ref.name}" exists`)
    const intent = { ...body, metadata }
    const removals = withdrawn(before && this.applied.get(before.metadata.uid)?.[manager], intent)
    const after = before
      ? this.update(resource, before, recordOf(pruned(merge(merge(before, removals), body), removals, intent)))
      : this.create(resource, body)
    this.applied.set(after.metadata.uid, { ...this.applied.get(after.metadata.uid), [manager]: intent })
    return after
  }

  /** Gives the object back if it lingers. */
  delete(resource: Resource, ref: Ref, uid?: string): RawObject | undefined {
    const before = this.get(resource, ref)
    const { metadata } = before
    if (uid !== undefined && uid !== metadata.uid)
      refuse(409, "Conflict", `the uid of "${ref.name}" is ${metadata.uid}, not ${uid}`)
    if (metadata.deletionTimestamp) return before
    const isNamespace = qualifiedName(resource) === qualifiedName(Namespace)
    if (!isNamespace && !metadata.finalizers?.length) return void this.remove(resource, before)
    const marks = {
      deletionTimestamp: timestamp(this.now()),
      // A namespace lingers until it is empty, which is not expressed by a finalizer in its metadata.
      deletionGracePeriodSeconds: isNamespace ? undefined : 0,
      generation: metadata.generation && metadata.generation + 1,
    }
    return this.store(resource, before, objectOf(before, { ...metadata, ...marks }))
  }

  /** Removes an object whatever holds it. */
  remove(resource: Resource, before: RawObject): void {
    this.collectionOf(resource).delete(keyOf(before.metadata))
    this.applied.delete(before.metadata.uid)
    this.publish({ resource, version: ++this.version, before, after: undefined })
  }

  private update(resource: Resource, before: RawObject, wanted: JsonObject, subresource?: "status"): RawObject {
    const old = before.metadata
    const { labels, annotations, finalizers, ownerReferences, resourceVersion, uid } = equals(wanted.metadata, old)
      ? old
      : metadataOf(wanted.metadata)
    if (resourceVersion !== old.resourceVersion)
      refuse(409, "Conflict", `${qualifiedName(resource)} "${old.name}" has been modified`)
    if (uid !== old.uid) refuse(422, "Invalid", "metadata.uid is immutable")
    if (subresource) return this.store(resource, before, objectOf({ ...before, status: wanted.status }, old))
    if (old.deletionTimestamp && finalizers?.some((name) => !old.finalizers?.includes(name))) {
      refuse(422, "Invalid", "no new finalizers can be added if the object is being deleted")
    }
    const body = { ...wanted, metadata: undefined, status: resource.statusSubresource ? before.status : wanted.status }
    const generation = old.generation && old.generation + (equals(body, { ...before, metadata: undefined }) ? 0 : 1)
    const own = Object.entries({ labels, annotations, finalizers, ownerReferences })
    const filled = Object.fromEntries(
      own.map(([key, value]) => [key, Object.keys(value ?? {}).length > 0 ? value : undefined]),
    )
    const after = objectOf(body, { ...old, ...filled, generation })
    if (!isFinalState(after.metadata)) return this.store(resource, before, after)
    this.remove(resource, before)
    return after
  }

  private store(resource: Resource, before: RawObject | undefined, object: RawObject): RawObject {
    if (before && equals(before, object)) return before
    checkMetadata(resource, object.metadata)
    const after = { ...object, metadata: { ...object.metadata, resourceVersion: `${++this.version}` } }
    this.collectionOf(resource).set(keyOf(after.metadata), { resource, object: after })
    this.publish({ resource, version: this.version, before, after })
    return after
  }

  private publish(revision: Revision): void {
    this.history.push(revision)
    for (const listener of [...this.listeners]) listener(revision)
  }

  private collectionOf(resource: Resource): Map<string, Held> {
    const name = qualifiedName(resource)
    const known = this.collections.get(name)
    if (known) return known
    const collection = new Map<string, Held>()
    this.collections.set(name, collection)
    return collection
  }
}
