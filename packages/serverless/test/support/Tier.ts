import { it } from "@effect/vitest"
import { Cluster, Controllers, Kube, Network, Owner, Secret, secretData, secretValue } from "@infra/core"
import { Tokens } from "@infra/core/internal"
import { explore, MemoryPorts, World } from "@infra/core/testing"
import { Gateway } from "@infra/gateway"
import { Keyspace, KeyspacePoolConfig, ServerlessCluster, TiDBPool, TiDBServerTemplate } from "@infra/serverless"
import { Clock, Effect, Layer } from "effect"
import { applyNetwork, documentsOf, withSpec } from "../../../core/test/support/Examples.js"
import { apply, get, statusOf } from "../../../core/test/support/Jobs.js"
import { after, all, named, plane } from "../../../core/test/support/Running.js"
import { make as gateways } from "../../../gateway/src/deployment/Controller.js"
import { labels } from "../../src/api/Common.js"
import { controllersOf } from "../../src/Controllers.js"
import { Refusal } from "../../src/grpc/Refusal.js"
import * as Ledger from "../../src/Ledger.js"
import { keyspaces, layer, mood, Node, Pod, startWorkloads } from "./StandIns.js"

const [cluster, template, pool, stock, gateway] = documentsOf("serverless")
export const examples = { cluster, template, pool, stock, gateway }

export const account = { namespace: "infra-provider", name: "gateway" }

/** The controllers, and a layer that empties their memory, as the start of a process does. */
const programOf = (parts = {}) => {
  const ledger = Ledger.make(15_000, parts)
  const settings = {
    image: "infra-provider",
    managerAddress: "manager.invalid:9090",
    managerCa: Effect.succeed("a CA"),
    account,
  }
  const forget = Effect.sync(() => [ledger.histories, ledger.pools, ledger.backlogs].map((memory) => memory.clear()))
  return {
    controllers: [...Controllers.all, ...controllersOf(ledger), gateways(settings)],
    layer: Layer.merge(layer, Layer.effectDiscard(forget)),
  }
}

export const applyShared = (world) =>
  Effect.all([
    applyNetwork(world),
    world.apply(Cluster, cluster),
    world.apply(TiDBServerTemplate, template),
    keyspaces,
    mood,
  ])

export const applyPool =
  (spec = {}) =>
  (world) =>
    Effect.zipRight(
      applyShared(world),
      world.apply(TiDBPool, withSpec(pool, { standby: 0, audit: undefined, ...spec })),
    )

export const applyGateway =
  (spec = {}) =>
  (world) =>
    Effect.zipRight(
      world.apply(Tokens.ServiceAccount, { metadata: account }),
      world.apply(Gateway, withSpec(gateway, spec)),
    )

export const applyStock = (free) => (world) => world.apply(KeyspacePoolConfig, withSpec(stock, { free }))

export const addTenant = (name = "demo", spec = {}) => apply(ServerlessCluster, name, spec)

/** A pool with its Gateway. */
export const open =
  (spec = {}) =>
  (world) =>
    Effect.zipRight(applyPool(spec)(world), applyGateway()(world))

/** The same with the tenant `demo`. */
export const withTenant =
  (spec = {}) =>
  (world) =>
    Effect.zipRight(after(open(spec)(world)), addTenant())

export const addKeys = Effect.flatMap(World, (world) =>
  world.apply(Secret, {
    metadata: { name: "keys" },
    data: secretData({ accessKeyId: "AKIATENANT", secretAccessKey: "the-secret-key" }),
  }),
)

export const set = (changes) => Effect.map(mood, (state) => void Object.assign(state, changes))

export const keyspaceOf = (name = "demo", kind = ServerlessCluster) =>
  Effect.map(statusOf(kind, name), ({ keyspace }) => keyspace)

/** What PD has of a tenant's keyspace, after these changes. */
export const inPd = (changes = {}, name = "demo", kind = ServerlessCluster) =>
  Effect.zipWith(keyspaces, keyspaceOf(name, kind), (found, keyspace) => Object.assign(found[keyspace], changes))

export const statesInPd = Effect.map(keyspaces, (found) =>
  Object.values(found)
    .map(({ state }) => state)
    .sort(),
)

export const stages = Effect.map(
  Effect.flatMap(Kube, ({ live }) => live.list(Keyspace)),
  (found) => found.map(({ spec }) => spec.stage).sort(),
)

export const tidbPods = Effect.map(all(Pod), (pods) => pods.filter(({ metadata }) => metadata.labels?.[labels.state]))

