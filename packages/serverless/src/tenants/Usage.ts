import { Clock, Effect } from "effect"
import { isQuotaSpent, type Limits, monthOf, type Usage } from "../api/Tenant.js"
import type { TiDBPool } from "../api/TiDBPool.js"
import { Pd } from "../keyspaces/Pd.js"
import { podsOf } from "../pods/Pod.js"
import type { Task } from "../pools/Home.js"
import type { Scene } from "./Scene.js"

export const limitsIn = ({ spec: { perTenant } }: TiDBPool, asked: Limits): Limits => ({
  ...asked,
  connections: Math.min(asked.connections, perTenant.connections),
  requestUnitsPerSecond: Math.min(asked.requestUnitsPerSecond, perTenant.requestUnitsPerSecond),
})

/** A count that has fallen has begun anew. What was used before there was a limit is not held against it. */
const tally = (before: Usage | undefined, counter: number, now: number): Usage => {
  const month = monthOf(now)
  const added = !before ? 0 : counter >= before.counter ? counter - before.counter : counter
  return { month, requestUnits: (before?.month === month ? before.requestUnits : 0) + added, counter }
}

/** Counts a tenant's request units while it is awake, and once more when it has gone to sleep. */
export const meter = ({ home, run }: Scene, keyspace: string, interval: number): Task =>
  Effect.gen(function* () {
    if (run.status().limits?.requestUnitsPerMonth === undefined) return yield* run.report({ usage: undefined })
    const [now, before, open] = [
      yield* Clock.currentTimeMillis,
      run.status(),
      (yield* podsOf(home, keyspace)).length > 0,
    ]
    if (!open && before.usage && !before.usage.open) return
    if (open) yield* run.recheck(interval)
    yield* run.report({
      usage: { ...tally(before.usage, yield* (yield* Pd).consumptionOf(home.target, keyspace), now), open },
    })
    if (isQuotaSpent(run.status(), now) && !isQuotaSpent(before, now))
      yield* run.event({
        type: "Warning",
        reason: "QuotaSpent",
        message: "The month's request units are used up, and new connections are refused",
      })
  })
