import { DatabaseError, Waiting } from "@infra/core"
import { Pods, untracked } from "@infra/core/internal"
import { Clock, Effect, Random } from "effect"
import { labels } from "../api/Common.js"
import type { Home, Task } from "../pools/Home.js"
import * as Pod from "./Pod.js"
import { Tidb } from "./Tidb.js"

// The one way in which a keyspace gets a pod. Any replica of the manager may be at any step of it, for the same keyspace:
// each change of a pod's state holds only for the version that was read, and an activation can be repeated.

/** How long a pod may take from its claim to its first login, a new machine included. */
export const startMillis = 5 * 60_000

const claimStandby = (home: Home, keyspace: string) =>
  Effect.gen(function* () {
    const isCurrent = ({ metadata }: Pod.TidbPod) => metadata.labels?.[labels.revision] === home.pool.status.revision
    // At random, so that tenants who wake together do not all reach for the same.
    const ready = [...(yield* Random.shuffle((yield* untracked(Pod.unusedIn(home, "standby"))).filter(Pods.isReady)))]
    for (const pod of [...ready.filter(isCurrent), ...ready.filter((pod) => !isCurrent(pod))].slice(0, 8)) {
      const claimed = yield* Pod.move(home, pod, "activating", keyspace)
      if (claimed) return claimed
    }
    return undefined
  })

/** One of the keyspace's own that is being drained, or else a standby, or else a new one. */
export const addPod = (home: Home, keyspace: string, pods: ReadonlyArray<Pod.TidbPod>): Task<Pod.TidbPod> =>
  Effect.gen(function* () {
    const draining = pods.filter(Pod.isIn("draining")).find(Pods.isReady)
    const kept = draining && (yield* Pod.move(home, draining, "active"))
    return kept ?? (yield* claimStandby(home, keyspace)) ?? (yield* Pod.create(home, keyspace))
  })

/** Takes a pod that is `activating` as far as it can go now. One that has failed is deleted, and never used again. */
export const advance = (home: Home, pod: Pod.TidbPod, keyspace: string): Task<Pod.TidbPod | undefined> =>
  Effect.gen(function* () {
    const isLate = (yield* Clock.currentTimeMillis) > Pod.sinceOf(pod) + startMillis
    const isUp = Pod.isCold(pod) ? Pods.isReady(pod) : !Pod.hasEnded(pod) && (yield* activate(home, pod, keyspace))
    if (isUp) return yield* Pod.move(home, pod, "active")
    if (!Pod.isCold(pod) || Pod.hasEnded(pod) || isLate) {
      yield* Effect.logWarning(`The pod ${pod.metadata.name} did not come up for the keyspace ${keyspace}`)
      yield* Pod.remove(home, pod)
    }
    return undefined
  })

/** Only the pod's own silence counts against it. */
const activate = (home: Home, pod: Pod.TidbPod, keyspace: string) =>
  Effect.flatMap(Tidb, (tidb) => tidb.activate(home, pod, keyspace)).pipe(
    Effect.catchIf(
      (error) => error instanceof DatabaseError && !error.noTunnel,
      () => Effect.succeed(false),
    ),
  )

/** The keyspace's pods that take logins. While there is none, it takes a step towards one, and is `Waiting`. */
export const wake = (home: Home, keyspace: string): Task<readonly [Pod.TidbPod, ...Array<Pod.TidbPod>]> =>
  Effect.gen(function* () {
    const pods = yield* Pod.podsOf(home, keyspace)
    const [first, ...others] = pods.filter(Pod.isServing)
    if (first) return [first, ...others] as const
    const pod = pods.find(Pod.isIn("activating")) ?? (yield* addPod(home, keyspace, pods))
    const active = Pod.isIn("active")(pod) ? pod : yield* advance(home, pod, keyspace)
    if (active) return [active] as const
    return yield* new Waiting({ reason: "Waking", message: "Waiting for a TiDB pod", recheck: "2 seconds" })
  })
