import { expect } from "@effect/vitest"
import { annotations, isReady, Secret, secretValue } from "@infra/core"
import { Gateway } from "@infra/gateway"
import {
  Branch,
  Export,
  Keyspace,
  ServerlessCluster,
  ServerlessImport,
  TiDBAutoscaling,
  TiDBPool,
  TiDBServerTemplate,
} from "@infra/serverless"
import { Effect, TestClock } from "effect"
import {
  apply,
  databaseOf,
  get,
  launches,
  messageOf,
  operator,
  reapplied,
  remove,
  stateOf,
  statusOf,
} from "../../core/test/support/Jobs.js"
import { after, all, inCloud, pools } from "../../core/test/support/Running.js"
import { Job } from "./support/StandIns.js"
import {
  addKeys,
  addTenant,
  applyGateway,
  applyPool,
  connects,
  inPd,
  keyspaceOf,
  open,
  podStates,
  secretOf,
  set,
  stages,
  story,
  withTenant,
} from "./support/Tier.js"

const demo = { name: "demo" }

story(
  "a tenant gets a pool, a root account and the pool's limits, and then sleeps",
  open({ perTenant: { connections: 50 } }),
  function* ({ world }) {
    yield* after(addTenant())
    const { spec, status } = yield* get(ServerlessCluster, "demo")
    expect([spec.pool, status.phase, status.limits.connections]).toEqual(["general", "Normal", 50])
    expect(status.userPrefix).toMatch(/^[A-Za-z0-9]{15}$/)
    expect([yield* connects(), (yield* inPd()).rate, yield* podStates]).toEqual([
      true,
      { requestUnitsPerSecond: 2000, isVip: false },
      [],
    ])

    const before = secretValue(yield* secretOf(), "password")
    yield* after(world.patch(ServerlessCluster, demo, { spec: { passwordRevision: 1 } }))
    expect(secretValue(yield* secretOf(), "password")).not.toBe(before)
    expect(yield* connects()).toBe(true)
    yield* after(remove(Secret, "demo-connection"))
    expect(yield* connects()).toBe(true)
  },
)

story(
  "a tenant is not Ready without a Gateway, a pool that allows it, or a Secret of its own",
  applyPool(),
  function* ({ world }) {
    yield* world.apply(Secret, { metadata: { name: "taken-connection" }, data: {} })
    yield* after(addTenant(), addTenant("taken"), addTenant("vip", { tier: "VIP" }))
    expect(yield* Effect.forEach(["demo", "taken", "vip"], (name) => stateOf(ServerlessCluster, name))).toEqual([
      "Creating NoGateway",
      "Failed ForeignSecret",
      "Failed InvalidSpec",
    ])
    yield* after(
      applyGateway()(world),
      world.patch(TiDBPool, { name: "general" }, { spec: { allowedNamespaces: { matchLabels: { paid: "yes" } } } }),
    )
    yield* after(addTenant("late", { pool: "general" }))
    expect(yield* stateOf(ServerlessCluster, "demo")).toBe("Normal Ready")
    expect(yield* messageOf(ServerlessCluster, "late")).toContain("does not allow the namespace default")
  },
)

story(
  "a restored tenant finds its keyspace, and is never given an empty one in its place",
  withTenant(),
  function* ({ world, program }) {
    const [keyspace, exported] = [yield* keyspaceOf(), yield* get(ServerlessCluster, "demo")]
    yield* after(Effect.zipRight(program.crash, reapplied(ServerlessCluster, "demo")))
    expect([yield* keyspaceOf(), yield* connects()]).toEqual([keyspace, true])
    yield* after(
      world.apply(ServerlessCluster, {
        metadata: { name: "stray", annotations: { [annotations.instanceId]: exported.metadata.uid } },
        spec: {},
      }),
    )
    expect([yield* stateOf(ServerlessCluster, "stray"), yield* stages]).toEqual(["Failed KeyspaceMissing", ["Serving"]])
  },
)

story(
  "the whole tier comes back from an export, with nothing rebuilt",
  withTenant(),
  function* ({ world, program, start }) {
    yield* after(apply(Branch, "b", { clusterName: "demo" }))
    const facts = Effect.all([
      keyspaceOf(),
      keyspaceOf("b", Branch),
      stages,
      pools,
      inCloud("load-balancer"),
      launches("Restore"),
    ])
    const [before, secret] = [yield* facts, yield* secretOf()]
    yield* program.stop
    const kinds = [TiDBServerTemplate, TiDBPool, Gateway, Keyspace, ServerlessCluster, Branch]
    const exported = yield* Effect.forEach(kinds, (kind) => Effect.map(world.list(kind), (found) => [kind, found]))
    for (const [kind, found] of exported)
      for (const { metadata } of found)
        yield* Effect.zipRight(
          world.patch(kind, metadata, { metadata: { finalizers: [] } }),
          world.delete(kind, metadata),
        )
    for (const name of ["demo-connection", "b-connection"]) yield* world.delete(Secret, { name })
    const { name, labels, annotations } = secret.metadata
    yield* world.apply(Secret, { metadata: { name, labels, annotations }, type: secret.type, data: secret.data })
    yield* start
    for (const [kind, found] of exported)
      for (const {
        metadata: { name, labels, annotations, finalizers },
        spec,
      } of found)
        yield* world.apply(kind, { metadata: { name, labels, annotations, finalizers }, spec })
    yield* after()
    expect([yield* facts, yield* connects(), yield* connects("b", Branch)]).toEqual([before, true, true])
    expect((yield* secretOf()).data).toEqual(secret.data)
    for (const kind of kinds)
      for (const one of yield* world.list(kind)) expect(isReady(one), one.metadata.name).toBe(true)
  },
)

