import { Kube, type Metrics, Rbac, type Ref, Waiting } from "@infra/core"
import { Fields, Instruments, isDatabaseAtFault, Pods } from "@infra/core/internal"
import { Clock, Deferred, Duration, Effect, Exit, FiberId, FiberSet, Schedule, Schema, type Scope } from "effect"
import { labels } from "../api/Common.js"
import { Keyspace } from "../api/Keyspace.js"
import { NodeScore } from "../api/NodeScore.js"
import { Branch, isQuotaSpent, ServerlessCluster, type Tenant } from "../api/Tenant.js"
import type { Collector } from "../audit/Collector.js"
import { AuditRecord } from "../audit/Files.js"
import * as Pod from "../pods/Pod.js"
import { Tidb } from "../pods/Tidb.js"
import { startMillis, wake } from "../pods/Wake.js"
import * as Home from "../pools/Home.js"
import { isSuspended } from "../tenants/Find.js"
import { type Call, type Methods, method } from "./Method.js"
import { Refusal } from "./Refusal.js"

export const permissions: ReadonlyArray<Rbac.Permission> = [
  ...Home.permissions,
  ...[ServerlessCluster, Branch, Keyspace, NodeScore].map(Rbac.read),
]

/** A token for it is of no use at the API server, or for another pool. */
export const audienceOf = (pool: string): string => `serverless.pingcap.com/pools/${pool}`

const Request = Schema.Struct({
  pool: Fields.Name,
  userPrefix: Schema.String.pipe(Schema.maxLength(64)),
  unreachablePods: Schema.optional(Schema.Array(Schema.String).pipe(Schema.maxItems(100))),
})
type Request = typeof Request.Type

const unknown = new Refusal({ code: "NOT_FOUND", message: "no tenant of this pool has that prefix" })

/** The tenant, if its route is open. */
const find = ({ pool, userPrefix }: Request) =>
  Effect.gen(function* () {
    const [kube, query] = [yield* Kube, { where: { "status.userPrefix": userPrefix } }]
    const [tenant]: ReadonlyArray<Tenant> = [
      ...(yield* kube.list(ServerlessCluster, query)),
      ...(yield* kube.list(Branch, query)),
    ]
    const { keyspace: name, limits } = tenant?.status ?? {}
    const keyspace = name ? yield* kube.get(Keyspace, { name }) : undefined
    const { claim } = keyspace?.spec ?? {}
    if (!tenant || !name || !limits || !claim || keyspace?.spec.pool !== pool) return yield* unknown
    const isSpent = isQuotaSpent(tenant.status, yield* Clock.currentTimeMillis)
    const route = {
      tenant: `${claim.kind}/${claim.namespace}/${claim.name}`,
      keyspace: name,
      restriction: (yield* isSuspended(keyspace)) ? "SUSPENDED" : isSpent ? "QUOTA_SPENT" : undefined,
      maxConnections: limits.connections,
    }
    return { route, keyspace: name, home: yield* Home.homeOf(tenant, pool) }
  })

const backendsOf = (pods: ReadonlyArray<Pod.TidbPod>) =>
  pods.map((pod) => ({ pod: pod.metadata.name, host: pod.status?.podIP, port: Pod.portOf(pod) }))

/** A gateway's word is not enough. Kubernetes must have lost sight of the pod too, or it must not answer us. */
const isSilent = (home: Home.Home, pod: Pod.TidbPod) =>
  Pods.isReady(pod)
    ? Effect.flatMap(Tidb, (tidb) => tidb.loadOf(home, pod)).pipe(
        Effect.as(false),
        Effect.catchIf(isDatabaseAtFault, () => Effect.succeed(true)),
      )
    : Effect.succeed(true)

/** It may only be busy, so it keeps its clients. A tenant has one such pod, or it could collect them by overloading each. */
const setSilentAside = (home: Home.Home, keyspace: string, suspects: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const pods = yield* Pod.podsOf(home, keyspace)
    for (const pod of pods.filter((pod) => Pod.isServing(pod) && suspects.includes(pod.metadata.name)))
      if ((yield* isSilent(home, pod)) && (yield* Pod.setAside(home, pod)) && !home.pool.status.recoveryStopped)
        for (const earlier of pods.filter(Pod.isUnreachable)) yield* Pod.discard(home, earlier)
  })

const leavingIn = (name: string) =>
  Effect.gen(function* () {
    const home = yield* Home.homeNamed(name)
    const pods = yield* Effect.forEach(["draining", "retired"], (state) => Pod.allIn(home, { [labels.state]: state }))
    return { pods: pods.flat().map(({ metadata }) => metadata.name) }
  })

