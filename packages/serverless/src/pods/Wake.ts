import { isDatabaseAtFault, Pods } from "@infra/core/internal"
import { Clock, Effect, Schedule } from "effect"
import type { Home, Task } from "../pools/Home.js"
import * as Pod from "./Pod.js"
import { choose } from "./Revisions.js"
import { addPod, waking } from "./Start.js"
import { Tidb } from "./Tidb.js"

// How a keyspace's pod comes up. Any replica of the manager may be at any step of it, for the same keyspace: each change
// of a pod's state holds only for the version that was read, and an activation can be repeated.

/** How long a pod may take from its claim to its first login, a new machine included. */
export const startMillis = 5 * 60_000

/** The waiting clients' logins come before the pod's record, and all the work that this sets off. */
const headStartMillis = 100

/**
 * Only the pod's own silence counts against it. It is also silent for a moment after another replica's activation, whose
 * record must then come before our verdict.
 */
const activate = (home: Home, pod: Pod.TidbPod, keyspace: string) =>
  Effect.flatMap(Tidb, (tidb) => tidb.activate(home, pod, keyspace)).pipe(
    Effect.catchIf(isDatabaseAtFault, () => Effect.as(Effect.sleep(5 * headStartMillis), false)),
  )

/** Its kubelet may have written to it while it started, and that must not cost the waiting clients a second activation. */
const markActive = (home: Home, { metadata }: Pod.TidbPod) =>
  Effect.gen(function* () {
    for (const { get } of [home.target.plane, home.target.plane.live]) {
      const pod = yield* get(Pod.TidbPod, metadata)
      if (pod?.metadata.uid !== metadata.uid || pod.metadata.deletionTimestamp) return undefined
      if (!Pod.isIn("activating")(pod) || !Pods.isReady(pod)) return undefined
      const marked = yield* Pod.move(home, pod, "active")
      if (marked) return marked
    }
    return undefined
  }).pipe(
    // It may have clients by now.
    Effect.tapError(({ message }) => Effect.logWarning(`Could not mark ${metadata.name} as active: ${message}`)),
    Effect.retry({ times: 3, schedule: Schedule.exponential("100 millis") }),
  )

/** Hears of a pod as soon as it takes logins, which is before that is on record. */
type Announce = (pod: Pod.TidbPod) => Effect.Effect<unknown>

/** Takes a pod that is `activating` as far as it can go now. One that has failed is never used again. */
export const advance = (
  home: Home,
  pod: Pod.TidbPod,
  keyspace: string,
  announce?: Announce,
): Task<Pod.TidbPod | undefined> =>
  Effect.gen(function* () {
    const isLate = (yield* Clock.currentTimeMillis) > Pod.sinceOf(pod) + startMillis
    const isUp = Pod.isCold(pod)
      ? Pods.isReady(pod)
      : !isLate && Pods.isReady(pod) && (yield* activate(home, pod, keyspace))
    if (isUp && announce) yield* Effect.zipRight(announce(pod), Effect.sleep(headStartMillis))
    if (isUp) return yield* markActive(home, pod)
    if (Pod.isCold(pod) && !Pod.hasEnded(pod) && !isLate) return undefined
    yield* Effect.logWarning(`The pod ${pod.metadata.name} did not come up for the keyspace ${keyspace}`)
    // That it found no node says nothing against its revision.
    yield* pod.spec.nodeName || Pod.hasEnded(pod) ? Pod.move(home, pod, "failed") : Pod.discard(home, pod)
    return undefined
  })

/** The keyspace's pods that take logins. While there is none, it takes a step towards one, and is `Waiting`. */
export const wake = (
  home: Home,
  keyspace: string,
  announce?: Announce,
): Task<readonly [Pod.TidbPod, ...Array<Pod.TidbPod>]> =>
  Effect.gen(function* () {
    const pods = yield* Pod.podsOf(home, keyspace)
    const [first, ...others] = pods.filter(Pod.isServing)
    if (first) return [first, ...others] as const
    const { allows } = yield* choose(home, keyspace)
    // A replacement may be waiting for one full node, where any other would do now.
    const awaitsNode = (pod: Pod.TidbPod) => Pod.viewOf(pod, undefined).replaces !== undefined && !pod.spec.nodeName
    const coming = pods.find((pod) => Pod.isIn("activating")(pod) && allows(pod) && !awaitsNode(pod))
    const pod = coming ?? (yield* addPod(home, keyspace))
    const active = Pod.isIn("active")(pod) ? pod : yield* advance(home, pod, keyspace, announce)
    return active ? ([active] as const) : yield* waking("2 seconds")
  })
