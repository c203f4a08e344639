import { annotations, Controller } from "@infra/core"
import { Conventions, Pods } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import { labels } from "../api/Common.js"
import { TiDBPool } from "../api/TiDBPool.js"
import * as Home from "../pools/Home.js"
import * as Pod from "./Pod.js"

/** A TiDB without standby mode ends at once. It stays for this long, so that it is not started again and again. */
const failureMillis = 30_000

/** Keeps a pool's warm pods. It is apart from the pool's own controller, since every wake gives it work. */
export const controller: Controller.Controller<Home.Services> = Controller.plain(TiDBPool, {
  name: "standby-pods",
  permissions: Home.permissions,

  reconcile: Effect.fn("TiDBPool.keepStandby")(function* (pool, run) {
    const { metadata, spec, status } = pool
    if (
      !status.revision ||
      Conventions.isAnnotated(pool, annotations.suspend) ||
      !(yield* Home.isServed(metadata.name))
    )
      return
    const [home, now] = [yield* Home.homeOf(pool, metadata.name), yield* Clock.currentTimeMillis]
    const all = yield* Pod.unusedIn(home, "standby")
    const failed = all.filter(Pod.hasEnded)
    const isDone = (pod: Pod.TidbPod) => failed.includes(pod) && now >= Pod.sinceOf(pod) + failureMillis
    if (!failed.every(isDone)) {
      yield* run.event({
        type: "Warning",
        reason: "StandbyFailed",
        message: "A standby pod has ended. If this TiDB has no standby mode, set spec.standby to 0",
      })
      yield* run.recheck(failureMillis)
    }
    const current = all.filter((pod) => pod.metadata.labels?.[labels.revision] === status.revision && !isDone(pod))
    const kept = [...current.filter(Pods.isReady), ...current.filter((pod) => !Pods.isReady(pod))].slice(
      0,
      spec.standby,
    )
    // One of an old revision serves until a new one can.
    const missing = spec.standby - kept.filter(Pods.isReady).length
    const spare = all.filter((pod) => !current.includes(pod) && Pods.isReady(pod)).slice(0, missing)

    // A deletion cannot be made to depend on the version that was read, and a claim may come between. This can.
    for (const pod of all) if (!kept.includes(pod) && !spare.includes(pod)) yield* Pod.move(home, pod, "retired")
    for (const pod of yield* Pod.unusedIn(home, "retired")) yield* Pod.remove(home, pod)
    // A pool that is being deleted still wakes the tenants that hold it.
    for (let count = kept.length; count < spec.standby && !metadata.deletionTimestamp; count++) yield* Pod.create(home)
  }),
})
