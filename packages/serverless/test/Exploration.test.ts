import { expect } from "@effect/vitest"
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
import { apply, launches, operator, remove, stateOf, statusOf } from "../../core/test/support/Jobs.js"
import { all, inCloud, pools } from "../../core/test/support/Running.js"
import { Job } from "./support/StandIns.js"
import {
  addKeys,
  addTenant,
  applyGateway,
  applyPool,
  applyShared,
  applyStock,
  connects,
  examples,
  inPd,
  open,
  podStates,
  stages,
  statesInPd,
  survives,
  withTenant,
} from "./support/Tier.js"

const is = (facts, expected) => () => Effect.map(Effect.all(facts), (found) => expect(found).toEqual(expected))
const count = (effect) => Effect.map(effect, ({ length }) => length)
const without = (unwanted) => (effect) => Effect.map(effect, (found) => found.filter((one) => !unwanted.test(one)))
const poolMachines = without(/^(pd|tikv|tidb) /)(pools)
/** Whatever a deletion has caught halfway, none is bound and enabled. */
const live = [without(/Released/)(stages), without(/DISABLED/)(statesInPd)]

survives("a new pool", {
  focus: ["tidbservertemplate", "tidbpool", "standby-pods", "cluster"],
  given: applyShared,
  when: (world) => world.apply(TiDBPool, withSpec(examples.pool, { standby: 1 })),
  subject: { kind: TiDBPool, name: "general" },
  expect: is([stateOf(TiDBPool, "general"), podStates, count(poolMachines)], ["Normal Ready", ["standby"], 1]),
  expectDeleted: is([podStates, poolMachines], [[], []]),
  ignore: /keyspaces-admin/,
})

survives("deleting a pool with its template and a keyspace", {
  focus: ["tidbservertemplate", "tidbpool", "standby-pods", "keyspace", "cluster"],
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
  given: withTenant({ standby: 1 }),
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

const place = { uri: "s3://theirs/folder/", credentialsSecretRef: { name: "keys" } }

for (const [kind, spec] of [
  [Export, { target: place }],
  [ServerlessImport, { source: { ...place, format: "SQL" } }],
])
  survives(`a new ${kind.kind}`, {
    focus: [kind.kind.toLowerCase()],
    given: (world) => Effect.zipRight(withTenant()(world), addKeys),
    when: () => apply(kind, "job", { clusterName: "demo", ...spec }),
    subject: { kind, name: "job" },
    expect: is([stateOf(kind, "job"), launches("Job"), all(Job)], ["Succeeded Ready", 1, []]),
    expectDeleted: is([all(Job)], [[]]),
  })
