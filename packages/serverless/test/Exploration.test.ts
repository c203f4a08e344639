import { expect } from "@effect/vitest"
import { Kube } from "@infra/core"
import { Gateway } from "@infra/gateway"
import {
  Branch,
  Export,
  Keyspace,
  KeyspacePoolConfig,
  ServerlessCluster,
  ServerlessImport,
  TiDBAutoscaling,
  TiDBPool,
  TiDBServerTemplate,
} from "@infra/serverless"
import { Effect } from "effect"
import { withSpec } from "../../core/test/support/Examples.js"
import { apply, get, operator, remove, stateOf, statusOf } from "../../core/test/support/Jobs.js"
import { after, all, inCloud, pools } from "../../core/test/support/Running.js"
import { breaches, Job, launched, Node } from "./support/StandIns.js"
import {
  addKeys,
  addTenant,
  applyGateway,
  applyPool,
  applyShared,
  applyStock,
  awake,
  connects,
  examples,
  inPd,
  keyspaceOf,
  killNode,
  open,
  podStates,
  putAudit,
  stages,
  statesInPd,
  survives,
  tidbPods,
  withTenant,
} from "./support/Tier.js"

/** Also checks what must never have happened on the way. */
const is = (facts, expected) => () =>
  Effect.map(Effect.all([...facts, breaches]), (found) => expect(found).toEqual([...expected, []]))
const launches = (kind) => Effect.map(launched, (counts) => counts[kind])
const count = (effect) => Effect.map(effect, ({ length }) => length)
const without = (unwanted) => (effect) => Effect.map(effect, (found) => found.filter((one) => !unwanted.test(one)))
const poolMachines = without(/^(pd|tikv|tidb) /)(pools)
/** Whatever a deletion has caught halfway, none is bound and enabled. */
const live = [without(/Released/)(stages), without(/DISABLED/)(statesInPd)]

survives("a new pool", {
  focus: ["tidbservertemplate", "tidbpool", "standby-pods"],
  given: applyShared,
  when: (world) => world.apply(TiDBPool, withSpec(examples.pool, { standby: 1, audit: undefined })),
  subject: { kind: TiDBPool, name: "general" },
  expect: is([stateOf(TiDBPool, "general"), podStates, count(poolMachines)], ["Normal Ready", ["standby"], 1]),
  expectDeleted: is([podStates, poolMachines], [[], []]),
  ignore: /keyspaces-admin/,
})

survives("deleting a pool with its template and a keyspace", {
  focus: ["tidbservertemplate", "tidbpool", "standby-pods", "keyspace"],
  given: (world) =>
    Effect.zipRight(
      applyPool()(world),
      world.apply(Keyspace, { metadata: { name: "spare" }, spec: { pool: "general" } }),
    ),
  when: () => Effect.all([remove(TiDBServerTemplate, "small"), remove(TiDBPool, "general")]),
  expect: is([stateOf(TiDBServerTemplate, "small"), statesInPd, poolMachines], ["Gone", ["TOMBSTONE"], []]),
})

survives("a stock of keyspaces", {
  focus: ["keyspacepoolconfig", "keyspace"],
  given: applyPool(),
  when: applyStock(1),
  expect: is([stateOf(KeyspacePoolConfig, "general"), stages, statesInPd], ["Normal Ready", ["Free"], ["ENABLED"]]),
})

survives("a new Gateway", {
  focus: ["gateway", "tidbpool"],
  given: applyPool(),
  when: applyGateway({ http: { replicas: 0 } }),
  subject: { kind: Gateway, name: "general" },
  expect: is([stateOf(Gateway, "general"), count(inCloud("load-balancer"))], ["Normal Ready", 2]),
  expectDeleted: is(
    [count(inCloud("load-balancer")), Effect.map(statusOf(TiDBPool, "general"), ({ endpoint }) => endpoint)],
    [1, undefined],
  ),
})

survives("a new tenant", {
  focus: ["serverlesscluster", "keyspace", "tenant-pods", "standby-pods"],
  given: open({ standby: 1, idleAfter: "30s" }),
  when: () => addTenant(),
  subject: { kind: ServerlessCluster, name: "demo" },
  expect: is(
    [stateOf(ServerlessCluster, "demo"), connects(), stages, statesInPd, podStates],
    ["Normal Ready", true, ["Serving"], ["ENABLED"], ["standby"]],
  ),
  expectDeleted: is([...live, podStates], [[], [], ["standby"]]),
})

survives("scaling out", {
  focus: ["tidbautoscaling", "tenant-pods", "standby-pods"],
  given: withTenant({ standby: 1, idleAfter: "30s" }),
  when: () =>
    Effect.zipRight(
      inPd({ load: { connections: 1 } }),
      apply(TiDBAutoscaling, "demo", { clusterName: "demo", minReplicas: 2, maxReplicas: 2 }),
    ),
  expect: is([podStates], [["active", "active", "standby"]]),
})

