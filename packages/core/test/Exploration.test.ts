import { it } from "@effect/vitest"
import {
  Account,
  Cluster,
  Controllers,
  Network,
  Provider,
  ProviderType,
  Secret,
  secretData,
  secretValue,
} from "@infra/core"
import { explore, MemoryPorts } from "@infra/core/testing"
import { Effect } from "effect"
import { describe, expect } from "vitest"
import { applyNetwork, applyPlatform, applyQuickstart, examples, reasonOf, withSpec } from "./support/Examples.js"

const { account, type, provider, network, cluster } = examples

/** Explores creating, changing and deleting one object, with every controller running. */
const lifeOf = (
  kind,
  object,
  { before = () => Effect.void, change, whenReady = () => Effect.void, whenGone = () => Effect.void },
) =>
  describe(kind.kind, () => {
    const create = (world) => Effect.zipRight(before(world), world.apply(kind, object))
    const ends = (reason, check) => (world) =>
      Effect.gen(function* () {
        expect(yield* reasonOf(world, kind, object)).toBe(reason)
        yield* check(world)
      })
    const scenarios = {
      create: { given: before, when: (world) => world.apply(kind, object), expect: ends("Ready", whenReady) },
      change: { given: create, when: change, expect: ends("Ready", whenReady) },
      delete: { given: create, when: (world) => world.delete(kind, object.metadata), expect: ends("Gone", whenGone) },
    }
    for (const [name, scenario] of Object.entries(scenarios)) {
      const subject = { kind, ...object.metadata }
      it.live(`${name} survives a fault at every side effect`, () =>
        explore({
          ...scenario,
          name: `${kind.kind} ${name}`,
          controllers: Controllers.all,
          layer: MemoryPorts.layer,
          subject,
        }),
      )
    }
  })

const secret = (name) => ({ metadata: { name, namespace: "default" }, data: secretData({ key: name }) })
const heldSecrets = (world) =>
  Effect.map(world.list(Secret), (all) => all.filter(({ metadata }) => metadata.finalizers).length)

lifeOf(Account, withSpec(account, { secretRef: secret("old").metadata }), {
  before: (world) => Effect.forEach(["old", "new"], (name) => world.apply(Secret, secret(name))),
  change: (world) => world.patch(Account, account.metadata, { spec: { secretRef: secret("new").metadata } }),
  whenReady: (world) => Effect.map(heldSecrets(world), (held) => expect(held).toBe(1)),
  whenGone: (world) => Effect.map(heldSecrets(world), (held) => expect(held).toBe(0)),
})

lifeOf(ProviderType, type, {
  change: (world) => world.patch(ProviderType, type.metadata, { spec: { versions: ["v8.5.7"] } }),
})

const counted = (providers) => (world) =>
  Effect.map(world.get(ProviderType, type.metadata), ({ status }) => expect(status.providers).toBe(providers))

lifeOf(Provider, provider, {
  before: (world) => Effect.zip(world.apply(Account, account), world.apply(ProviderType, type)),
  change: (world) => world.patch(Provider, provider.metadata, { spec: { gardener: { kubernetesVersion: "1.35" } } }),
  whenReady: counted(1),
  whenGone: counted(0),
})

const cloudHolds = (purposes) => () =>
  Effect.map(MemoryPorts.cloudResources, (all) =>
    expect([...all.values()].map(({ purpose }) => purpose).sort()).toEqual(purposes),
  )

lifeOf(Network, withSpec(network, { zones: ["us-west-2a"] }), {
  before: applyPlatform,
  change: (world) =>
    world.patch(Network, network.metadata, { spec: { project: "other", zones: ["us-west-2a", "us-west-2b"] } }),
  whenReady: cloudHolds(["bucket", "gateway", "identity", "network", "nodes"]),
  whenGone: cloudHolds([]),
})

lifeOf(Cluster, cluster, {
  before: applyNetwork,
  change: (world) =>
    world.patch(Cluster, cluster.metadata, {
      spec: { version: "v8.5.7", tidb: { replicas: 1 }, tikv: { replicas: 4, storage: "300Gi" } },
    }),
  whenReady: (world) =>
    Effect.gen(function* () {
      const { status } = yield* world.get(Cluster, cluster.metadata)
      const plane = yield* MemoryPorts.dataPlaneOf(network.metadata)
      const set = secretValue(
        yield* plane.live.get(Secret, { namespace: status.dataPlaneNamespace, name: "db-init" }),
        "root",
      )
      expect(set).toHaveLength(32)
      expect(secretValue(yield* world.get(Secret, status.binding), "password")).toBe(set)
    }),
  whenGone: (world) =>
    Effect.map(world.get(Secret, { name: "orders-connection" }), (left) => expect(left).toBeUndefined()),
})

it.live("deleting everything at once survives a fault at every side effect", () =>
  explore({
    name: "Everything delete",
    controllers: Controllers.all,
    layer: MemoryPorts.layer,
    given: applyQuickstart,
    when: (world) =>
      Effect.forEach(
        [
          [Account, account],
          [ProviderType, type],
          [Provider, provider],
          [Network, network],
          [Cluster, cluster],
        ],
        ([kind, { metadata }]) => world.delete(kind, metadata),
      ),
    expect: (world) =>
      Effect.zipRight(
        cloudHolds([])(),
        Effect.map(world.list(Account), (left) => expect(left).toEqual([])),
      ),
  }),
)