story(
  "pods follow the connections, within the pool's limit, and the last goes when nobody is left",
  withTenant({ perTenant: { pods: 3 } }),
  function* ({ world }) {
    const scaling = { clusterName: "demo", minReplicas: 1, maxReplicas: 9, targetConnections: 10 }
    yield* after(inPd({ load: { connections: 11 } }), apply(TiDBAutoscaling, "demo", scaling))
    expect([yield* podStates, (yield* statusOf(TiDBAutoscaling, "demo")).replicas]).toEqual([
      ["active", "active", "active"],
      3,
    ])
    yield* after(inPd({ load: { connections: 1 } }), world.patch(TiDBAutoscaling, demo, { spec: { minReplicas: 0 } }))
    expect(yield* podStates).toEqual(["active"])
    yield* after(apply(TiDBAutoscaling, "second", scaling), inPd({ load: {} }))
    expect([yield* podStates, yield* stateOf(TiDBAutoscaling, "second")]).toEqual([[], "Failed Duplicate"])
  },
)

story(
  "request units are counted by the month, across a count that PD begins anew",
  open({ tier: "VIP" }),
  function* ({ world }) {
    const used = (consumed) =>
      Effect.zipRight(
        Effect.zipRight(inPd({ consumed }), TestClock.adjust("1 minute")),
        Effect.map(statusOf(ServerlessCluster, "demo"), ({ usage }) => usage.requestUnits),
      )
    yield* after(addTenant("demo", { tier: "VIP" }))
    yield* after(
      inPd({ consumed: 500 }),
      world.patch(ServerlessCluster, demo, { spec: { limits: { requestUnitsPerMonth: 100 } } }),
    )
    expect([yield* used(560), yield* used(30), yield* used(50)]).toEqual([60, 90, 110])
    expect((yield* world.events).filter((event) => event.includes("QuotaSpent"))).toHaveLength(1)
  },
)

story(
  "a Branch's old keyspace is served, and gets new passwords, until a reset is whole",
  withTenant({ perTenant: { branches: 1 } }),
  function* ({ world }) {
    yield* after(apply(Branch, "b", { clusterName: "demo" }))
    const first = yield* keyspaceOf("b", Branch)
    expect([yield* connects("b", Branch), yield* all(operator.Backup), yield* all(operator.Restore)]).toEqual([
      true,
      [],
      [],
    ])
    expect((yield* statusOf(Branch, "b")).userPrefix).not.toBe((yield* statusOf(ServerlessCluster, "demo")).userPrefix)

    yield* databaseOf("shared", { br: "failing" })
    yield* after(world.patch(Branch, { name: "b" }, { spec: { resetRevision: 1 } }))
    yield* after(world.patch(Branch, { name: "b" }, { spec: { resetRevision: 2, passwordRevision: 1 } }))
    expect([yield* stages, yield* keyspaceOf("b", Branch), yield* connects("b", Branch)]).toEqual([
      ["Preparing", "Released", "Serving", "Serving"],
      first,
      true,
    ])
    yield* databaseOf("shared", { br: undefined })
    yield* after(
      world.patch(Branch, { name: "b" }, { spec: { resetRevision: 3 } }),
      apply(Branch, "one-too-many", { clusterName: "demo" }),
    )
    expect([(yield* get(Keyspace, first)).spec.stage, yield* connects("b", Branch)]).toEqual(["Released", true])
    expect(yield* messageOf(Branch, "one-too-many")).toContain("its pool allows 1")
  },
)

const place = { uri: "s3://theirs/folder/", credentialsSecretRef: { name: "keys" } }

story("a tenant's jobs take turns, and a failure is told without its keys", withTenant(), function* () {
  yield* after(
    addKeys,
    set({ jobs: "never" }),
    apply(Export, "a", { clusterName: "demo", target: place, filter: ["$(PASSWORD).*"] }),
  )
  yield* after(apply(ServerlessImport, "b", { clusterName: "demo", source: { ...place, format: "CSV" } }))
  expect([yield* stateOf(Export, "a"), yield* stateOf(ServerlessImport, "b")]).toEqual([
    "Running Running",
    "Pending AwaitingTurn",
  ])
  expect((yield* all(Job))[0].spec.template.spec.containers[0].command).toContain("--filter=$$(PASSWORD).*")
  yield* after(set({ jobs: "badly" }))
  expect([(yield* statusOf(Export, "a")).phase, (yield* statusOf(ServerlessImport, "b")).phase]).toEqual([
    "Failed",
    "Failed",
  ])
  expect(yield* messageOf(Export, "a")).toContain("AccessDenied")
  expect(yield* messageOf(Export, "a")).not.toContain("the-secret-key")
  expect([yield* launches("Job"), yield* all(Job)]).toEqual([2, []])
})

story("a job ends with its tenant, and none may name an endpoint", withTenant(), function* () {
  yield* after(addKeys, set({ jobs: "never" }), apply(Export, "a", { clusterName: "demo", target: place }))
  yield* after(
    apply(Export, "b", {
      clusterName: "demo",
      target: { ...place, uri: "s3://theirs/x/?endpoint=http://elsewhere.invalid" },
    }),
    remove(ServerlessCluster, "demo"),
  )
  expect([yield* stateOf(Export, "a"), yield* all(Job)]).toEqual(["Failed TenantChanged", []])
  expect(yield* launches("Job")).toBe(1)
})
