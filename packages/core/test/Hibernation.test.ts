import {
  Backup,
  Cluster,
  Controllers,
  Hibernation,
  Import,
  Network,
  Provider,
  Restore,
  Secret,
  TiCDC,
} from "@infra/core"
import { MemoryPorts, World } from "@infra/core/testing"
import { Clock, Effect, Layer, TestClock } from "effect"
import { expect } from "vitest"
import { applyNetwork, applyPlatform, examples, reasonOf, withSpec } from "./support/Examples.js"
import { after, applyCluster, edit, eventsOf, metadata, ready, status, story } from "./support/Running.js"

const network = Effect.flatMap(World, (world) => world.get(Network, examples.network.metadata))
const phase = Effect.map(network, ({ status }) => status.phase)
const editNetwork = (spec) =>
  Effect.flatMap(World, (world) => world.patch(Network, examples.network.metadata, { spec }))
const wakings = Effect.map(
  Effect.flatMap(World, (world) => world.events),
  (events) => events.filter((event) => event.includes(" Waking Network/")).length,
)

const asleep = (world) =>
  Effect.gen(function* () {
    yield* after(applyCluster({ paused: true })(world))
    yield* after(editNetwork({ hibernation: { idleAfter: "1m" } }))
    expect(yield* phase).toBe("Hibernated")
  })

story(
  "an empty Network hibernates after the default hour, counted across a restart",
  applyNetwork,
  function* ({ world, program }) {
    const since = Date.parse((yield* network).status.idleSince)
    yield* Effect.zipRight(program.crash, world.start(Controllers.all, MemoryPorts.layer))
    yield* TestClock.adjust(since + 3_599_000 - (yield* Clock.currentTimeMillis))
    expect(yield* phase).toBe("Normal")
    yield* TestClock.adjust("2 seconds")
    expect(yield* phase).toBe("Hibernating")
    yield* world.settle()
    expect([yield* phase, yield* reasonOf(world, Network, examples.network)]).toEqual(["Hibernated", "Ready"])
  },
)

story("a running Cluster keeps its Network awake", {}, function* () {
  yield* after(editNetwork({ hibernation: { idleAfter: "1ms" } }))
  expect((yield* network).status).toMatchObject({ phase: "Normal" })
  expect((yield* network).status.idleSince).toBeUndefined()
})

story(
  "the host can turn hibernation off, and a Network can turn it on and off again",
  applyNetwork,
  function* () {
    yield* TestClock.adjust("3 hours")
    expect(yield* phase).toBe("Normal")
    yield* after(editNetwork({ hibernation: { idleAfter: "1s" } }))
    expect(yield* phase).toBe("Hibernated")
    yield* after(editNetwork({ hibernation: { enabled: false } }))
    expect(yield* phase).toBe("Normal")
  },
  Layer.merge(MemoryPorts.layer, Hibernation.layer({ enabled: false })),
)

story(
  "a paused Cluster stays Ready while its Network sleeps, and a restart writes nothing",
  asleep,
  function* ({ world, program }) {
    const before = (yield* world.sideEffects).length
    yield* after(program.stop, world.start(Controllers.all, MemoryPorts.layer), TestClock.adjust("1 day"))
    expect((yield* world.sideEffects).slice(before)).toEqual([])
    expect([(yield* status).phase, (yield* ready).status]).toEqual(["Paused", "True"])
  },
)

story(
  "resuming a Cluster wakes its Network, and nothing is deployed before it is awake",
  asleep,
  function* ({ world }) {
    const before = (yield* world.sideEffects).length
    yield* Effect.zipRight(edit({ paused: false }), TestClock.adjust("10 seconds"))
    expect([yield* phase, (yield* status).phase, (yield* ready).reason]).toEqual([
      "Waking",
      "Resuming",
      "NetworkAsleep",
    ])
    expect((yield* world.sideEffects).slice(before).filter((effect) => effect.includes("in the data plane"))).toEqual(
      [],
    )
    yield* world.settle()
    expect([yield* phase, (yield* status).phase]).toEqual(["Normal", "Normal"])
  },
)

story("an edit of a paused Cluster wakes its Network once", asleep, function* () {
  yield* after(edit({ tidb: { replicas: 3 } }))
  expect([yield* wakings, yield* phase, (yield* status).observedGeneration]).toEqual([1, "Hibernated", 3])
})