const Report = Schema.Struct({
  pool: Fields.Name,
  records: Schema.optionalWith(Schema.Array(AuditRecord), { default: () => [] }),
})

const whileWaking = Schedule.intersect(
  Schedule.spaced("50 millis"),
  Schedule.recurWhile((error: unknown) => error instanceof Waiting && error.reason === "Waking"),
)

/** Nobody is left waiting once a pod has been announced. If that is lost, the next call begins afresh. */
const bringUp = <E>(request: Request, up: Deferred.Deferred<ReadonlyArray<Pod.TidbPod>, E>) =>
  Effect.flatMap(
    find(request),
    ({ route, home, keyspace }): Home.Task<ReadonlyArray<Pod.TidbPod>> =>
      route.restriction ? Effect.succeed([]) : wake(home, keyspace, (pod) => Deferred.succeed(up, [pod])),
  ).pipe(
    Effect.retry({ schedule: whileWaking, until: () => Deferred.isDone(up) }),
    Effect.timeoutFail({
      duration: startMillis,
      onTimeout: () => new Refusal({ code: "UNAVAILABLE", message: "no pod came up in time" }),
    }),
  )
type Woken = Deferred.Deferred<ReadonlyArray<Pod.TidbPod>, Effect.Effect.Error<ReturnType<typeof bringUp>>>

/** The look-up and the wake, for gateways that run as this ServiceAccount. */
export const make = (
  gateways: Ref,
  collector: Collector,
): Effect.Effect<Methods<Home.Services>, never, Home.Services | Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    const username = `system:serviceaccount:${gateways.namespace}:${gateways.name}`
    const admit = ({ pool }: Pick<Request, "pool">, call: Call) =>
      Effect.filterOrFail(
        call.authenticate([audienceOf(pool)]),
        (user) => user.username === username,
        () => new Refusal({ code: "PERMISSION_DENIED", message: `only ${username} may ask for routes` }),
      )
    const durations = yield* Instruments.histogram(
      {
        name: "infra_serverless_wake_duration_seconds",
        help: "From a gateway's call to a pod that takes logins.",
        labelNames: ["pool", "result"],
      },
      [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300],
    )
    // A standby ends if its activation is hung up on, and other callers share the wake, so no caller's fiber runs it.
    const fork = yield* FiberSet.makeRuntime<Home.Services>()
    /** A wake is shared until its pod is on record, so that nobody who comes in between activates that again. */
    const wakes = new Map<string, Woken>()
    const start = (key: string, request: Request): Woken => {
      const up: Woken = Deferred.unsafeMake(FiberId.none)
      wakes.set(key, up)
      const measure = Effect.map(Effect.timed(Effect.exit(up)), ([took, exit]) =>
        durations.observe(
          { pool: request.pool, result: Exit.isSuccess(exit) && exit.value.length > 0 ? "Woken" : "Failed" },
          Duration.toSeconds(took),
        ),
      )
      const work = Effect.intoDeferred(bringUp(request, up), up)
      fork(Effect.interruptible(Effect.zip(measure, work, { concurrent: true }))).addObserver(() => wakes.delete(key))
      return up
    }

    return {
      ListLeaving: method(Schema.Struct({ pool: Fields.Name }), (request, call) =>
        Effect.zipRight(admit(request, call), leavingIn(request.pool)),
      ),
      Report: method(Report, (request, call) =>
        Effect.as(Effect.zipRight(admit(request, call), collector.submit(request.pool, request.records, "later")), {}),
      ),
      GetRoute: method(
        Request,
        Effect.fnUntraced(function* (request, call) {
          yield* admit(request, call)
          const { route, home, keyspace } = yield* find(request)
          return { ...route, backends: backendsOf((yield* Pod.podsOf(home, keyspace)).filter(Pod.isServing)) }
        }),
      ),
      Wake: method(
        Request,
        Effect.fnUntraced(function* (request, call) {
          yield* admit(request, call)
          const { pool, userPrefix, unreachablePods = [] } = request
          const { route, home, keyspace } = yield* find(request)
          if (route.restriction) return route
          if (unreachablePods.length > 0) yield* setSilentAside(home, keyspace, unreachablePods)
          const key = `${pool}/${userPrefix}`
          const pods = yield* wakes.get(key) ?? start(key, request)
          // Only a restriction that came meanwhile ends a wake without a pod.
          return pods.length > 0 ? { ...route, backends: backendsOf(pods) } : (yield* find(request)).route
        }),
      ),
    }
  })
