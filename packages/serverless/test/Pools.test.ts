import { X509Certificate } from "node:crypto"
import { expect } from "@effect/vitest"
import { Cluster, Secret, secretValue } from "@infra/core"
import { Gateway } from "@infra/gateway"
import { Keyspace, KeyspacePoolConfig, ServerlessCluster, TiDBPool, TiDBServerTemplate } from "@infra/serverless"
import { Effect } from "effect"
import { parse } from "toml"
import { withSpec } from "../../core/test/support/Examples.js"
import { get, messageOf, remove, stateOf } from "../../core/test/support/Jobs.js"
import { after, all, inCloud, kinds, named, plane, pools, whole } from "../../core/test/support/Running.js"
import { keyspaces, Pod } from "./support/StandIns.js"
import {
  addTenant,
  applyPool,
  applyShared,
  applyStock,
  examples,
  open,
  podStates,
  set,
  stages,
  statesInPd,
  story,
  tidbPods,
  withTenant,
} from "./support/Tier.js"

const general = { name: "general" }
const ConfigMap = whole("v1", "ConfigMap")

story(
  "a pool has machines, a closed namespace, and warm pods in security-enhanced mode",
  applyPool({ standby: 2 }),
  function* () {
    expect(yield* stateOf(TiDBPool, "general")).toBe("Normal Ready")
    expect((yield* pools).filter((pool) => pool.startsWith("pool 3 "))).toHaveLength(1)
    expect(yield* podStates).toEqual(["standby", "standby"])
    const [{ spec }] = yield* tidbPods
    expect(spec).toMatchObject({ restartPolicy: "Never", automountServiceAccountToken: false })
    const config = yield* named(ConfigMap, spec.volumes[0].configMap.name)
    expect(parse(config.data["tidb.toml"]).security["enable-sem"]).toBe(true)
    expect((yield* named(kinds.NetworkPolicy, "tidb")).spec.ingress[0].from).toEqual([
      { podSelector: { matchLabels: { "app.kubernetes.io/component": "gateway" } } },
    ])
  },
)

story(
  "a pool is refused on a Cluster without keyspaces, and with a template that would open its pods",
  applyShared,
  function* ({ world }) {
    yield* world.apply(Cluster, { ...withSpec(examples.cluster, { keyspaces: false }), metadata: { name: "plain" } })
    yield* after(world.apply(TiDBPool, withSpec(examples.pool, { cluster: { namespace: "default", name: "plain" } })))
    expect(yield* messageOf(TiDBPool, "general")).toContain("spec.keyspaces: true")
    yield* after(
      world.patch(
        TiDBServerTemplate,
        { name: "small" },
        { spec: { config: { Security: { "skip-grant-table": true } } } },
      ),
    )
    expect(yield* messageOf(TiDBServerTemplate, "small")).toContain("spec.config.Security")
    expect(yield* tidbPods).toEqual([])
  },
)

story(
  "a new template replaces the warm pods, and a renewed certificate is copied",
  applyPool({ standby: 2 }),
  function* ({ world }) {
    yield* after(world.patch(TiDBServerTemplate, { name: "small" }, { spec: { memory: "2Gi" } }))
    expect((yield* tidbPods).map(({ spec }) => spec.containers[0].resources.limits.memory)).toEqual(["2Gi", "2Gi"])
    const source = yield* named(Secret, "db-tidb-server-secret")
    yield* after((yield* plane).patch(Secret, source, { data: { "tls.crt": "bmV3" } }))
    expect((yield* named(Secret, "server-tls")).data).toEqual({
      "ca.crt": source.data["ca.crt"],
      "tls.crt": "bmV3",
      "tls.key": source.data["tls.key"],
    })
    const advertised = (yield* tidbPods)[0].spec.containers[0].args
      .find((arg) => arg.startsWith("--advertise"))
      .split("=")[1]
    expect(
      new X509Certificate(secretValue(yield* named(Secret, "cluster-tls"), "tls.crt")).checkHost(advertised),
    ).toBeDefined()
  },
)

story(
  "a keyspace that PD knows to have had a tenant goes to no other, whatever a restored control plane says",
  open(),
  function* ({ world }) {
    yield* after(applyStock(1)(world))
    Object.values(yield* keyspaces)[0].config.infra_provider_tenant = "somebody"
    yield* after(addTenant())
    expect(yield* messageOf(ServerlessCluster, "demo")).toContain("another tenant's data")
    expect(Object.values(yield* keyspaces).map(({ root }) => root)).toEqual([undefined, undefined])
  },
)

story("a TiDB without standby mode is told of, and tenants start cold", withTenant(), function* ({ world }) {
  yield* set({ hasStandbyMode: false })
  yield* Effect.all([
    world.patch(TiDBPool, general, { spec: { standby: 1 } }),
    addTenant("second"),
    world.settle({ quiet: "20 seconds" }),
  ])
  expect(yield* stateOf(ServerlessCluster, "second")).toBe("Normal Ready")
  expect((yield* world.events).join()).toContain("StandbyFailed")
})

story("free keyspaces are kept, and one that was a tenant's never comes back", withTenant(), function* ({ world }) {
  yield* after(applyStock(2)(world))
  const free = (yield* world.list(Keyspace))
    .filter(({ spec }) => spec.stage === "Free")
    .map(({ metadata }) => metadata.name)
  yield* after(addTenant("second"))
  expect(free).toContain((yield* get(ServerlessCluster, "second")).status.keyspace)
  yield* after(remove(ServerlessCluster, "second"))
  yield* after(addTenant("second"))
  expect(yield* stages).toEqual(["Free", "Free", "Released", "Serving", "Serving"])
  expect(yield* statesInPd).toEqual(["DISABLED", "ENABLED", "ENABLED", "ENABLED", "ENABLED"])
})

story(
  "a keyspace of that name which is somebody else's is left alone, also by a deletion",
  applyPool(),
  function* ({ world }) {
    Object.assign(yield* keyspaces, { theirs: { id: 9, state: "ENABLED" } })
    yield* after(world.apply(Keyspace, { metadata: { name: "theirs" }, spec: { pool: "general" } }))
    expect(yield* stateOf(Keyspace, "theirs")).toBe("Failed ForeignResource")
    yield* after(remove(Keyspace, "theirs"))
    expect([yield* stateOf(Keyspace, "theirs"), yield* statesInPd]).toEqual(["Gone", ["ENABLED"]])
  },
)

story(
  "all that a tenant stands on waits for it, and then leaves nothing",
  withTenant({ standby: 1 }),
  function* ({ world }) {
    const below = [
      [Cluster, "shared"],
      [TiDBServerTemplate, "small"],
      [TiDBPool, "general"],
      [Keyspace, (yield* get(ServerlessCluster, "demo")).status.keyspace],
    ]
    yield* after(applyStock(1)(world))
    yield* after(...below.map(([kind, name]) => remove(kind, name)))
    for (const [kind, name] of below) expect(yield* stateOf(kind, name)).toBe("Deleting InUse")
    expect(yield* statesInPd).toEqual(["ENABLED", "ENABLED"])
    yield* after(remove(ServerlessCluster, "demo"), remove(KeyspacePoolConfig, "general"))
    expect(yield* messageOf(TiDBPool, "general")).toContain("Gateway")
    yield* after(remove(Gateway, "general"))
    for (const [kind, name] of below) expect(yield* stateOf(kind, name)).toBe("Gone")
    expect(yield* statesInPd).toEqual(["TOMBSTONE", "TOMBSTONE"])
    expect([yield* pools, yield* all(Pod), yield* inCloud("load-balancer")]).toEqual([[], [], []])
  },
)
