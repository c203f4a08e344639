import {
  ApiError,
  annotations,
  Cluster,
  type Controller,
  labels as core,
  type HasMetadata,
  Installation,
  type Json,
  type Kind,
  Kube,
  type KubeError,
  Owner,
  Rbac,
  type Ref,
  Stalled,
  type Status,
  type StringMap,
  Waiting,
} from "@infra/core"
import { Conventions, existingParent, notReady, Planes, Target, userFinalizer } from "@infra/core/internal"
import { Effect, type Schema } from "effect"
import { labels } from "../api/Common.js"
import { TiDBPool } from "../api/TiDBPool.js"

// A pool as the controllers of other kinds see it.

export type Services = Target.Services | Planes.Planes

export type Task<A = void, E = never> = Effect.Effect<A, Effect.Effect.Error<Target.Task> | E, Services>

export const permissions: ReadonlyArray<Rbac.Permission> = [
  ...Planes.permissions,
  Rbac.read(Cluster),
  Rbac.read(TiDBPool),
]

/** A pool, and its Cluster with the data plane at hand. */
export interface Home {
  readonly pool: TiDBPool
  readonly owner: Owner.Owner
  readonly target: Target.Target
  /** The pool's own, in the data plane. */
  readonly namespace: string
}

export const namespaceOf = (owner: Owner.Owner): string => Owner.nameFor(owner, "pool")

export const metadataOf = (
  { owner, namespace, pool }: Home,
  name: string,
  more?: StringMap,
): Required<Ref> & { readonly labels: StringMap } => ({
  name,
  namespace,
  labels: { ...Owner.labelsOf(owner), [labels.pool]: pool.metadata.name, ...more },
})

/** Its Cluster, and never a later one of that name. */
export const findPlace = ({ spec, status }: TiDBPool): Target.Task<Target.Place | undefined> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const cluster = (yield* kube.get(Cluster, spec.cluster)) ?? (yield* kube.live.get(Cluster, spec.cluster))
    const place = cluster && (yield* Target.placeOf(cluster))
    return (status.clusterInstance ?? place?.owner.id) === place?.owner.id ? place : undefined
  })

export const reach = (pool: TiDBPool, { cluster }: Target.Place): Task<Home> =>
  Effect.gen(function* () {
    const [owner, target] = [yield* Owner.of(TiDBPool, pool), yield* (yield* Planes.Planes).reach(cluster)]
    return { pool, owner, target, namespace: namespaceOf(owner) }
  })

export const lostCluster = ({ spec: { cluster }, status }: TiDBPool): Stalled | Waiting =>
  status.clusterInstance
    ? new Stalled({
        reason: "DataLost",
        message: `Its Cluster ${cluster.namespace}/${cluster.name} is gone, with every tenant's data`,
      })
    : new Waiting({
        reason: "ClusterNotFound",
        message: `Cluster ${cluster.namespace}/${cluster.name} does not exist; create it`,
      })

/** A pool that has been set up. It need not be Ready: a refused edit stops no tenant. */
export const homeOf = (child: HasMetadata, name: string): Task<Home> =>
  Effect.gen(function* () {
    const pool = yield* existingParent(child, TiDBPool, name)
    const place = pool.status.revision ? yield* findPlace(pool) : yield* notReady(TiDBPool, pool)
    if (!place) return yield* Effect.fail(lostCluster(pool))
    yield* Target.awaitServing(place.cluster)
    return yield* reach(pool, place)
  })

/** The same for a caller that has only its name. */
export const homeNamed = (name: string): Task<Home> =>
  Effect.gen(function* () {
    const pool = yield* (yield* Kube).get(TiDBPool, { name })
    return yield* pool
      ? homeOf(pool, name)
      : new ApiError({ code: 404, reason: "NotFound", message: `TiDBPool ${name} does not exist` })
  })

/** For cleanup. Undefined when it is certain that nothing of the pool's is left in any data plane. */
export const remainsOf = (name: string): Task<Home | undefined> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const pool = (yield* kube.get(TiDBPool, { name })) ?? (yield* kube.live.get(TiDBPool, { name }))
    const place = pool && (yield* findPlace(pool))
    return pool && place && (yield* place.dataPlane.mayHoldWorkloads(place.site))
      ? yield* reach(pool, place)
      : undefined
  })

/** Says by a finalizer that `holder` stands on the object, whose own cleanup then waits. */
export const setHold = <Body, Input>(
  kind: Kind.Kind<Body, Input>,
  object: HasMetadata,
  holder: string,
  isHeld: boolean,
): Task =>
  Effect.gen(function* () {
    const [{ finalizers = [], deletionTimestamp, name }, hold] = [object.metadata, userFinalizer + holder]
    if (finalizers.includes(hold) === isHeld) return
    if (isHeld && deletionTimestamp)
      return yield* new Stalled({ reason: `${kind.kind}Deleting`, message: `${kind.kind} ${name} is being deleted` })
    const others = finalizers.filter((one) => one !== hold)
    const patch = {
      metadata: { finalizers: isHeld ? [...others, hold] : others },
    }
    // Every kind has metadata, which the type of its body does not show.
    yield* (yield* Kube).patch(kind, object, patch as Json.MergePatch<Kind.Draft<Input>>)
  })

/** Whether a pool is of one of the provider types that this process is limited to, if it is. */
export const isServed = (name: string | undefined): Effect.Effect<boolean, KubeError, Kube | Installation> =>
  Effect.gen(function* () {
    const { providerTypes = [] } = yield* Installation
    const pool = name && providerTypes.length > 0 ? yield* (yield* Kube).get(TiDBPool, { name }) : undefined
    const type = pool?.metadata.labels?.[core.providerType]
    return type === undefined || providerTypes.includes(type)
  })

/** Whether the controllers beside a pool's own have anything to do for it. */
export const isTended = (pool: TiDBPool): Effect.Effect<boolean, KubeError, Kube | Installation> =>
  pool.status.revision && !Conventions.isAnnotated(pool, annotations.suspend)
    ? isServed(pool.metadata.name)
    : Effect.succeed(false)

type Common<A> = ReturnType<typeof Conventions.conventions<A & HasMetadata & { readonly status: Status }>>

/** The controller options that the group's kinds share. */
export const conventions = <A extends HasMetadata & { readonly status: Status }>(
  poolOf: (object: A) => string | undefined,
): Common<A> => {
  const common = Conventions.conventions<A>({ served: () => Effect.succeed(true) })
  return {
    ...common,
    skip: (object) => Effect.zipWith(common.skip(object), isServed(poolOf(object)), (skips, ours) => skips || !ours),
  }
}

export type Run<K extends { readonly schema: Schema.Schema.All }> = Controller.Run<
  Extract<Schema.Schema.Type<K["schema"]>, { readonly status: Status }>,
  Schema.Schema.Encoded<K["schema"]>
>