survives("a new Branch", {
  focus: ["branch", "keyspace", "tenant-pods"],
  given: withTenant({ idleAfter: "30s" }),
  when: () => apply(Branch, "b", { clusterName: "demo" }),
  subject: { kind: Branch, name: "b" },
  expect: is(
    [
      stateOf(Branch, "b"),
      connects("b", Branch),
      stages,
      launches("Restore"),
      all(operator.Backup),
      all(operator.Restore),
    ],
    ["Normal Ready", true, ["Serving", "Serving"], 1, [], []],
  ),
  expectDeleted: is(
    [...live, podStates, all(operator.Backup), all(operator.Restore)],
    [["Serving"], ["ENABLED"], [], [], []],
  ),
})

survives("a new password", {
  focus: ["serverlesscluster", "tenant-pods"],
  given: withTenant({ idleAfter: "30s" }),
  when: (world) => world.patch(ServerlessCluster, { name: "demo" }, { spec: { passwordRevision: 1 } }),
  expect: is([connects(), podStates], [true, []]),
})

survives("a reset", {
  focus: ["branch", "keyspace", "tenant-pods"],
  given: (world) =>
    Effect.zipRight(after(withTenant({ idleAfter: "30s" })(world)), apply(Branch, "b", { clusterName: "demo" })),
  when: (world) => world.patch(Branch, { name: "b" }, { spec: { resetRevision: 1 } }),
  expect: is([connects("b", Branch), stages, podStates], [true, ["Released", "Serving", "Serving"], []]),
})

const memories = Effect.map(tidbPods, (pods) => pods.map(({ spec }) => spec.containers[0].resources.limits.memory))

const onLiveNodes = Effect.zipWith(tidbPods, all(Node), (pods, nodes) =>
  pods.filter(({ spec }) =>
    nodes.some(({ metadata, status }) => metadata.name === spec.nodeName && status.conditions[0].status === "True"),
  ),
)

survives("an upgrade", {
  focus: ["tidbservertemplate", "tidbpool", "fleet", "tenant-pods"],
  given: awake(["demo"], { nodes: 1 }),
  when: (world) => world.patch(TiDBServerTemplate, { name: "small" }, { spec: { memory: "2Gi" } }),
  quiet: "2 minutes",
  ignore: /^ConfigMap /,
  expect: is(
    [
      podStates,
      memories,
      Effect.map(statusOf(TiDBPool, "general"), (status) => status.stableRevision === status.revision),
    ],
    [["active"], ["2Gi"], true],
  ),
})

survives("the loss of a node", {
  focus: ["fleet", "tenant-pods"],
  given: awake(["demo"], { nodes: 2 }),
  when: () => Effect.flatMap(tidbPods, ([{ spec }]) => killNode(spec.nodeName)),
  quiet: "80 seconds",
  ignore: /^(Node|NodeScore) /,
  expect: is([podStates, count(onLiveNodes)], [["active"], 1]),
})

survives("background work", {
  focus: ["tidb-worker", "tenant-pods"],
  given: withTenant({ idleAfter: "30s" }),
  when: () =>
    Effect.gen(function* () {
      const [kube, keyspace] = [yield* Kube, yield* get(Keyspace, yield* keyspaceOf())]
      yield* kube.patchStatus(Keyspace, keyspace, { work: { doneAt: "2001-01-01T00:00:00Z" } })
    }),
  quiet: "6 minutes",
  expect: is(
    [
      podStates,
      Effect.map(
        Effect.flatMap(keyspaceOf(), (name) => statusOf(Keyspace, name)),
        ({ work }) => [work.doneAt > "2002", work.until],
      ),
    ],
    [[], [true, undefined]],
  ),
})

survives("cleaning up after a tenant, with an archive", {
  focus: ["serverlesscluster", "keyspace", "data-cleaner"],
  given: withTenant({ idleAfter: "30s", retention: { grace: "30s", archive: true } }),
  when: () => remove(ServerlessCluster, "demo"),
  expect: is(
    [
      stages,
      statesInPd,
      all(operator.Backup),
      Effect.map(inCloud("file"), (files) => files.filter(([name]) => name.endsWith("/backupmeta")).length),
    ],
    [[], ["TOMBSTONE"], [], 1],
  ),
})

survives("the end of a day's audit records", {
  focus: ["audit-retention", "tidbpool"],
  given: (world) => Effect.zipRight(after(applyPool({ audit: {} })(world)), putAudit("2029-12-30")),
  when: () =>
    Effect.flatMap(Effect.zip(Kube, get(TiDBPool, "general")), ([kube, pool]) =>
      Effect.flatMap(kube.patch(TiDBPool, pool, { spec: { audit: { retention: "1d" } } }), (pool) =>
        kube.patchStatus(TiDBPool, pool, { auditKeptSince: "2029-12-30" }),
      ),
    ),
  expect: is([inCloud("file")], [[]]),
})

const place = { uri: "s3://theirs/folder/", credentialsSecretRef: { name: "keys" } }

for (const [kind, spec] of [
  [Export, { target: place }],
  [ServerlessImport, { source: { ...place, format: "SQL" } }],
])
  survives(`a new ${kind.kind}`, {
    focus: [kind.kind.toLowerCase()],
    given: (world) => Effect.zipRight(withTenant({ idleAfter: "30s" })(world), addKeys),
    when: () => apply(kind, "job", { clusterName: "demo", ...spec }),
    subject: { kind, name: "job" },
    expect: is([stateOf(kind, "job"), launches("Job"), all(Job)], ["Succeeded Ready", 1, []]),
    expectDeleted: is([all(Job)], [[]]),
  })
