import { ApiError, isConflict, isNotFound, Json, Kind, type KubeError, type StringMap } from "@infra/core"
import { checkWriteGuard, managed, maybe, Pods, Quantity } from "@infra/core/internal"
import { Clock, Effect, Option, Schema } from "effect"
import { labels } from "../api/Common.js"
import { type Departure, type PodState, type PodView, reasons, type Size } from "../fleet/View.js"
import type { Home, Task } from "../pools/Home.js"
import { components } from "../pools/Isolation.js"

// A pool's TiDB pods. Their labels and annotations are all that is stored of who has which, and of where each is going.

const Limits = Schema.Struct({ cpu: Quantity.Quantity, memory: Quantity.Quantity })
const Spec = Schema.Struct({
  nodeName: maybe(Schema.String),
  containers: Schema.Array(Schema.Struct({ resources: Schema.Struct({ limits: Limits }) })),
})
export type Spec = typeof Spec.Encoded

export const TidbPod = Kind.withLabels(
  Kind.make({ apiVersion: "v1", kind: "Pod", schema: Schema.Struct({ spec: Spec, status: maybe(Pods.Status) }) }),
  { ...managed, ...components.tidb },
)
export type TidbPod = Kind.Type<typeof TidbPod>

export const annotations = {
  since: "serverless.pingcap.com/state-since",
  port: "serverless.pingcap.com/port",
  /** On one that was started for its keyspace, and so needs no activation. */
  cold: "serverless.pingcap.com/cold",
  /** The cores that it may grow to. */
  capacity: "serverless.pingcap.com/capacity",
  version: "serverless.pingcap.com/tidb-version",
  departure: "serverless.pingcap.com/departure",
  /** When its last move was given up. */
  stranded: "serverless.pingcap.com/move-given-up",
  /** On one that is being drained because nobody could reach it. */
  unreachable: "serverless.pingcap.com/unreachable",
  replaces: "serverless.pingcap.com/replaces",
  request: "serverless.pingcap.com/move-to",
  recommended: "serverless.pingcap.com/recommended",
} as const

const noted = ({ metadata }: TidbPod, what: keyof typeof annotations) => metadata.annotations?.[annotations[what]]

export const isIn =
  (state: PodState) =>
  ({ metadata }: TidbPod): boolean =>
    metadata.labels?.[labels.state] === state
export const revisionOf = ({ metadata }: TidbPod): string => metadata.labels?.[labels.revision] ?? ""
export const sinceOf = (pod: TidbPod): number => Number(noted(pod, "since")) || 0
export const portOf = (pod: TidbPod): number => Number(noted(pod, "port"))
export const capacityOf = (pod: TidbPod): number => Number(noted(pod, "capacity")) || 1
export const versionOf = (pod: TidbPod): string => noted(pod, "version") ?? ""
export const isUnreachable = (pod: TidbPod): boolean => noted(pod, "unreachable") !== undefined
export const isCold = (pod: TidbPod): boolean => noted(pod, "cold") !== undefined
export const hasEnded: (pod: TidbPod) => boolean = Pods.hasEnded

/** Its kubelet's own last word. `Ready` also turns false when only the control plane has lost sight of the node. */
export const healthOf = ({ status }: TidbPod): { readonly isUp: boolean; readonly since: number } => {
  const condition = status?.conditions?.find(({ type }) => type === "ContainersReady")
  return { isUp: condition?.status === "True", since: Date.parse(condition?.lastTransitionTime ?? "") }
}

export const isServing = (pod: TidbPod): boolean => isIn("active")(pod) && healthOf(pod).isUp && !hasEnded(pod)

const State = Schema.Literal("standby", "activating", "active", "draining", "retired", "failed")
const decodeState = Schema.decodeUnknownOption(State)
const decodeDeparture = Schema.decodeUnknownOption(
  Schema.parseJson(
    Schema.Struct({ reason: Schema.Literal(...reasons), since: Schema.Number, to: Schema.optional(Schema.String) }),
  ),
)

export const viewOf = (pod: TidbPod, zone: string | undefined): PodView => {
  const { metadata, spec } = pod
  const { cpu = 0, memory = 0 } = spec.containers[0]?.resources.limits ?? {}
  const departure = noted(pod, "departure")
  return {
    name: metadata.name,
    keyspace: metadata.labels?.[labels.keyspace],
    state: Option.getOrElse(decodeState(metadata.labels?.[labels.state]), () => "failed" as const),
    since: sinceOf(pod),
    revision: revisionOf(pod),
    node: spec.nodeName ?? undefined,
    zone,
    cores: Quantity.amount(cpu),
    bytes: Quantity.amount(memory),
    isUp: healthOf(pod).isUp && !hasEnded(pod),
    hasEnded: hasEnded(pod),
    departure: departure === undefined ? undefined : Option.getOrUndefined(decodeDeparture(departure)),
    strandedAt: Number(noted(pod, "stranded")) || undefined,
    replaces: noted(pod, "replaces"),
    request: noted(pod, "request"),
  }
}

/** Those that are not being deleted. */
export const allIn = ({ target, namespace }: Home, marks?: StringMap): Task<ReadonlyArray<TidbPod>> =>
  Effect.map(target.plane.list(TidbPod, { namespace, labels: marks }), (pods) =>
    pods.filter(({ metadata }) => !metadata.deletionTimestamp),
  )

