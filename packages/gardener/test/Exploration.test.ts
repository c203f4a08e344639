import { it } from "@effect/vitest"
import {
  Cluster,
  Controller,
  Controllers,
  DataPlane,
  Kube,
  Namespace,
  Network,
  Provider,
  Secret,
  secretData,
  secretValue,
  Waiting,
} from "@infra/core"
import { cluster, explore, MemoryPorts, World } from "@infra/core/testing"
import { Gardener } from "@infra/gardener"
import { Clock, Effect, Layer } from "effect"
import { expect } from "vitest"
import { applyPlatform, examples, reasonOf, withSpec } from "../../core/test/support/Examples.js"
import { CredentialsBinding, Shoot } from "../src/Kinds.js"

const garden = cluster("the garden")
const network = withSpec(examples.network, { zones: ["us-west-2a"] })
const checks = ["APIServerAvailable", "ControlPlaneHealthy", "EveryNodeReady", "SystemComponentsHealthy"]

/** A stand-in for Gardener: each operation takes a minute, and a deletion needs its confirmation and credentials. */
const gardenlet = () => {
  const due = new Map()
  return Controller.plain(Shoot, {
    reconcile: Effect.fnUntraced(function* (shoot) {
      const kube = yield* Kube
      const { uid, generation, finalizers, deletionTimestamp, annotations } = shoot.metadata
      if (!finalizers) shoot = yield* kube.patch(Shoot, shoot, { metadata: { finalizers: ["gardener"] } })
      if (shoot.status?.observedGeneration === generation) return
      const now = yield* Clock.currentTimeMillis
      if (!due.has(uid + generation)) due.set(uid + generation, now + 60_000)
      if (now < due.get(uid + generation))
        return yield* new Waiting({ reason: "Busy", message: "", recheck: "1 minute" })
      const credentials = yield* Effect.all([
        kube.live.get(CredentialsBinding, shoot.metadata),
        kube.live.get(Secret, shoot.metadata),
      ])
      if (!credentials.every(Boolean)) return
      if (!deletionTimestamp) {
        const conditions = checks.map((type) => ({ type, status: "True" }))
        yield* kube.patchStatus(Shoot, shoot, {
          observedGeneration: generation,
          conditions,
          lastOperation: { type: "Reconcile", state: "Succeeded" },
        })
      } else if (annotations["confirmation.gardener.cloud/deletion"] === "true") {
        yield* kube.patch(Shoot, shoot, { metadata: { finalizers: [] } })
      }
    }),
  })
}

const driver = Effect.flatMap(garden, (client) => Gardener.driver({ garden: client, projectName: "tidb" }))
const layer = Layer.mergeAll(MemoryPorts.installation, MemoryPorts.cloud, DataPlane.layer([driver]))

const applyGarden = (world) =>
  Effect.gen(function* () {
    const client = yield* garden
    yield* client.create(Namespace, { metadata: { name: "garden-tidb" } })
    yield* Effect.forkScoped(Effect.provideService(Controller.run([gardenlet()]), Kube, client))
    yield* applyPlatform(world)
  })

const create = (world) => world.apply(Network, network)
const built = (world) => Effect.zipRight(applyGarden(world), create(world))
const inGarden = (kind) => Effect.flatMap(garden, (client) => client.live.list(kind))

const ends = (reason, count) => (world) =>
  Effect.gen(function* () {
    const counts = yield* Effect.forEach([Shoot, CredentialsBinding, Secret], (kind) =>
      Effect.map(inGarden(kind), (all) => all.length),
    )
    expect([yield* reasonOf(world, Network, network), counts]).toEqual([reason, [count, count, count]])
  })

const scenarios = {
  create: { given: applyGarden, when: create, expect: ends("Ready", 1) },
  change: {
    given: built,
    when: (world) => world.patch(Network, network.metadata, { spec: { zones: ["us-west-2a", "us-west-2b"] } }),
    expect: () => Effect.map(inGarden(Shoot), ([{ spec }]) => expect(spec.provider.workers[0].zones).toHaveLength(2)),
  },
  delete: { given: built, when: (world) => world.delete(Network, network.metadata), expect: ends("Gone", 0) },
}

for (const [name, scenario] of Object.entries(scenarios)) {
  it.live(`${name} of a Network on Gardener survives a fault at every side effect`, () =>
    explore({
      ...scenario,
      name: `Network on Gardener ${name}`,
      controllers: Controllers.all,
      layer,
      subject: { kind: Network, ...network.metadata },
    }),
  )
}

const story = (name, body) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      const world = yield* World
      yield* Effect.all([world.start(Controllers.all, layer), applyGarden(world), world.settle()])
      yield* Effect.gen(() => body(world))
    }).pipe(Effect.provide(World.layer)),
  )

story("a Shoot that is not ours is never adopted, and nothing is built for it", function* (world) {
  const theirs = {
    metadata: { namespace: "garden-tidb", name: "taken" },
    spec: { kubernetes: { version: "1" }, provider: { type: "aws" } },
  }
  yield* (yield* garden).create(Shoot, theirs)
  yield* Effect.zipRight(world.apply(Network, withSpec(network, { shootName: "taken" })), world.settle())
  expect([yield* reasonOf(world, Network, network), (yield* MemoryPorts.cloudResources).size]).toEqual([
    "ForeignResource",
    0,
  ])
  yield* Effect.zipRight(world.delete(Network, network.metadata), world.settle())
  expect([yield* reasonOf(world, Network, network), (yield* inGarden(Shoot))[0].metadata.deletionTimestamp]).toEqual([
    "Gone",
    undefined,
  ])
})

story("rotated credentials reach the garden, also for a Network that is being deleted", function* (world) {
  yield* Effect.all([
    create(world),
    world.apply(Cluster, {
      ...examples.cluster,
      metadata: { name: "holder", annotations: { "cloud.pingcap.com/suspend": "true" } },
    }),
    world.settle(),
  ])
  yield* Effect.zipRight(world.delete(Network, network.metadata), world.settle())
  const { secretRef } = examples.provider.spec.gardener
  yield* Effect.zipRight(
    world.patch(Secret, secretRef, { data: secretData({ secretAccessKey: "rotated\n" }) }),
    world.settle(),
  )
  expect(secretValue((yield* inGarden(Secret))[0], "secretAccessKey")).toBe("rotated")
})

story("a Provider whose Secret is missing says so", function* (world) {
  yield* Effect.zipRight(world.delete(Secret, examples.provider.spec.gardener.secretRef), world.settle())
  expect(yield* reasonOf(world, Provider, examples.provider)).toBe("SecretNotFound")
})
