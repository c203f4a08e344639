import { annotations, Controller, Kube, Rbac } from "@infra/core"
import { Conventions } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import { isGivenUp, Keyspace } from "../api/Keyspace.js"
import { NodeScore } from "../api/NodeScore.js"
import { ServerlessCluster } from "../api/Tenant.js"
import { TiDBAutoscaling } from "../api/TiDBAutoscaling.js"
import * as Drain from "../fleet/Drain.js"
import type { Ledger } from "../Ledger.js"
import * as Home from "../pools/Home.js"
import { isSuspended, scalingOf } from "../tenants/Find.js"
import * as Pod from "./Pod.js"
import { recordVersion } from "./Revisions.js"
import * as Scaling from "./Scaling.js"
import { addPod, viewsOf } from "./Start.js"
import { Tidb } from "./Tidb.js"
import { advance } from "./Wake.js"

const patience = {
  /** Whoever claimed a pod is activating it, unless that was this long ago. */
  adoption: 10_000,
  down: 60_000,
}

/** Gives up the pods that have ended or stay down, and sees to those that are coming up. */
const tidy = (home: Home.Home, keyspace: string, now: number) =>
  Effect.gen(function* () {
    for (const pod of yield* Pod.podsOf(home, keyspace)) {
      const { isUp, since } = Pod.healthOf(pod)
      if (Pod.isIn("activating")(pod)) {
        if (Pod.isCold(pod) || now >= Pod.sinceOf(pod) + patience.adoption) yield* advance(home, pod, keyspace)
      } else if (Pod.hasEnded(pod) || (!isUp && now > since + patience.down))
        yield* Pod.isIn("active")(pod) ? Pod.move(home, pod, "failed") : Pod.discard(home, pod)
    }
  })

const measure = (home: Home.Home, pods: ReadonlyArray<Pod.TidbPod>) =>
  Effect.gen(function* () {
    const tidb = yield* Tidb
    const loadOf = (pod: Pod.TidbPod) =>
      Effect.match(tidb.loadOf(home, pod), {
        onSuccess: (load) => ({ ...load, cores: Pod.capacityOf(pod) }),
        onFailure: () => undefined,
      })
    const serving = pods.filter((pod) => Pod.isIn("active")(pod) || Pod.isIn("draining")(pod))
    return new Map(
      yield* Effect.forEach(serving, (pod) => Effect.map(loadOf(pod), (load) => [pod.metadata.name, load] as const), {
        concurrency: 4,
      }),
    )
  })

/** `pods` are the versions that the steps were decided on. */
const take = (
  home: Home.Home,
  keyspace: string,
  pods: ReadonlyArray<Pod.TidbPod>,
  steps: ReadonlyArray<Drain.Step>,
  { count }: Ledger,
) =>
  Effect.gen(function* () {
    for (const step of steps) {
      if (step._tag === "Add") {
        const added = yield* addPod(home, keyspace, step.leaving)
        if (Pod.isIn("activating")(added)) yield* advance(home, added, keyspace)
        continue
      }
      const pod = pods.find(({ metadata }) => metadata.name === step.pod.name)
      if (!pod) continue
      if (step._tag !== "Evict") yield* Pod.move(home, pod, step._tag === "Drain" ? "draining" : "retired")
      else count(home.pool.metadata.name, (yield* Pod.evict(home, pod)) ? "Evict" : "EvictionRefused")
    }
  })

/** The fewest pods are none while it has no route, and one while it has background work. */
const boundsOf = ({ pool }: Home.Home, { spec: { claim, stage }, status }: Keyspace, now: number) =>
  Effect.gen(function* () {
    const bounds = Scaling.boundsOf(pool, claim && (yield* scalingOf(yield* Kube, claim))?.spec)
    const isWorking = Date.parse(status.work?.until ?? "") > now
    return { ...bounds, least: stage === "Serving" ? Math.max(bounds.least, Number(isWorking)) : 0 }
  })

/** Keeps each keyspace's pods: as many as its load needs, and none while it is idle. A sleeping one costs nothing. */
export const make = (ledger: Ledger): Controller.Controller<Home.Services> =>
  Controller.plain(Keyspace, {
    name: "tenant-pods",
    permissions: [
      ...Home.permissions,
      ...[TiDBAutoscaling, ServerlessCluster, NodeScore].map(Rbac.read),
      Rbac.allow(Keyspace, ["patch"], "status"),
    ],
    timeout: "6 minutes",
    backoff: { first: "250 millis", max: "30 seconds" },

    reconcile: Effect.fn("Keyspace.keepPods")(function* (keyspace, run) {
      const [{ name }, { pool, claim, stage }, { histories, intervalMillis }] = [
        keyspace.metadata,
        keyspace.spec,
        ledger,
      ]
      if (!claim || Conventions.isAnnotated(keyspace, annotations.suspend) || !(yield* Home.isServed(pool))) return
      const [home, now, before] = [
        yield* Home.homeOf(keyspace, pool),
        yield* Clock.currentTimeMillis,
        histories.get(name),
      ]
      if (isGivenUp(stage) || (yield* isSuspended(keyspace))) {
        for (const pod of yield* Pod.podsOf(home, name)) yield* home.target.plane.delete(Pod.TidbPod, pod)
        return void histories.delete(name)
      }
      yield* tidy(home, name, now)
      const [pods, bounds] = [yield* Pod.podsOf(home, name), yield* boundsOf(home, keyspace, now)]
      if (pods.length === 0 && bounds.least === 0) return void histories.delete(name)
      yield* recordVersion(keyspace, pods)

      // A change to a pod brings us here early, and a rate over a moment says little.
      const wait = (before?.at ?? Number.NEGATIVE_INFINITY) + intervalMillis - now
      yield* run.recheck(wait > 0 ? wait : intervalMillis)
      const family = yield* viewsOf(home, pods)
      const history =
        before && wait > 0
          ? before
          : Scaling.observe(before, now, yield* measure(home, pods), bounds, Scaling.isWaking(family, before))
      histories.set(name, history)

      const steps = Drain.proceed(family, now, history)
      const wanted =
        history === before || steps.some(({ _tag }) => _tag !== "Evict")
          ? undefined
          : Scaling.decide(history, Drain.counted(family).length, bounds)
      yield* take(
        home,
        name,
        pods,
        [...steps, ...(wanted === undefined ? [] : Drain.scale(family, wanted, history))],
        ledger,
      )
    }),
  })
