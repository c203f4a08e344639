import type { Duplex } from "node:stream"
import { Context, Effect, Schema, type Scope } from "effect"
import type { ApiError, NotLeader, Unreachable } from "./Errors.js"
import type { JsonObject } from "./Json.js"
import type { Resource } from "./Kind.js"
import { type ManagedFields, ObjectMeta, type Ref, type StringMap } from "./Meta.js"

/** An object as the server sent it, of which only the metadata has been decoded. */
export const RawObject = Schema.Struct({ metadata: ObjectMeta }, { key: Schema.String, value: Schema.Unknown })
export type RawObject = JsonObject & { readonly metadata: ObjectMeta }

export interface Selection {
  readonly namespace?: string | undefined
  readonly labels?: StringMap | undefined
  readonly metadataOnly?: boolean | undefined
}

export interface Page {
  readonly items: ReadonlyArray<RawObject>
  readonly resourceVersion: string
  readonly continue?: string | undefined
}

export type WatchEvent =
  | { readonly type: "ADDED" | "MODIFIED" | "DELETED"; readonly object: RawObject }
  | { readonly type: "BOOKMARK"; readonly resourceVersion: string }

type Patch =
  | { readonly type: "merge"; readonly body: JsonObject; readonly subresource?: "status" | "resize" | undefined }
  | { readonly type: "apply"; readonly body: JsonObject }

export type ReadError = ApiError | Unreachable
export type WriteError = ReadError | NotLeader

/** The verbs of one API server, untyped and uncached. `Kube` is built on it; tests swap it for memory. */
export interface Api {
  readonly get: (resource: Resource, ref: Ref) => Effect.Effect<RawObject, ReadError>
  /** @internal Who set which of the object's fields. Every other read leaves that out. */
  readonly managedFields?: (resource: Resource, ref: Ref) => Effect.Effect<ReadonlyArray<ManagedFields>, ReadError>
  /** A consistent read: it names no `resourceVersion`. */
  readonly list: (
    resource: Resource,
    options: Selection & { readonly limit?: number | undefined; readonly continue?: string | undefined },
  ) => Effect.Effect<Page, ReadError>
  /** Delivers the changes after `resourceVersion`, and succeeds when the server ends the watch in good order. */
  readonly watch: (
    resource: Resource,
    options: Selection & { readonly resourceVersion: string },
    onEvent: (event: WatchEvent) => void,
  ) => Effect.Effect<void, ReadError>
  readonly create: (resource: Resource, ref: Ref, body: JsonObject) => Effect.Effect<RawObject, WriteError>
  readonly patch: (resource: Resource, ref: Ref, patch: Patch) => Effect.Effect<RawObject, WriteError>
  /** Deletes the object with this `uid`, or without one whatever has the name. Gives it back if it lingers. */
  readonly delete: (
    resource: Resource,
    ref: Ref,
    uid: string | undefined,
  ) => Effect.Effect<RawObject | undefined, WriteError>
  /** Posts to a subresource that answers with something else than the object, such as a token. */
  readonly request: (
    resource: Resource,
    ref: Ref,
    subresource: string,
    body: JsonObject,
  ) => Effect.Effect<unknown, ReadError>
  /** Posts an object that is answered and never stored, such as a TokenReview. */
  readonly review: (resource: Resource, body: JsonObject) => Effect.Effect<unknown, ReadError>
  /** The server's Kubernetes version, such as `v1.34.3`. */
  readonly version: Effect.Effect<string, ReadError>
  /** Its own metrics, in Prometheus's text format. */
  readonly metrics?: Effect.Effect<string, ReadError>
  /** One TCP connection to a port of a pod, until the scope closes. */
  readonly portForward: (pod: Ref, port: number) => Effect.Effect<Duplex, ReadError, Scope.Scope>
  /** The last lines that a container has written to stdout and stderr. They go with the pod, or with its node. */
  readonly logs: (
    pod: Ref,
    options: { readonly container: string; readonly tailLines: number },
  ) => Effect.Effect<string, ReadError>
  /** Makes later requests use new connections, for a caller that has given up on an answer. */
  readonly reconnect: Effect.Effect<void>
}

/** Checked just before each write to Kubernetes or a cloud. Without leader election it always passes. */
export class WriteGuard extends Context.Reference<WriteGuard>()("@infra/core/WriteGuard", {
  defaultValue: (): { readonly check: Effect.Effect<void, NotLeader> } => ({ check: Effect.void }),
}) {}

export const checkWriteGuard: Effect.Effect<void, NotLeader> = Effect.flatMap(WriteGuard, (guard) => guard.check)

/** Reads a whole collection in pages, which keeps each parse short enough not to starve timers. */
export const listAll = <A>(
  api: Api,
  resource: Resource,
  selection: Selection,
  convert: (object: RawObject) => A,
): Effect.Effect<{ readonly items: ReadonlyArray<A>; readonly resourceVersion: string }, ReadError> => {
  const read = (limit: number | undefined) =>
    Effect.gen(function* () {
      let page = yield* api.list(resource, { ...selection, limit })
      const items = page.items.map(convert)
      while (page.continue) {
        page = yield* api.list(resource, { ...selection, limit, continue: page.continue })
        for (const item of page.items) items.push(convert(item))
      }
      return { items, resourceVersion: page.resourceVersion }
    })
  // A continue token can expire midway, and pages from two snapshots must not be mixed.
  return Effect.catchIf(
    read(500),
    (error) => error._tag === "ApiError" && error.code === 410,
    () => read(undefined),
  )
}
