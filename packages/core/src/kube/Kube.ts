import { Context, type Duration, Effect, Layer, type Scope } from "effect"
import type { Api, RawObject } from "./Api.js"
import * as Audit from "./Audit.js"
import * as Cache from "./Cache.js"
import type { Connection } from "./Connection.js"
import { isConflict, isNotFound, type KubeconfigError, type KubeError } from "./Errors.js"
import type { Options as HttpOptions } from "./HttpApi.js"
import * as HttpApi from "./HttpApi.js"
import * as Intent from "./Intent.js"
import { type MergePatch, merge } from "./Json.js"
import { apiVersionOf, type Draft, type Kind, type Resource, type Stored } from "./Kind.js"
import * as Kubeconfig from "./Kubeconfig.js"
import type { HasMetadata, ObjectMeta, Ref } from "./Meta.js"
import { quietly } from "./Reader.js"
import { cachedReads, liveReads, type Reads, whole } from "./Reads.js"
import { Rehearsal } from "./Rehearsal.js"
import type { Change } from "./Store.js"
import type { WatchState } from "./Telemetry.js"

export type { QueryOf, Reads } from "./Reads.js"

type Result<A> = Effect.Effect<A, KubeError>

/**
 * One cluster. Reads come from a cache that is never older than this client's last write, and inside a reconcile
 * they are tracked: a change to what was read, or to what was looked for and not found, runs it again.
 */
export interface KubeClient extends Reads {
  /** The same reads from the server, untracked and in any namespace: for what must be certain before destroying. */
  readonly live: Reads
  readonly create: <Body, Input>(kind: Kind<Body, Input>, draft: NoInfer<Draft<Input>>) => Result<Stored<Body>>
  /**
   * Server-side apply, forced. Send the whole intent: a field that was applied before and is now left out is removed.
   * Nothing is sent while the cached object has all of it. With `drift: "ignore"`, for objects whose owner rewrites
   * our fields, nothing is sent until the intent itself changes.
   */
  readonly apply: <Body, Input>(
    kind: Kind<Body, Input>,
    draft: NoInfer<Draft<Input>>,
    options?: { readonly drift?: "repair" | "ignore" },
  ) => Result<Stored<Body>>
  /** A merge patch that holds only if `object` is still the current version; otherwise a `Conflict`. */
  readonly patch: <Body, Input>(
    kind: Kind<Body, Input>,
    object: HasMetadata,
    patch: NoInfer<MergePatch<Draft<Input>>>,
  ) => Result<Stored<Body>>
  /** The same for `status`, whether or not the kind has the subresource. */
  readonly patchStatus: <Body, Input extends { readonly status?: unknown }>(
    kind: Kind<Body, Input>,
    object: HasMetadata,
    status: NoInfer<MergePatch<Input["status"]>>,
  ) => Result<Stored<Body>>
  /** Deletes this very object, never a later one of the same name. It is no error if it is gone or going already. */
  readonly delete: (kind: Resource, object: HasMetadata) => Result<void>
  /** @internal Calls `listener` for each object of the kind, and then for each change, until the scope closes. */
  readonly subscribe: <Body, Input>(
    kind: Kind<Body, Input>,
    listener: (change: Change) => void,
  ) => Effect.Effect<void, never, Scope.Scope>
  readonly watches: Effect.Effect<ReadonlyArray<WatchState>>
  readonly api: Api
}

export interface Options extends HttpOptions {
  /** Names the cluster in logs and metrics. Default: `control-plane`. */
  readonly cluster?: string | undefined
  /** Cache only this namespace. A read that names another goes to the server, untracked. Default: all. */
  readonly namespace?: string | undefined
  /**
   * When a watch has failed for this long, its readers are woken, and cached reads fail with the reason until the
   * server is back. Default: they go on giving what was last known.
   */
  readonly outageAfter?: Duration.DurationInput | undefined
}

/** The cluster that holds the objects being reconciled. */
export class Kube extends Context.Tag("@infra/core/Kube")<Kube, KubeClient>() {
  /** A client of the server that `connection` leads to. Its watches end with the scope. */
  static connect(connection: Connection, options: Options): Effect.Effect<KubeClient, never, Scope.Scope> {
    return Effect.flatMap(HttpApi.make(connection, options), (api) => Kube.make(api, options))
  }

  static make(
    api: Api,
    options: Pick<Options, "cluster" | "namespace" | "outageAfter"> = {},
  ): Effect.Effect<KubeClient, never, Scope.Scope> {
    const { cluster = "control-plane", namespace, outageAfter } = options
    return Effect.flatMap(Rehearsal, ({ stage }) => {
      const used = stage?.draft(api, cluster) ?? api
      // The control plane has an audit log of its own, and its status and Lease writes would drown the rest.
      const audited = cluster === "control-plane" ? used : Audit.writesOf(used, cluster)
      return Effect.map(Cache.make(used, { cluster, namespace, outageAfter }), (cache) => clientOf(audited, cache))
    })
  }

