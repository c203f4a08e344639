import { annotations, Controller, Kube, Rbac } from "@infra/core"
import { Conventions, Pods } from "@infra/core/internal"
import { Clock, Duration, Effect } from "effect"
import { Keyspace } from "../api/Keyspace.js"
import { TiDBAutoscaling } from "../api/TiDBAutoscaling.js"
import * as Home from "../pools/Home.js"
import { scalingOf } from "../tenants/Find.js"
import * as Pod from "./Pod.js"
import * as Scaling from "./Scaling.js"
import { Tidb } from "./Tidb.js"
import { addPod, advance } from "./Wake.js"

/** By the Keyspace's uid, for those that are awake. */
export type Histories = Map<string, Scaling.History>

const patience = {
  /** Whoever claimed a pod is activating it, unless that was this long ago. */
  adoption: 10_000,
  /** Gateways may use a route for two seconds more. */
  routes: 5000,
  /** Then connections are cut. */
  drain: 30 * 60_000,
  unready: 60_000,
}

const isLost = (pod: Pod.TidbPod, now: number) => {
  const ready = pod.status?.conditions?.find(({ type }) => type === "Ready")
  const isOverdue = ready?.status === "False" && now > Date.parse(ready.lastTransitionTime ?? "") + patience.unready
  return Pod.hasEnded(pod) || (!Pod.isIn("activating")(pod) && isOverdue)
}

/** Removes the pods that are of no use any more, and gives the others. */
const tidy = (home: Home.Home, keyspace: string, history: Scaling.History | undefined) =>
  Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    for (const pod of yield* Pod.podsOf(home, keyspace)) {
      const [since, load] = [Pod.sinceOf(pod), history?.loads.get(pod.metadata.name)]
      const isEmpty = load?.connections === 0 && (history?.at ?? 0) >= since + patience.routes
      if (isLost(pod, now) || (Pod.isIn("draining")(pod) && (isEmpty || now >= since + patience.drain)))
        yield* Pod.remove(home, pod)
      else if (Pod.isIn("activating")(pod) && (Pod.isCold(pod) || now >= since + patience.adoption))
        yield* advance(home, pod, keyspace)
    }
    return yield* Pod.podsOf(home, keyspace)
  })

const measure = (home: Home.Home, pods: ReadonlyArray<Pod.TidbPod>) =>
  Effect.flatMap(Tidb, (tidb) =>
    Effect.forEach(
      pods.filter((pod) => !Pod.isIn("activating")(pod)),
      (pod) =>
        Effect.map(
          Effect.orElseSucceed(tidb.loadOf(home, pod), () => undefined),
          (load) => [pod.metadata.name, load] as const,
        ),
      { concurrency: 4 },
    ),
  ).pipe(Effect.map((loads) => new Map(loads)))

/** The pods with the fewest connections go first, and the unready before those. */
const drain = (home: Home.Home, pods: ReadonlyArray<Pod.TidbPod>, count: number, { loads }: Scaling.History) => {
  const weightOf = (pod: Pod.TidbPod) => (Pods.isReady(pod) ? (loads.get(pod.metadata.name)?.connections ?? 0) : -1)
  const lightest = pods.filter(Pod.isIn("active")).sort((a, b) => weightOf(a) - weightOf(b))
  return Effect.forEach(lightest.slice(0, count), (pod) => Pod.move(home, pod, "draining"), { discard: true })
}

/** Keeps each keyspace's pods: as many as its load needs, and none while it is idle. A sleeping one costs nothing. */
export const make = (interval: Duration.DurationInput, histories: Histories): Controller.Controller<Home.Services> =>
  Controller.plain(Keyspace, {
    name: "tenant-pods",
    permissions: [...Home.permissions, Rbac.read(TiDBAutoscaling)],
    timeout: "6 minutes",
    backoff: { first: "250 millis", max: "30 seconds" },

    reconcile: Effect.fn("Keyspace.keepPods")(function* (keyspace, run) {
      const {
        metadata: { name, uid },
        spec: { pool, claim, stage },
      } = keyspace
      if (!claim || Conventions.isAnnotated(keyspace, annotations.suspend) || !(yield* Home.isServed(pool))) return
      const home = yield* Home.homeOf(keyspace, pool)
      if (stage === "Released") {
        histories.delete(uid)
        return yield* Effect.forEach(yield* Pod.podsOf(home, name), (pod) => Pod.remove(home, pod), { discard: true })
      }
      const policy = Scaling.boundsOf(home.pool, (yield* scalingOf(yield* Kube, claim))?.spec)
      const bounds = stage === "Serving" ? policy : { ...policy, least: 0 }
      const pods = yield* tidy(home, name, histories.get(uid))
      if (pods.length === 0 && bounds.least === 0) return void histories.delete(uid)

      // A change to a pod brings us here early, and a rate over a moment says little.
      const [before, now] = [histories.get(uid), yield* Clock.currentTimeMillis]
      const wait = (before?.at ?? Number.NEGATIVE_INFINITY) + Duration.toMillis(interval) - now
      if (wait > 0) return yield* run.recheck(wait)
      yield* run.recheck(interval)
      const history = Scaling.observe(before, now, yield* measure(home, pods), bounds)
      // One that is still coming up has been asked for by somebody, who has had no chance to use it.
      const isWaking = pods.some(
        (pod) => (!Pod.isIn("draining")(pod) && Pod.sinceOf(pod) > (before?.at ?? 0)) || Pod.isIn("activating")(pod),
      )
      const seen = isWaking ? { ...history, usedAt: now } : history
      histories.set(uid, seen)

      const current = pods.filter((pod) => !Pod.isIn("draining")(pod)).length
      const wanted = Scaling.decide(seen, current, bounds)
      if (wanted < current) yield* drain(home, pods, current - wanted, seen)
      for (let count = current; count < wanted; count++) {
        const pod = yield* addPod(home, name, yield* Pod.podsOf(home, name))
        if (Pod.isIn("activating")(pod)) yield* advance(home, pod, name)
      }
    }),
  })
