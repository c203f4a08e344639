import { Effect } from "effect"
import { type Api, listAll } from "./Api.js"
import * as Cache from "./Cache.js"
import * as Entry from "./Entry.js"
import { ApiError, isNotFound, type KubeError } from "./Errors.js"
import type { Kind, Resource, Stored } from "./Kind.js"
import { hasLabels, type ObjectMeta, type Ref } from "./Meta.js"
import { matcher, type Query, type TextPath } from "./Query.js"

type Result<A> = Effect.Effect<A, KubeError>
export type QueryOf<Body> = Query<TextPath<Stored<Body>>>

export interface Reads {
  /** The object, or undefined when there is none. One that does not decode fails with `Malformed`. */
  readonly get: <Body, Input>(kind: Kind<Body, Input>, ref: Ref) => Result<Stored<Body> | undefined>
  /** The matches that decode, in order of namespace and name. */
  readonly list: <Body, Input>(
    kind: Kind<Body, Input>,
    query?: NoInfer<QueryOf<Body>>,
  ) => Result<ReadonlyArray<Stored<Body>>>
  /** The metadata of every match, malformed ones too. Use this to learn whether something exists. */
  readonly listMetadata: <Body, Input>(
    kind: Kind<Body, Input>,
    query?: NoInfer<QueryOf<Body>>,
  ) => Result<ReadonlyArray<ObjectMeta>>
}

export const whole = <Body>(entry: Entry.Entry<Body>): Result<Stored<Body>> =>
  Entry.faultOf(entry) ?? Effect.succeed(entry as Stored<Body>)

const checkPlaced = ({ kind, scope }: Resource, ref: Ref): Result<void> =>
  scope === "Namespaced" && !ref.namespace
    ? new ApiError({ code: 400, reason: "BadRequest", message: `a ${kind} cannot be read without a namespace` })
    : Effect.void

const needsBody = ({ where = {} }: Query): boolean => Object.keys(where).some((path) => !path.startsWith("metadata."))

export const liveReads = (api: Api): Reads => {
  const select = <Body, Input>(kind: Kind<Body, Input>, query: Query, metadataOnly: boolean) => {
    const selection = { namespace: query.namespace, labels: { ...query.labels, ...kind.labels }, metadataOnly }
    return Effect.map(
      listAll(api, kind, selection, (raw) => raw),
      ({ items }) => items.filter(matcher(query)),
    )
  }
  return {
    get: (kind, ref) =>
      Effect.zipRight(checkPlaced(kind, ref), api.get(kind, ref)).pipe(
        Effect.catchIf(isNotFound, () => Effect.succeed(undefined)),
        Effect.flatMap((raw) =>
          raw && hasLabels(raw.metadata, kind.labels) ? whole(Entry.decode(kind, raw)) : Effect.succeed(undefined),
        ),
      ),
    list: (kind, query = {}) =>
      Effect.map(select(kind, query, false), (items) =>
        items.map((raw) => Entry.decode(kind, raw)).filter(Entry.isWhole),
      ),
    listMetadata: (kind, query = {}) =>
      Effect.map(select(kind, query, !needsBody(query)), (items) => items.map(({ metadata }) => Entry.slim(metadata))),
  }
}

/** `keep` is the `get` of an `apply`, whose own write is no news to it. */
export const cachedReads = (cache: Cache.Cache, live: Reads): Reads & { readonly keep: Reads["get"] } => {
  /** A client that watches one namespace must not answer "absent" for the others. */
  const isUnwatched = <Body, Input>(kind: Kind<Body, Input>, namespace: string | undefined) => {
    const watched = cache.selectionOf(kind).namespace
    return watched !== undefined && namespace !== undefined && namespace !== watched
  }

  const select = <Body, Input>(kind: Kind<Body, Input>, query: Query) =>
    Effect.suspend(() => cache.informerOf(kind).read((store, reader) => store.select(query, reader)))

  const watchedPart = <Body, Input, Q extends Query>(kind: Kind<Body, Input>, query: Q): Q => ({
    ...query,
    namespace: query.namespace ?? cache.selectionOf(kind).namespace,
  })

  /** Follows all that could match, for an answer that only the server has. */
  const follow = <Body, Input>(kind: Kind<Body, Input>, { namespace, labels }: Query) =>
    isUnwatched(kind, namespace) ? Effect.void : select(kind, { namespace, labels })

  // The casts hold because a kind's informer stores what `Entry.decode` made with that kind.
  const getBy =
    (how: "get" | "keep") =>
    <Body, Input>(kind: Kind<Body, Input>, ref: Ref) => {
      if (isUnwatched(kind, ref.namespace) || (kind.scope === "Namespaced" && !ref.namespace))
        return live.get(kind, ref)
      return Effect.flatMap(
        Effect.suspend(() =>
          cache.informerOf(kind).read((store, reader) => store[how](Cache.keyIn(kind, ref), reader)),
        ),
        (entry) => {
          if (!entry) return Effect.succeed(undefined)
          return kind.metadataOnly ? live.get(kind, ref) : whole(entry as Entry.Entry<Body>)
        },
      )
    }

  return {
    get: getBy("get"),
    keep: getBy("keep"),
    list: <Body, Input>(kind: Kind<Body, Input>, query: QueryOf<Body> = {}) =>
      kind.metadataOnly || isUnwatched(kind, query.namespace)
        ? Effect.zipRight(follow(kind, query), live.list(kind, watchedPart(kind, query)))
        : Effect.map(select(kind, query), (entries) => (entries as Array<Entry.Entry<Body>>).filter(Entry.isWhole)),
    listMetadata: (kind, query = {}) => {
      return (kind.metadataOnly && needsBody(query)) || isUnwatched(kind, query.namespace)
        ? Effect.zipRight(follow(kind, query), live.listMetadata(kind, watchedPart(kind, query)))
        : Effect.map(select(kind, query), (entries) => entries.map(({ metadata }) => metadata))
    },
  }
}
