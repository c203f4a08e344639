import { Cluster, Kind, type KubeError, Namespace, Network, type RawObject } from "@infra/core"
import { Deferred, Effect, Schema, type Scope } from "effect"
import * as Manifests from "../../packages/sandbox/src/kubernetes/Manifests.js"
import type { SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import { inBench } from "../harness/Child.js"
import type { Server } from "../harness/Server.js"

// The users of the fleet: what they declare, what they change, and what they see of it.

export interface Size {
  readonly clusters: number
  readonly networks: number
}

type Job<A = void> = Effect.Effect<A, KubeError>

export interface Tenants {
  readonly createNetworks: Job
  readonly createClusters: Job
  /** Edits the next Cluster, and gives the effect that waits for its status to show that edit. */
  readonly change: Job<Effect.Effect<void>>
  /** Succeeds when every Cluster is Ready for its latest spec. */
  readonly settled: Effect.Effect<void>
}

/** So many Clusters are being created at any moment, whatever the size of the fleet. */
const beingCreated = 250

/** One in ten has encryption, a public endpoint and PrivateLink. The others are the quickstart's. */
const hasFeatures = (index: number): boolean => index % 10 === 0

const specOf = (index: number) => ({
  network: "main",
  version: "v8.5.5",
  tidb: { replicas: 2, cpu: 4, memory: "16Gi" },
  tikv: { replicas: 3, cpu: 4, memory: "16Gi", storage: "200Gi" },
  ...(hasFeatures(index) && {
    encryption: { enabled: true },
    access: { public: { allowedCidrs: ["203.0.113.0/24"] }, privateLink: { allowedAccounts: ["222222222222"] } },
  }),
})

/** A tenth of the edits go to a Service and a NetworkPolicy, and a fiftieth start a scale-out. */
const editOf = (index: number, round: number) => {
  if (hasFeatures(index)) return { access: { public: { allowedCidrs: [`198.51.100.${round}/32`] } } }
  return index % 50 === 1 ? { tidb: { replicas: 3 + round } } : { deletionProtection: round % 2 === 0 }
}

const Condition = Schema.Struct({ type: Schema.String, status: Schema.String, observedGeneration: Schema.Number })
const decodeStatus = Schema.decodeUnknownSync(
  Schema.UndefinedOr(Schema.Struct({ conditions: Schema.optional(Schema.Array(Condition)) })),
)

/** The generations that an object's status has answered, and is Ready for. */
const standingOf = ({ status }: RawObject) => {
  const ready = decodeStatus(status)?.conditions?.find(({ type }) => type === "Ready")
  const answered = ready?.observedGeneration ?? 0
  return { answered, ready: ready?.status === "True" ? answered : 0 }
}

/** Watches a kind that has no objects yet, and gives the way to wait for one's status. */
const follow = ({ kube: { api } }: Server, kind: Kind.Resource) =>
  Effect.gen(function* () {
    const seen = new Map<string, ReturnType<typeof standingOf>>()
    const news = new Map<string, Deferred.Deferred<void>>()
    let { resourceVersion } = yield* api.list(kind, {})
    const watch = Effect.suspend(() =>
      api.watch(kind, { resourceVersion }, (event) => {
        resourceVersion = event.type === "BOOKMARK" ? event.resourceVersion : event.object.metadata.resourceVersion
        if (event.type === "BOOKMARK") return
        const { uid } = event.object.metadata
        const awaited = news.get(uid)
        seen.set(uid, standingOf(event.object))
        news.delete(uid)
        if (awaited) Deferred.unsafeDone(awaited, Effect.void)
      }),
    )
    yield* Effect.forkScoped(Effect.forever(Effect.ignoreLogged(watch)))
    return (stage: "answered" | "ready", { metadata: { uid, generation = 0 } }: RawObject) =>
      Effect.gen(function* () {
        const id = yield* Effect.fiberId
        while ((seen.get(uid)?.[stage] ?? 0) < generation) {
          const next = news.get(uid) ?? Deferred.unsafeMake<void>(id)
          news.set(uid, next)
          yield* next
        }
      })
  })

const upTo = (count: number): Array<number> => Array.from({ length: count }, (_, index) => index)

export const make = (server: Server, size: Size): Effect.Effect<Tenants, KubeError | SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const { api } = server.kube
    yield* Manifests.apply(server, yield* Manifests.read(inBench("../examples/platform-aws.yaml"), Manifests.Manifest))
    const [networkIs, clusterIs] = [yield* follow(server, Network), yield* follow(server, Cluster)]
    const create = (kind: Kind.Resource, metadata: { name: string; namespace?: string }, spec?: object) =>
      api.create(kind, metadata, { apiVersion: Kind.apiVersionOf(kind), kind: kind.kind, metadata, spec })
    const refOf = (index: number) => ({
      namespace: `tenant-${Math.floor((index * size.networks) / size.clusters)}`,
      name: `db-${index}`,
    })
    // A stride that shares no factor with the size reaches every Cluster once in each round, and spreads over the Networks.
    const nth = (turn: number) => (turn * 773) % size.clusters
    const latest = new Map<number, RawObject>()
    let changes = 0

    const createNetwork = (index: number) =>
      Effect.gen(function* () {
        const namespace = `tenant-${index}`
        const spec = { provider: "aws-main", project: namespace, region: "us-west-2", cidr: "10.20.0.0/16" }
        yield* create(Namespace, { name: namespace })
        yield* networkIs("ready", yield* create(Network, { namespace, name: "main" }, spec))
      })
    const createCluster = (index: number) =>
      Effect.flatMap(create(Cluster, refOf(index), specOf(index)), (created) => clusterIs("ready", created))

    return {
      createNetworks: Effect.forEach(upTo(size.networks), createNetwork, { concurrency: "unbounded", discard: true }),
      createClusters: Effect.forEach(upTo(size.clusters).map(nth), createCluster, {
        concurrency: beingCreated,
        discard: true,
      }),
      change: Effect.suspend(() => {
        const [index, round] = [nth(changes), Math.floor(changes++ / size.clusters)]
        return Effect.map(
          api.patch(Cluster, refOf(index), { type: "merge", body: { spec: editOf(index, round) } }),
          (edited) => {
            latest.set(index, edited)
            return clusterIs("answered", edited)
          },
        )
      }),
      settled: Effect.suspend(() =>
        Effect.forEach(latest.values(), (edited) => clusterIs("ready", edited), { discard: true }),
      ),
    }
  })
