import { it } from "@effect/vitest"
import { annotations, Cluster, Network } from "@infra/core"
import { World } from "@infra/core/testing"
import { Chaos, ChaosExperiment } from "@infra/operations"
import { Clock, Effect, TestClock } from "effect"
import { expect } from "vitest"
import { examples } from "../../core/test/support/Examples.js"
import { backUp, get, messageOf, reapplied, remove, stateOf, statusOf } from "../../core/test/support/Jobs.js"
import { after, edit, plane } from "../../core/test/support/Running.js"
import { kinds } from "../src/chaos/Mesh.js"
import { allow, chaosObjects, controllers, experiment, mesh, optedIn, startMesh } from "./support/Chaos.js"
import { database, layerWith, set } from "./support/Probes.js"

const story = (name, body) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      const world = yield* World
      yield* startMesh
      const program = yield* world.start(controllers, layerWith())
      yield* after(optedIn(world))
      yield* Effect.gen(() => body({ world, program }))
    }).pipe(Effect.provide(World.layer)),
  )

const state = (name = "trial") => stateOf(ChaosExperiment, name)
const status = (name = "trial") => statusOf(ChaosExperiment, name)
const during = (time, ...effects) => Effect.zipRight(Effect.all(effects), TestClock.adjust(time))
const injections = Effect.map(mesh, ({ injected }) => injected.length)
const setMood = (mood) => Effect.map(mesh, (found) => Object.assign(found, { mood }))
const faults = Effect.map(database, (found) => found.faults)

story("an experiment holds its fault for the duration, lifts it, and times the recovery", function* () {
  yield* during("50 seconds", set({ whileFaulty: { tikv: "Degraded" } }), experiment())
  const network = yield* get(Network, examples.network.metadata.name)
  expect([yield* state(), yield* faults, yield* Chaos.needsNetwork(network)]).toEqual(["Running Running", 1, true])
  expect((yield* chaosObjects)[0].spec).toMatchObject({
    action: "pod-failure",
    mode: "fixed",
    value: "1",
    duration: "120s",
    selector: { labelSelectors: { "app.kubernetes.io/component": "tikv" }, podPhaseSelectors: ["Running"] },
  })

  yield* during("38 seconds", set({ finds: { tikv: "Degraded" } }))
  expect([yield* state(), yield* faults]).toEqual(["Recovering Recovering", 0])
  yield* after(set({ finds: {} }))
  const ended = yield* status()
  expect(ended).toMatchObject({ phase: "Succeeded", verdict: "Passed", availability: 100, targets: ["pod-0"] })
  expect(ended.secondsToRecover).toBeGreaterThanOrEqual(27)
  expect(ended.secondsToRecover).toBeLessThanOrEqual(32)
  expect([yield* chaosObjects, yield* Chaos.needsNetwork(network)]).toEqual([[], false])
})

story("it waits for consent and for health, and never starts after its start timeout", function* () {
  yield* during("1 minute", allow("false"), set({ finds: { pd: "Degraded" } }), experiment())
  expect(yield* state()).toBe("Pending NotAllowed")
  yield* during("1 minute", allow())
  expect(yield* state()).toBe("Pending ClusterUnhealthy")
  yield* during("14 minutes")
  yield* after(set({ finds: {} }))
  expect([yield* state(), (yield* status()).verdict, yield* injections]).toEqual([
    "Failed StartTimeout",
    "NotStarted",
    0,
  ])
  expect(yield* messageOf(ChaosExperiment, "trial")).toContain("PD: no answer")
})

story("a majority is taken only when that is asked for", function* () {
  const cases = [
    [{ component: "pd", pods: 2 }, 3, "Failed WouldTakeMajority"],
    [{ pods: 2 }, 3, "Failed WouldTakeMajority"],
    [{ pods: 2 }, 4, "Failed WouldTakeMajority"],
    [{ pods: 1 }, 1, "Failed WouldTakeMajority"],
    [{ component: "tiflash" }, 3, "Failed TooFewPods"],
    [{ pods: 2 }, 5, "Succeeded Ready"],
    [{ component: "pd", pods: 2, allowMajority: true }, 3, "Succeeded Ready"],
  ]
  for (const [i, [spec, copies, wanted]] of cases.entries()) {
    yield* after(set({ copies }), experiment({ ...spec, duration: "15s" }, `case-${i}`))
    expect(yield* state(`case-${i}`), JSON.stringify(spec)).toBe(wanted)
  }
  expect(yield* injections).toBe(2)
})

story("experiments on one Cluster take turns", function* () {
  yield* during("30 seconds", experiment({}, "a"), experiment({}, "b"))
  expect([yield* state("a"), yield* state("b")].sort()).toEqual(["Pending ClusterBusy", "Running Running"])
  yield* after()
  const [first, second] = [yield* status("a"), yield* status("b")].sort((a, b) =>
    a.startedAt.localeCompare(b.startedAt),
  )
  expect([first.verdict, second.verdict, second.launchedAt >= first.completedAt]).toEqual(["Passed", "Passed", true])
})

for (const [name, finds, abortWhen, reason] of [
  ["probes that fail", { sql: "Down" }, {}, "ProbesFailed"],
  ["probes that cannot be made", { sql: "Unknown" }, {}, "ProbesFailed"],
  ["slow probes", { sql: { state: "Up", querySeconds: 0.3 } }, { slowerThan: "200ms" }, "ProbesFailed"],
  ["low availability", { sql: "Down" }, { failedProbes: 100, availabilityBelow: 50 }, "AvailabilityTooLow"],
])
  story(`it is aborted for ${name}, and recovery is still confirmed`, function* () {
    yield* during("2 minutes", set({ whileFaulty: finds }), experiment({ duration: "1h", abortWhen }))
    expect([yield* state(), yield* faults]).toEqual([`Failed ${reason}`, 0])
    expect(yield* status()).toMatchObject({ verdict: "Aborted", secondsToRecover: expect.any(Number) })
  })

