import { Controller, isConflict, type Json, Kube, Rbac } from "@infra/core"
import { millisOf, timestamp, untracked } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import { labels } from "../api/Common.js"
import { Keyspace } from "../api/Keyspace.js"
import { ServerlessCluster } from "../api/Tenant.js"
import { TiDBPool } from "../api/TiDBPool.js"
import type { Ledger } from "../Ledger.js"
import * as Pod from "../pods/Pod.js"
import { startMillis } from "../pods/Wake.js"
import * as Home from "../pools/Home.js"
import { isSuspended } from "../tenants/Find.js"
import * as Schedule from "./Schedule.js"

/** The tenants that can be woken, and since when those that are awake have been. */
const survey = (home: Home.Home) =>
  Effect.gen(function* () {
    const all = yield* (yield* Kube).list(Keyspace, { where: { "spec.pool": home.pool.metadata.name } })
    const keyspaces = yield* Effect.filter(
      all.filter(({ spec }) => spec.stage === "Serving"),
      isSuspended,
      { negate: true },
    )
    const awake = new Map<string | undefined, number>()
    for (const pod of (yield* Pod.allIn(home, { [labels.state]: "active" })).filter(Pod.isServing)) {
      const name = pod.metadata.labels?.[labels.keyspace]
      awake.set(name, Math.min(Pod.sinceOf(pod), awake.get(name) ?? Number.POSITIVE_INFINITY))
    }
    return {
      keyspaces: new Map(keyspaces.map((one) => [one.metadata.name, one])),
      entries: keyspaces.map((one) => Schedule.entryOf(one, awake.get(one.metadata.name))),
    }
  }).pipe(untracked)

/** Keeps the schedule in each Keyspace's status. The tenant's own controller gives it a pod for as long as that says. */
export const make = ({ intervalMillis, backlogs, count }: Ledger): Controller.Controller<Home.Services> =>
  Controller.plain(TiDBPool, {
    name: "tidb-worker",
    permissions: [
      ...Home.permissions,
      Rbac.read(Keyspace),
      Rbac.read(ServerlessCluster),
      Rbac.allow(Keyspace, ["patch"], "status"),
    ],

    reconcile: Effect.fn("TiDBPool.scheduleWork")(function* (pool, run) {
      if (!(yield* Home.isTended(pool))) return
      const [kube, now, { name }] = [yield* Kube, yield* Clock.currentTimeMillis, pool.metadata]
      const { every, duration, concurrency } = pool.spec.background
      const rules = { everyMillis: millisOf(every), durationMillis: millisOf(duration), concurrency }
      yield* run.recheck(2 * intervalMillis)
      const { keyspaces, entries } = yield* survey(yield* Home.homeOf(pool, name))
      const { done, missed, started, waiting } = Schedule.next(entries, now, rules)

      const store = (
        action: string,
        all: ReadonlyArray<Schedule.Entry>,
        work: Json.MergePatch<NonNullable<Keyspace["status"]["work"]>>,
      ) =>
        Effect.forEach(
          all.flatMap((entry) => keyspaces.get(entry.name) ?? []),
          (keyspace) =>
            Effect.catchIf(
              Effect.map(kube.patchStatus(Keyspace, keyspace, { work }), () => count(name, action)),
              isConflict,
              () => Effect.void,
            ),
        )
      yield* store("WorkDone", done, { doneAt: timestamp(now), until: null })
      yield* store("WorkMissed", missed, { until: null })
      yield* store("WorkStarted", started, {
        startedAt: timestamp(now),
        until: timestamp(now + rules.durationMillis + startMillis),
      })
      backlogs.set(name, {
        tenants: waiting.length,
        seconds: waiting.reduce((most, entry) => Math.max(most, now - Schedule.dueOf(entry, rules)), 0) / 1000,
      })
    }),
  })
