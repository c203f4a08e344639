import { Deferred, Duration, Effect, Exit, FiberId, FiberSet, type Scope } from "effect"
import type { Api, RawObject, Selection } from "./Api.js"
import * as Entry from "./Entry.js"
import { Informer } from "./Informer.js"
import { type Kind, qualifiedName, type Resource } from "./Kind.js"
import { type HasMetadata, hasLabels, isFinalState, keyOf, type Ref } from "./Meta.js"
import { CurrentReader } from "./Reader.js"
import { sharer } from "./Sharing.js"
import type { WriteResult } from "./Store.js"
import type { WatchState } from "./Telemetry.js"

/** What a write left on the server: an object, or no object with this uid. */
type Written = RawObject | { readonly gone: string }

/** A `conditional` write holds only for the version that was read, or only if there is no object. */
export type Manner = "conditional" | "apply" | "delete"

export interface Cache {
  readonly selectionOf: <Body, Input>(kind: Kind<Body, Input>) => Selection
  /** The kind's informer, which starts on first use. It holds `Entry<Body>`, or only metadata. */
  readonly informerOf: <Body, Input>(kind: Kind<Body, Input>) => Informer<HasMetadata>
  /** The same as `Entry.decode`, but without doing it again for a version that the kind's store has. */
  readonly decode: <Body, Input>(kind: Kind<Body, Input>, object: RawObject) => Entry.Entry<Body>
  /** Runs a write and shows its result to every store of the resource, ahead of their watches. */
  readonly write: <A extends Written, E>(
    resource: Resource,
    ref: Ref,
    manner: Manner,
    write: Effect.Effect<A, E>,
  ) => Effect.Effect<A, E>
  readonly watches: () => ReadonlyArray<WatchState>
}

/** The server ignores a namespace that is given for a cluster-scoped object. */
export const keyIn = (resource: Resource, ref: Ref): string => (resource.scope === "Cluster" ? ref.name : keyOf(ref))

interface View {
  readonly informer: Informer<HasMetadata>
  readonly selection: Selection
  readonly convert: (object: RawObject) => HasMetadata
}

/** The informers of one cluster. */
export const make = (
  api: Api,
  options: {
    readonly cluster: string
    readonly namespace: string | undefined
    readonly outageAfter?: Duration.DurationInput | undefined
  },
): Effect.Effect<Cache, never, Scope.Scope> =>
  Effect.gen(function* () {
    const clock = yield* Effect.clock
    const now = () => clock.unsafeCurrentTimeMillis()
    const outageMillis = Duration.toMillis(options.outageAfter ?? Duration.infinity)
    const byKind = new Map<object, View>()
    const byResource = new Map<string, Array<View>>()
    const viewsOf = (resource: Resource) => byResource.get(qualifiedName(resource)) ?? []
    const informers = () => [...byKind.values()].map((view) => view.informer)
    let closed = false
    // Informers run in the context of the cache, not of the reconcile that happened to read first.
    const fork = yield* FiberSet.makeRuntime<never>()
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        closed = true
        for (const informer of informers()) informer.close()
      }),
    )

    const selectionOf: Cache["selectionOf"] = ({ scope, labels, metadataOnly }) => ({
      namespace: scope === "Namespaced" ? options.namespace : undefined,
      labels,
      metadataOnly,
    })

    const informerOf: Cache["informerOf"] = (kind) => {
      const known = byKind.get(kind)
      if (known) return known.informer
      const selection = selectionOf(kind)
      const share = sharer()
      const convert = (raw: RawObject): HasMetadata => {
        // A write's version comes twice, in its reply and in the watch, and a second list repeats nearly all.
        const held = sameVersionIn(informer, raw)
        if (held) return held
        const entry = kind.metadataOnly ? { metadata: Entry.slim(raw.metadata) } : Entry.decode(kind, raw)
        return Entry.faultOf(entry) ? entry : share(entry)
      }
      const source = { api, cluster: options.cluster, resource: kind, selection, convert, now, outageMillis }
      const informer: Informer<HasMetadata> = new Informer(source, Deferred.unsafeMake(FiberId.none))
      const view = { informer, selection, convert }
      byKind.set(kind, view)
      byResource.set(qualifiedName(kind), [...viewsOf(kind), view])
      if (closed) informer.close()
      else fork(Effect.scoped(informer.run))
      return informer
    }

    const decode = <Body, Input>(kind: Kind<Body, Input>, raw: RawObject) => {
      const view = kind.metadataOnly ? undefined : byKind.get(kind)
      // The store holds what `Entry.decode` made with this kind.
      return (view && (sameVersionIn(view.informer, raw) as Entry.Entry<Body> | undefined)) ?? Entry.decode(kind, raw)
    }

    const write: Cache["write"] = (resource, ref, manner, write) =>
      Effect.flatMap(CurrentReader, ({ reader, quiet = false }) => {
        const key = keyIn(resource, ref)
        const begun = new Map(viewsOf(resource).map((view) => [view, view.informer.store.beginWrite(key, reader)]))
        return Effect.onExit(write, (exit) =>
          Effect.sync(() => {
            // A store that opened during the write may have listed before it was applied.
            for (const view of viewsOf(resource)) {
              const end = begun.get(view) ?? view.informer.store.beginWrite(key, reader)
              end(Exit.isSuccess(exit) ? resultFor(view, exit.value, manner, quiet) : { _tag: "Unknown" })
            }
          }),
        )
      })

    return { selectionOf, informerOf, decode, write, watches: () => informers().map((informer) => informer.state()) }
  })

const sameVersionIn = ({ store }: Informer<HasMetadata>, { metadata }: RawObject): HasMetadata | undefined => {
  const held = store.get(keyOf(metadata))
  return held?.metadata.resourceVersion === metadata.resourceVersion ? held : undefined
}

const isGone = (written: Written): written is { readonly gone: string } => !("metadata" in written)

const resultFor = (
  { selection, convert }: View,
  written: Written,
  manner: Manner,
  quiet: boolean,
): WriteResult<HasMetadata> => {
  if (isGone(written)) return { _tag: "Gone", uid: written.gone }
  const { metadata } = written
  if (isFinalState(metadata)) return { _tag: "Gone", uid: metadata.uid }
  const inNamespace = selection.namespace === undefined || selection.namespace === metadata.namespace
  return inNamespace && hasLabels(metadata, selection.labels)
    ? {
        _tag: "Stored",
        object: convert(written),
        quiet: quiet && manner === "conditional",
        applied: manner === "apply",
      }
    : { _tag: "Left", resourceVersion: metadata.resourceVersion }
}