for (const [reason, act] of [
  ["NotAllowed", () => allow("false")],
  ["ClusterBusy", () => backUp()],
  [
    "Suspended",
    () =>
      Effect.flatMap(World, (world) =>
        world.patch(
          ChaosExperiment,
          { name: "trial" },
          { metadata: { annotations: { [annotations.suspend]: "true" } } },
        ),
      ),
  ],
  ["ClusterChanging", () => edit({ paused: true })],
  ["ClusterDeleted", () => remove(Cluster, "orders")],
])
  story(`it is aborted with ${reason}`, function* () {
    yield* during("10 seconds", experiment({ duration: "1h" }))
    yield* after(act())
    expect([yield* state(), (yield* status()).verdict, yield* chaosObjects]).toEqual([
      `Failed ${reason}`,
      "Aborted",
      [],
    ])
  })

story("a store that PD has not missed yet is neither recovered nor fit for the next kill", function* () {
  const kill = { fault: { podKill: {} }, duration: "3s", probeInterval: "1s" }
  yield* during("1 second", experiment(kill, "a"))
  yield* during("10 seconds", set({ readySince: [0, 0] }), experiment(kill, "b"))
  expect(yield* state("a")).toBe("Recovering Recovering")
  yield* during("25 seconds", set({ readySince: [0, 0, yield* Clock.currentTimeMillis] }))
  expect([yield* state("a"), yield* state("b"), yield* injections]).toEqual([
    "Succeeded Ready",
    "Pending ClusterUnhealthy",
    1,
  ])
  expect((yield* status("a")).secondsToRecover).toBeGreaterThan(9)
  yield* after()
  expect(yield* injections).toBe(2)
})

story("an outage that is too short to abort it is no pass", function* () {
  yield* after(set({ whileFaulty: { sql: "Down" } }), experiment({ abortWhen: { failedProbes: 100 } }))
  expect([yield* state(), (yield* status()).verdict]).toEqual(["Failed NoProbePassed", "Inconclusive"])
})

story("a Cluster that stays broken has not recovered", function* () {
  yield* during("10 seconds", experiment())
  yield* after(set({ finds: { tikv: "Degraded" } }))
  expect(yield* status()).toMatchObject({ verdict: "NotRecovered", availability: 100 })
  expect((yield* status()).secondsToRecover).toBeUndefined()
})

story("a fault that was never injected is no success", function* () {
  for (const mood of ["failing", "absent"]) {
    yield* after(setMood(mood), experiment({}, mood))
    expect([yield* state(mood), (yield* status(mood)).verdict]).toEqual(["Failed InjectionFailed", "NotStarted"])
  }
  expect(yield* messageOf(ChaosExperiment, "failing")).toContain("toda did not start")
})

story("a fault that cannot be lifted is reported, and released only on request", function* ({ world }) {
  yield* during("15 minutes", setMood("stuck"), experiment({ fault: { io: { error: "EIO" } } }))
  expect([yield* state(), (yield* status()).verdict]).toEqual(["Recovering RecoveryStuck", undefined])
  expect(yield* messageOf(ChaosExperiment, "trial")).toContain("toda did not start")
  expect((yield* chaosObjects)[0].spec).toMatchObject({
    action: "fault",
    errno: 5,
    volumePath: "/var/lib/tikv",
    containerNames: ["tikv"],
  })
  yield* after(
    world.patch(ChaosExperiment, { name: "trial" }, { metadata: { annotations: { [annotations.abandon]: "true" } } }),
  )
  expect([yield* state(), (yield* status()).verdict, yield* chaosObjects]).toEqual([
    "Failed Abandoned",
    "NotRecovered",
    [],
  ])
})

story("an object that Chaos Mesh has not taken up yet is not deleted at once", function* () {
  yield* during("2 seconds", setMood("absent"), experiment())
  yield* during("20 seconds", remove(ChaosExperiment, "trial"))
  expect([yield* state(), (yield* chaosObjects).length]).toEqual(["Deleting Lifting", 1])
  yield* after()
  expect([yield* state(), yield* chaosObjects]).toEqual(["Gone", []])
})

story("a kill whose object was deleted by hand is not made again", function* () {
  yield* during("10 seconds", experiment({ fault: { podKill: {} } }))
  yield* after((yield* plane).delete(kinds.pod, (yield* chaosObjects)[0]))
  expect([yield* state(), yield* injections]).toEqual(["Failed FaultRemoved", 1])
})

story("an experiment that nobody watched is inconclusive", function* ({ world, program }) {
  yield* during("4 minutes", experiment({ duration: "5m", probeInterval: "1s" }))
  yield* during("10 minutes", program.stop)
  yield* after(world.start(controllers, layerWith()))
  expect([yield* state(), yield* injections, yield* faults]).toEqual(["Failed TooFewProbes", 1, 0])
})

story(
  "one that is restored into another control plane lifts its fault, and does not run again",
  function* ({ world, program }) {
    yield* during("10 seconds", experiment({ duration: "1h" }))
    yield* after(program.stop, reapplied(ChaosExperiment, "trial"), world.start(controllers, layerWith()))
    expect([yield* state(), yield* injections, yield* faults]).toEqual(["Failed Restored", 1, 0])
  },
)