/** Without those that have failed. */
export const podsOf = (home: Home, keyspace: string): Task<ReadonlyArray<TidbPod>> =>
  Effect.map(allIn(home, { [labels.keyspace]: keyspace }), (pods) => pods.filter((pod) => !isIn("failed")(pod)))

const unlessRaced = <A>(write: Effect.Effect<A, KubeError>) =>
  Effect.catchIf(
    write,
    (error) => isConflict(error) || isNotFound(error),
    () => Effect.succeed(undefined),
  )

type Notes = { readonly [K in keyof typeof annotations]?: string | null }

const annotationsOf = (notes: Notes) =>
  Object.fromEntries(
    Object.entries(annotations).flatMap(([what, key]) => (what in notes ? [[key, notes[what as keyof Notes]]] : [])),
  )

/** Undefined if the pod has changed meanwhile, as it has when another has claimed it. So it is with each change below. */
export const note = ({ target }: Home, pod: TidbPod, notes: Notes, marks?: StringMap): Task<TidbPod | undefined> =>
  unlessRaced(target.plane.patch(TidbPod, pod, { metadata: { labels: marks, annotations: annotationsOf(notes) } }))

export const move = (
  home: Home,
  pod: TidbPod,
  state: PodState,
  claim?: { readonly keyspace: string; readonly replaces: string | undefined },
): Task<TidbPod | undefined> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    note(
      home,
      pod,
      { since: `${now}`, ...(claim?.replaces && { replaces: claim.replaces }) },
      { [labels.state]: state, ...(claim && { [labels.keyspace]: claim.keyspace }) },
    ),
  )

/** An operator's request is used up by the move that it gives. */
export const setDeparture = (home: Home, pod: TidbPod, departure: Departure | undefined): Task<TidbPod | undefined> =>
  note(home, pod, {
    departure: departure ? JSON.stringify(departure) : null,
    ...(departure?.reason === "Requested" && { request: null }),
  })

export const strand = (home: Home, pod: TidbPod, now: number): Task<TidbPod | undefined> =>
  note(home, pod, { departure: null, stranded: `${now}` })

/** Takes its route away, and leaves it the clients that it may still have. */
export const setAside = (home: Home, pod: TidbPod): Task<TidbPod | undefined> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    note(home, pod, { since: `${now}`, unreachable: "true" }, { [labels.state]: "draining" }),
  )

const quantitiesOf = ({ cores, bytes }: Size) => ({
  cpu: Quantity.formatCores(cores),
  memory: Quantity.formatBytes(bytes),
})

/** Notes a size that its node has no room for. */
export const recommend = (home: Home, pod: TidbPod, size: Size): Task<TidbPod | undefined> => {
  const recommended = JSON.stringify(quantitiesOf(size))
  return noted(pod, "recommended") === recommended ? Effect.succeed(undefined) : note(home, pod, { recommended })
}

const decodeContainers = Schema.decodeUnknownSync(
  Schema.Struct({ containers: Schema.Array(Schema.Record({ key: Schema.String, value: Schema.Unknown })) }),
)

/** Where the node cannot do that, the size is only noted. */
export const resize = (home: Home, pod: TidbPod, size: Size): Task<unknown> =>
  Effect.gen(function* () {
    const [{ api }, limits] = [home.target.plane, quantitiesOf(size)]
    // A merge patch replaces the list, and the cache has only a part of it.
    const { spec } = yield* api.get(TidbPod, pod.metadata)
    const containers = decodeContainers(spec).containers.map((one) =>
      Json.merge(one, { resources: { requests: limits, limits } }),
    )
    const body = { metadata: { resourceVersion: pod.metadata.resourceVersion }, spec: { containers } }
    return yield* api.patch(TidbPod, pod.metadata, { type: "merge", subresource: "resize", body })
  }).pipe(
    unlessRaced,
    Effect.catchIf(
      (error) => error instanceof ApiError && error.code === 422,
      ({ message }) =>
        Effect.flatMap(recommend(home, pod, size), (noted) => (noted ? Effect.logWarning(message) : Effect.void)),
    ),
  )

/** A deletion cannot be made to depend on the version that was read, and a claim may come between. Retiring it first can. */
export const discard = (home: Home, pod: TidbPod): Task<TidbPod | undefined> =>
  Effect.tap(
    isIn("retired")(pod) ? Effect.succeed(pod) : move(home, pod, "retired"),
    (retired) => retired && home.target.plane.delete(TidbPod, retired),
  )

/** False while a disruption budget forbids it. */
export const evict = ({ target }: Home, { metadata: { namespace, name, uid } }: TidbPod): Task<boolean> => {
  const eviction = {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { namespace, name },
    deleteOptions: { preconditions: { uid } },
  }
  return Effect.zipRight(
    checkWriteGuard,
    unlessRaced(target.plane.api.request(TidbPod, { namespace, name }, "eviction", eviction)),
  ).pipe(
    Effect.as(true),
    Effect.catchIf(
      (error) => error instanceof ApiError && error.code === 429,
      () => Effect.succeed(false),
    ),
  )
}

/** Gives the pods that the keyspace still had, even those that are stopping. */
export const removeAll = ({ target: { plane }, namespace }: Home, keyspace: string): Task<ReadonlyArray<TidbPod>> =>
  Effect.tap(plane.live.list(TidbPod, { namespace, labels: { [labels.keyspace]: keyspace } }), (pods) =>
    Effect.forEach(pods, (pod) => plane.delete(TidbPod, pod)),
  )