  /** Connects by `kubeconfig`, else `KUBECONFIG`, else the pod's service account, else `~/.kube/config`. */
  static layer(options: Options & { readonly kubeconfig?: string | undefined }): Layer.Layer<Kube, KubeconfigError> {
    return Layer.scoped(
      Kube,
      Effect.flatMap(Kubeconfig.load(options.kubeconfig), (connection) => Kube.connect(connection, options)),
    )
  }
}

const clientOf = (api: Api, cache: Cache.Cache): KubeClient => {
  const live = liveReads(api)
  const { keep, ...cached } = cachedReads(cache, live)

  const write = <Body, Input>(kind: Kind<Body, Input>, ref: Ref, manner: Cache.Manner, request: Result<RawObject>) =>
    Effect.flatMap(cache.write(kind, ref, manner, request), (raw) => whole(cache.decode(kind, raw)))

  const manifestOf = (resource: Resource, draft: object) => ({
    apiVersion: apiVersionOf(resource),
    kind: resource.kind,
    ...draft,
  })

  const patch = <Body, Input>(kind: Kind<Body, Input>, { metadata }: HasMetadata, changes: object, status: boolean) => {
    const given = "metadata" in changes ? changes.metadata : undefined
    const precondition = { resourceVersion: metadata.resourceVersion }
    const body = Object.assign({}, changes, { metadata: Object.assign({}, given, precondition) })
    const subresource = status && kind.statusSubresource ? "status" : undefined
    return write(kind, metadata, "conditional", api.patch(kind, metadata, { type: "merge", body, subresource }))
  }

  const apply = <Body, Input>(
    kind: Kind<Body, Input>,
    draft: Draft<Input>,
    drift: Intent.Drift,
    current: HasMetadata | undefined,
  ) => {
    // With the uid, an object that was deleted or replaced since it was read is a conflict, and is not brought back.
    const metadata = { uid: current?.metadata.uid, annotations: { [Intent.annotation]: Intent.digestOf(draft, drift) } }
    const body = manifestOf(kind, merge(draft, { metadata }) ?? {})
    return write(kind, draft.metadata, "apply", api.patch(kind, draft.metadata, { type: "apply", body }))
  }

  return {
    ...cached,
    live,
    api,
    watches: Effect.sync(cache.watches),
    create: (kind, draft) =>
      write(kind, draft.metadata, "conditional", api.create(kind, draft.metadata, manifestOf(kind, draft))),
    apply: (kind, draft, { drift = "repair" } = {}) =>
      Effect.matchEffect(keep(kind, draft.metadata), {
        onSuccess: (current) =>
          current && Intent.isMet(current, draft, drift) ? Effect.succeed(current) : apply(kind, draft, drift, current),
        onFailure: (error) => (error._tag === "Malformed" ? apply(kind, draft, drift, undefined) : error),
      }),
    patch: (kind, object, changes) => patch(kind, object, changes as object, false),
    patchStatus: (kind, object, status) => quietly(patch(kind, object, { status }, true)),
    delete: (resource, { metadata }) => {
      if (metadata.deletionTimestamp) return Effect.void
      const request = api.delete(resource, metadata, metadata.uid).pipe(
        // A failed uid precondition is a conflict: ours is gone, and another has its name.
        Effect.catchIf(
          (error) => isNotFound(error) || isConflict(error),
          (error) => (isNotFound(error) ? Effect.succeed(undefined) : confirmReplaced(api, resource, metadata, error)),
        ),
        Effect.map((lingering) => lingering ?? { gone: metadata.uid }),
      )
      return Effect.asVoid(cache.write(resource, metadata, "delete", request))
    },
    subscribe: (kind, listener) =>
      Effect.asVoid(
        Effect.acquireRelease(
          Effect.sync(() => cache.informerOf(kind).store.listen(listener)),
          (stop) => Effect.sync(stop),
        ),
      ),
  }
}

/** Admission can answer a delete with a conflict too, so only a read shows that the object was replaced. */
const confirmReplaced = (api: Api, resource: Resource, metadata: ObjectMeta, conflict: KubeError): Result<undefined> =>
  api.get(resource, metadata).pipe(
    Effect.catchIf(isNotFound, () => Effect.succeed(undefined)),
    Effect.flatMap((now) => (now?.metadata.uid === metadata.uid ? Effect.fail(conflict) : Effect.succeed(undefined))),
  )

/** A client's `subscribe`, for the sibling packages, whose declarations of it leave that out. */
export const subscribe = <Body, Input>(
  client: KubeClient,
  kind: Kind<Body, Input>,
  listener: () => void,
): Effect.Effect<void, never, Scope.Scope> => client.subscribe(kind, listener)
