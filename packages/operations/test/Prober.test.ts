import { it } from "@effect/vitest"
import { Cluster, Controllers, conditionOf, Metrics } from "@infra/core"
import { World } from "@infra/core/testing"
import { Prober } from "@infra/operations"
import { Context, Effect, Layer, TestClock } from "effect"
import { expect, test } from "vitest"
import { remove } from "../../core/test/support/Jobs.js"
import { after, applyCluster, edit, sent, status } from "../../core/test/support/Running.js"
import * as Pd from "../src/probe/Pd.js"
import * as Health from "../src/prober/Health.js"
import { layerWith, readingOf, samplesOf, set } from "./support/Probes.js"

const healthy = Effect.map(status, (found) => {
  const condition = conditionOf(found, "Healthy")
  return `${condition?.status} ${condition?.reason}`
})

const story = (name, body) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      const world = yield* World
      const seen = { probes: 0 }
      yield* world.start(Controllers.all, layerWith())
      yield* after(applyCluster({})(world))
      const services = yield* Layer.build(
        Layer.provideMerge(
          Prober.layer(),
          layerWith(() => seen.probes++),
        ),
      )
      /** Lets so many more probes be made. */
      const probes = Effect.fnUntraced(function* (count) {
        const wanted = seen.probes + count
        for (let seconds = 0; seen.probes < wanted && seconds < 40 * count; seconds++)
          yield* TestClock.adjust("1 second")
        expect(seen.probes).toBe(wanted)
      })
      yield* Effect.gen(() => body({ world, seen, probes, metrics: Context.get(services, Metrics) }))
    }).pipe(Effect.provide(World.layer)),
  )

story(
  "Healthy needs three failures to turn false and two passes to turn back, and names the cause",
  function* ({ probes, metrics }) {
    yield* probes(1)
    expect(yield* healthy).toBe("True ProbesPass")
    yield* set({ finds: { tikv: "Down", sql: "Down" } })
    yield* probes(2)
    expect(yield* healthy).toBe("True ProbesPass")
    yield* probes(1)
    expect(yield* healthy).toBe("False TiKVUnhealthy")
    expect(yield* samplesOf(metrics, "infra_cluster_health")).toEqual({ "default orders False TiKVUnhealthy": 1 })
    yield* set({ finds: {} })
    yield* probes(1)
    expect(yield* healthy).toBe("False TiKVUnhealthy")
    yield* probes(1)
    expect(yield* healthy).toBe("True ProbesPass")
    expect(yield* samplesOf(metrics, "infra_probe_sql_total")).toEqual({
      "default orders success": 3,
      "default orders failure": 3,
    })
  },
)

story(
  "it does not fight the Cluster's controller: at rest neither writes, and an edit keeps the condition",
  function* ({ world, probes }) {
    yield* after(probes(1))
    const [before, outside] = [yield* status, (yield* world.sideEffects).length]
    yield* probes(10)
    expect([yield* status, (yield* world.sideEffects).length]).toEqual([before, outside])
    yield* after(edit({ tidb: { replicas: 3 } }))
    expect(conditionOf(yield* status, "Healthy")).toEqual(conditionOf(before, "Healthy"))
  },
)

story(
  "a paused Cluster and its Network are left asleep, and a deleted one leaves no series",
  function* ({ seen, probes, metrics }) {
    yield* probes(1)
    yield* after(edit({ paused: true }))
    yield* after(TestClock.adjust("2 hours"))
    const [count, before] = [seen.probes, yield* sent]
    yield* TestClock.adjust("1 hour")
    expect([yield* healthy, seen.probes, yield* sent]).toEqual(["Unknown Paused", count, before])
    yield* after(edit({ paused: false }))
    expect(yield* healthy).toBe("True ProbesPass")
    yield* after(remove(Cluster, "orders"))
    expect(yield* metrics.scrape).not.toContain('"orders"')
  },
)

const [up, down, blind] = [{}, { sql: "Down" }, { sql: "Unknown" }].map((finds) =>
  Health.verdictOf(readingOf(finds), false),
)

test.each([
  ["flapping changes nothing", up, [down, up, down], undefined],
  ["probes that cannot be made are not failures", up, [blind, blind, blind], blind],
  ["failures and blindness in turn do not leave it True", up, [down, blind, down], down],
  ["blindness does not clear a failure at once", down, [blind, blind], undefined],
  ["a first pass is believed", undefined, [up], up],
])("%s", (_, current, recent, wanted) =>
  expect(Health.settle(current, recent, { failureThreshold: 3, successThreshold: 2 })).toEqual(wanted),
)

test("during a change, a node that is down is no failure and an outage is", () => {
  const reasonOf = (finds) => Health.verdictOf(readingOf(finds), true).reason
  expect([reasonOf({ tikv: "Degraded" }), reasonOf({ pd: "Degraded", sql: "Down" })]).toEqual([
    "ProbesPass",
    "SQLUnhealthy",
  ])
})

test("PD's answers are read as it means them", () => {
  const members = (...all) => Pd.ofMembers(all.map((health, i) => ({ name: `pd-${i}`, health }))).state
  expect([members(true, true, true), members(true, false, true), members(false, false, true), members()]).toEqual([
    "Up",
    "Degraded",
    "Down",
    "Down",
  ])
  const store = (state_name, labels = undefined) => ({ store: { address: "db-tikv-1.peer:20160", state_name, labels } })
  const stores = (...all) => Pd.ofStores({ stores: all })
  expect(
    stores(store("Up"), store("Offline"), store("Tombstone"), store("Down", [{ key: "engine", value: "tiflash" }]))
      .state,
  ).toBe("Up")
  expect(stores(store("Up"), store("Disconnected"))).toEqual({
    state: "Degraded",
    problem: "1 of 2 stores do not report to PD: db-tikv-1",
  })
})
