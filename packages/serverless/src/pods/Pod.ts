import { isConflict, isNotFound, Json, Kind, Waiting } from "@infra/core"
import { managed, maybe, OwnConfigMap, Pods } from "@infra/core/internal"
import { Clock, Effect, Random, Schema } from "effect"
import { labels } from "../api/Common.js"
import * as Blueprint from "../pools/Blueprint.js"
import { type Home, metadataOf, type Task } from "../pools/Home.js"
import { components } from "../pools/Isolation.js"

// A pool's TiDB pods. Their labels are all that is stored of who has which.

export const TidbPod = Kind.withLabels(
  Kind.make({
    apiVersion: "v1",
    kind: "Pod",
    schema: Schema.Struct({ spec: Kind.NoBody, status: maybe(Pods.Status) }),
  }),
  { ...managed, ...components.tidb },
)
export type TidbPod = Kind.Type<typeof TidbPod>

/** Only one that is `active` gets new connections. One that is `retired` is about to be deleted, and cannot be claimed. */
export type State = "standby" | "retired" | "activating" | "active" | "draining"

const annotations = {
  since: "serverless.pingcap.com/state-since",
  port: "serverless.pingcap.com/port",
  /** On one that was started for its keyspace, and so needs no activation. */
  cold: "serverless.pingcap.com/cold",
} as const

export const isIn =
  (state: State) =>
  ({ metadata }: TidbPod): boolean =>
    metadata.labels?.[labels.state] === state
export const sinceOf = ({ metadata }: TidbPod): number => Number(metadata.annotations?.[annotations.since]) || 0
export const portOf = ({ metadata }: TidbPod): number => Number(metadata.annotations?.[annotations.port])
export const isCold = ({ metadata }: TidbPod): boolean => metadata.annotations?.[annotations.cold] !== undefined
export const hasEnded = ({ status }: TidbPod): boolean => status?.phase === "Succeeded" || status?.phase === "Failed"
export const isServing = (pod: TidbPod): boolean => isIn("active")(pod) && Pods.isReady(pod)

const living = (pods: ReadonlyArray<TidbPod>) => pods.filter(({ metadata }) => !metadata.deletionTimestamp)

/** Those that are not on their way out. */
export const podsOf = ({ target, namespace }: Home, keyspace: string): Task<ReadonlyArray<TidbPod>> =>
  Effect.map(target.plane.list(TidbPod, { namespace, labels: { [labels.keyspace]: keyspace } }), living)

export const unusedIn = ({ target, namespace }: Home, state: "standby" | "retired"): Task<ReadonlyArray<TidbPod>> =>
  Effect.map(target.plane.list(TidbPod, { namespace, labels: { [labels.state]: state } }), living)

/** Undefined if the pod has changed meanwhile, as it has when another has claimed it. */
export const move = ({ target }: Home, pod: TidbPod, state: State, keyspace?: string): Task<TidbPod | undefined> =>
  Effect.gen(function* () {
    const marks = { [labels.state]: state, ...(keyspace && { [labels.keyspace]: keyspace }) }
    const metadata = { labels: marks, annotations: { [annotations.since]: `${yield* Clock.currentTimeMillis}` } }
    const moved = target.plane.patch(TidbPod, pod, { metadata })
    return yield* Effect.catchIf(
      moved,
      (error) => isConflict(error) || isNotFound(error),
      () => Effect.succeed(undefined),
    )
  })

const decodeBlueprint = Schema.decodeUnknownOption(Schema.parseJson(Blueprint.Blueprint))

/** Starts a pod for a keyspace, or without one a standby. */
export const create = (home: Home, keyspace?: string): Task<TidbPod> =>
  Effect.gen(function* () {
    const { pool, namespace, target } = home
    const { revision = "" } = pool.status
    const stored = yield* target.plane.get(OwnConfigMap, { namespace, name: Blueprint.configMapOf(revision) })
    const missing = () =>
      new Waiting({ reason: "TiDBPoolNotReady", message: `Waiting for the config of TiDBPool ${pool.metadata.name}` })
    const blueprint = yield* Effect.mapError(decodeBlueprint(stored?.data?.[Blueprint.keys.blueprint]), missing)
    const [now, { first, count }] = [yield* Clock.currentTimeMillis, Blueprint.sqlPorts]
    const port = yield* Random.nextIntBetween(first, first + count)
    const marks = {
      [labels.state]: keyspace ? "activating" : "standby",
      ...(keyspace && { [labels.keyspace]: keyspace }),
    }
    const metadata = {
      ...metadataOf(home, `tidb-${Json.digest([now, yield* Random.next]).slice(0, 12)}`, {
        ...components.tidb,
        [labels.revision]: revision,
        ...marks,
      }),
      annotations: {
        [annotations.since]: `${now}`,
        [annotations.port]: `${port}`,
        ...(keyspace && { [annotations.cold]: "true" }),
      },
    }
    return yield* target.plane.create(TidbPod, {
      metadata,
      spec: Blueprint.podSpecOf(home, blueprint, { revision, port, keyspace }),
    })
  })

export const remove = ({ target }: Home, pod: TidbPod): Task => target.plane.delete(TidbPod, pod)

/** Succeeds when the keyspace has no pod, not even one that is stopping. */
export const removeAll = (home: Home, keyspace: string): Task =>
  Effect.gen(function* () {
    const pods = yield* home.target.plane.live.list(TidbPod, {
      namespace: home.namespace,
      labels: { [labels.keyspace]: keyspace },
    })
    for (const pod of pods) yield* remove(home, pod)
    if (pods.length > 0)
      return yield* new Waiting({ reason: "Removing", message: "Waiting for its pods to stop", recheck: "1 second" })
  })