story(
  "a resume is not lost when it comes while the Cluster is held up by something else",
  asleep,
  function* ({ world }) {
    const setNamespaces = (allowedNamespaces) =>
      world.patch(Provider, examples.provider.metadata, { spec: { allowedNamespaces } })
    yield* after(setNamespaces("malformed"), edit({ paused: false }))
    expect((yield* ready).reason).toBe("Malformed")
    yield* after(setNamespaces({}))
    expect([yield* phase, (yield* status).phase]).toEqual(["Normal", "Normal"])
  },
)

story("a connection Secret that is deleted during the sleep comes back", asleep, function* ({ world }) {
  yield* after(world.delete(Secret, { name: "orders-connection" }))
  expect([(yield* world.get(Secret, { name: "orders-connection" })) !== undefined, yield* phase]).toEqual([
    true,
    "Hibernated",
  ])
})

story("a certificate that is due wakes the Network, and is renewed", asleep, function* ({ world, program }) {
  const { renewalDue } = yield* status
  // Stopped, since eight months of drift checks would take long.
  yield* program.stop
  yield* TestClock.adjust(Date.parse(renewalDue) - 600_000 - (yield* Clock.currentTimeMillis))
  yield* Effect.zipRight(world.start(Controllers.all, MemoryPorts.layer), TestClock.adjust("9 minutes"))
  expect(yield* wakings).toBe(0)
  yield* world.settle()
  expect([yield* wakings, yield* phase, (yield* eventsOf("CertificateRenewed")).length]).toEqual([1, "Hibernated", 6])
  expect(Date.parse((yield* status).renewalDue)).toBeGreaterThan(Date.parse(renewalDue))
})

story(
  "deleting a sleeping Network with its Cluster leaves nothing, even when abandoned",
  asleep,
  function* ({ world }) {
    yield* world.patch(Cluster, metadata, { metadata: { annotations: { "cloud.pingcap.com/abandon": "true" } } })
    yield* after(world.delete(Network, examples.network.metadata), world.delete(Cluster, metadata))
    expect([yield* network, (yield* MemoryPorts.cloudResources).size]).toEqual([undefined, 0])
  },
)

story("a job or a changefeed keeps the Network awake for as long as it is active", asleep, function* ({ world }) {
  const source = { uri: "s3://b/p/", format: "CSV" }
  const jobs = [
    [Backup, {}],
    [Restore, { backupName: "b" }],
    [Import, { source }],
  ]
  for (const [kind, spec] of jobs) {
    yield* after(world.apply(kind, { metadata: { name: "job" }, spec: { clusterName: "orders", ...spec } }))
    expect(yield* phase).toBe("Normal")
    yield* after(
      world.patch(kind, { name: "job" }, { metadata: { annotations: { "cloud.pingcap.com/migrated": "true" } } }),
    )
    expect(yield* phase).toBe("Hibernated")
  }
  for (const paused of [false, true]) {
    const spec = {
      network: "shop",
      clusterName: "orders",
      changefeeds: [{ name: "f", sink: { clusterName: "x" }, paused }],
    }
    yield* after(world.apply(TiCDC, { metadata: { name: "cdc" }, spec }))
    expect(yield* phase).toBe(paused ? "Hibernated" : "Normal")
  }
})

const experiment = { isRunning: true }

story(
  "a user that no watch tells of is noticed at the next check",
  (world) =>
    Effect.zipRight(
      applyPlatform(world),
      world.apply(Network, withSpec(examples.network, { hibernation: { idleAfter: "1s" } })),
    ),
  function* () {
    expect(yield* phase).toBe("Normal")
    experiment.isRunning = false
    yield* TestClock.adjust("12 seconds")
    expect(yield* phase).toBe("Hibernating")
  },
  Layer.merge(
    MemoryPorts.layer,
    Hibernation.layer({ checkIdleInterval: "10 seconds", users: [() => Effect.sync(() => experiment.isRunning)] }),
  ),
)

story(
  "a change to a Cluster has its Network's idleness judged again only if that Cluster was what kept it busy",
  applyCluster({}),
  function* ({ world, program }) {
    const second = { ...examples.cluster, metadata: { name: "second" } }
    yield* after(world.apply(Cluster, second))
    let runs = 0
    const defaults = {
      get enabled() {
        runs++
        return true
      },
      checkIdleInterval: "1 day",
    }
    yield* program.stop
    yield* after(
      world.start(
        Controllers.all.filter((one) => one !== Controllers.network),
        Layer.merge(MemoryPorts.layer, Layer.succeed(Hibernation, defaults)),
      ),
    )
    const before = runs
    yield* after(world.patch(Cluster, second.metadata, { spec: { paused: true } }))
    expect([before > 0, runs - before]).toEqual([true, 0])
    yield* after(edit({ paused: true }))
    expect((yield* network).status.idleSince).toBeDefined()
  },
)