export const podStates = Effect.map(tidbPods, (pods) =>
  pods.map(({ metadata }) => metadata.labels[labels.state]).sort(),
)

export const secretOf = (name = "demo") =>
  Effect.flatMap(World, (world) => world.get(Secret, { name: `${name}-connection` }))

/** Whether the connection Secret has the account that the tenant's keyspace has. */
export const connects = (name = "demo", kind = ServerlessCluster) =>
  Effect.zipWith(
    inPd({}, name, kind),
    secretOf(name),
    ({ root }, secret) =>
      root.user === secretValue(secret, "username") && root.password === secretValue(secret, "password"),
  )

/** A test that starts from what `given` applies, once that has settled. */
export const story = (name, given, body, parts = {}) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      const world = yield* World
      yield* startWorkloads
      const { controllers, layer } = programOf(parts)
      const program = yield* world.start(controllers, layer)
      yield* after(given(world))
      yield* Effect.gen(() => body({ world, program, start: world.start(controllers, layer) }))
    }).pipe(Effect.provide(World.layer)),
  )

/** Pods, keyspaces and certificates are random, so `expect` must say all that matters of them. */
const random =
  /^(Pod|Keyspace|PD|the mood|launches) |> (made|keyspace|userPrefix|snapshotTime|ca)$|issued-for$|> applied >/

/** `focus` names controllers. */
export const survives = (name, { focus, ignore, ...scenario }) =>
  it.live(`${name} survives a fault at every side effect`, () => {
    const { controllers: every, layer } = programOf()
    // These two look at a pool by the clock, which is most of the time of a run that does not need them.
    const controllers = every.filter(({ name }) => focus.includes(name) || (name !== "fleet" && name !== "tidb-worker"))
    return explore({
      name,
      controllers,
      focus: controllers.filter((controller) => focus.includes(controller.name)),
      layer,
      alongside: () => startWorkloads,
      quiet: "70 seconds",
      ignore: ignore ? new RegExp(`${random.source}|${ignore.source}`) : random,
      ...scenario,
    })
  })

/** Gives the pool's machines their Nodes, dealt out over three zones. */
const addNodes = (count) =>
  Effect.gen(function* () {
    const [client, pool] = [yield* plane, yield* get(TiDBPool, "general")]
    const { id } = yield* Effect.provide(Owner.of(TiDBPool, pool), MemoryPorts.installation)
    for (let i = 0; i < count; i++) {
      const marks = { "serverless.pingcap.com/workers": id, "topology.kubernetes.io/zone": "abc"[i % 3] }
      const node = yield* client.create(Node, { metadata: { name: `n${i}`, labels: marks }, spec: {} })
      yield* client.patchStatus(Node, node, {
        allocatable: { cpu: "4", memory: "16Gi" },
        conditions: [{ type: "Ready", status: "True" }],
      })
    }
  })

export const editNode = (name, patch) =>
  Effect.flatMap(Effect.zip(plane, named(Node, name)), ([client, node]) => client.patch(Node, node, patch))

export const killNode = (name) =>
  Effect.gen(function* () {
    const conditions = [
      { type: "Ready", status: "Unknown", lastTransitionTime: new Date(yield* Clock.currentTimeMillis).toISOString() },
    ]
    yield* (yield* plane).patchStatus(Node, yield* named(Node, name), { conditions })
  })

/** A VIP pool on nodes, whose tenants therefore stay awake. */
export const awake =
  (names, { nodes = 3, ...spec } = {}) =>
  (world) =>
    Effect.all([
      after(open({ tier: "VIP", ...spec })(world)),
      addNodes(nodes),
      ...names.map((name) => addTenant(name, { tier: "VIP" })),
    ])

/** Runs a call of the gRPC API as a replica of the manager would, for a caller who may do all. */
export const callOf = (method, request, user = {}) =>
  method(request, {
    authenticate: (audiences) =>
      user.audience === audiences[0]
        ? Effect.succeed(user)
        : Effect.fail(new Refusal({ code: "UNAUTHENTICATED", message: "" })),
    authorize: () => Effect.void,
  })

export const putAudit = (day) =>
  Effect.gen(function* () {
    const [{ backupStore }, { storageAccess }] = [yield* statusOf(Network, "shop"), yield* statusOf(Cluster, "shared")]
    MemoryPorts.putFile(
      yield* MemoryPorts.cloudResources,
      { bucket: backupStore.bucket, prefix: `${storageAccess.prefix}/audit/general/${day}` },
      "old",
    )
  })
