import { Controller, Kube, Rbac } from "@infra/core"
import { Pods } from "@infra/core/internal"
import { Clock, Effect, Random } from "effect"
import { labels } from "../api/Common.js"
import { NodeScore } from "../api/NodeScore.js"
import { revisionInUse, TiDBPool } from "../api/TiDBPool.js"
import { sitesOf } from "../fleet/Nodes.js"
import { scores, wishOf } from "../fleet/Score.js"
import * as Home from "../pools/Home.js"
import * as Pod from "./Pod.js"
import { create } from "./Start.js"

/** A TiDB without standby mode ends at once. It stays for this long, so that it is not started again and again. */
const failureMillis = 30_000

/** A wake's claim brings us here. Its client is waiting, and nobody yet for the next warm pod, whose start would compete. */
const headStart = "500 millis"

/** Keeps a pool's warm pods. It is apart from the pool's own controller, since every wake gives it work. */
export const controller: Controller.Controller<Home.Services> = Controller.plain(TiDBPool, {
  name: "standby-pods",
  permissions: [...Home.permissions, Rbac.read(NodeScore)],

  reconcile: Effect.fn("TiDBPool.keepStandby")(function* (given, run) {
    yield* Effect.sleep(headStart)
    const pool = yield* (yield* Kube).get(TiDBPool, given.metadata)
    if (!pool || !(yield* Home.isTended(pool))) return
    const { metadata, spec, status } = pool
    const [home, now] = [yield* Home.homeOf(pool, metadata.name), yield* Clock.currentTimeMillis]
    const all = yield* Pod.allIn(home, { [labels.state]: "standby" })
    const isDone = (pod: Pod.TidbPod) => Pod.hasEnded(pod) && now >= Pod.sinceOf(pod) + failureMillis
    if (all.some((pod) => Pod.hasEnded(pod) && !isDone(pod))) {
      yield* run.event({
        type: "Warning",
        reason: "StandbyFailed",
        message: "A standby pod has ended. If this TiDB has no standby mode, set spec.standby to 0",
      })
      yield* run.recheck(failureMillis)
    }
    const shunned = status.recoveryStopped
      ? []
      : (yield* sitesOf(home)).filter(({ score }) => score <= scores.surplus).map(({ name }) => name)
    const current = all.filter(
      (pod) =>
        Pod.revisionOf(pod) === revisionInUse(pool) && !isDone(pod) && !shunned.includes(pod.spec.nodeName ?? ""),
    )
    const kept = [...current.filter(Pods.isReady), ...current.filter((pod) => !Pods.isReady(pod))].slice(
      0,
      spec.standby,
    )
    // One of an old revision, or on a node that is going, serves until a new one can.
    const missing = spec.standby - kept.filter(Pods.isReady).length
    const spare = all.filter((pod) => !current.includes(pod) && Pods.isReady(pod)).slice(0, missing)

    for (const pod of all)
      if (!kept.includes(pod) && !spare.includes(pod))
        yield* Pod.hasEnded(pod) ? Pod.move(home, pod, "failed") : Pod.discard(home, pod)
    for (const pod of yield* Pod.allIn(home, { [labels.state]: "retired" }))
      if (!pod.metadata.labels?.[labels.keyspace]) yield* Pod.discard(home, pod)
    // A pool that is being deleted still wakes the tenants that hold it.
    for (let count = kept.length; count < spec.standby && !metadata.deletionTimestamp; count++)
      yield* create(home, { revision: revisionInUse(pool), wish: wishOf([]), seed: [now, yield* Random.next] })
  }),
})
