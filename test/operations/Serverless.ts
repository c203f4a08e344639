// One story: examples/serverless.yaml after the quickstart, with the real manager, gateways and clients.

import { readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { untilEnded, untilGone } from "../support/Data.js"
import { untilReady } from "../support/Quickstart.js"
import { documentsOf, eventually, example, kubectl, kubectlFor, sandbox } from "../support/Sandbox.js"
import { auditRecords, grpcurl, ofGroup, tenantOf } from "./Tenants.js"

const [demo, other, staging] = ["demo", "other", "staging"].map(tenantOf)
const item = "thé 茶"
let plane
let inPool
let token

const manage = (method, body) => grpcurl(token, `Management/${method}`, body)
const named = (name) => ({ namespace: "default", name })

const podsOf = async (tenant) => {
  const { keyspace } = (await kubectl.get(tenant)).status
  return plane.list("pods", ...inPool, "-l", `serverless.pingcap.com/keyspace=${keyspace}`)
}

const idleAfter = (idleAfter) => kubectl.apply(ofGroup("TiDBAutoscaling", "demo", { clusterName: "demo", idleAfter }))
const untilAsleep = () => eventually(async () => expect(await podsOf("serverlesscluster/demo")).toEqual([]))

// These have no part in the story, and never rest.
beforeAll(() =>
  Promise.all(["prober", "quota-exporter", "infra-exporter", "chaos"].map((role) => sandbox.role(role).stop())),
)

test("the example gives a Ready tenant and its Secret, and no pool takes a Cluster without keyspaces", async () => {
  await kubectl.apply(example("platform-aws"), example("quickstart"), example("serverless"))
  const { status } = await untilReady("serverlesscluster/demo")
  expect(await demo.connectionSecret()).toMatchObject({ username: `${status.userPrefix}.root`, port: "4000" })
  plane = kubectlFor(await sandbox.kubeconfig("default", "shop"))
  inPool = ["-n", (await untilReady("tidbpool/general")).status.dataPlaneNamespace]
  await demo.writeRow()

  const { spec } = documentsOf("serverless").find(({ kind }) => kind === "TiDBPool")
  await expect(kubectl.dryRun(ofGroup("TiDBPool", "wrong", { ...spec, cluster: named("orders") }))).rejects.toThrow(
    "spec.keyspaces: true",
  )
  await expect(kubectl.patch("cluster/shared", { spec: { keyspaces: false } })).rejects.toThrow("cannot be changed")
})

test("grpcurl finds the services, and creates a cluster for whoever may", async () => {
  expect(await grpcurl(undefined, "list")).toEqual(
    expect.arrayContaining(["grpc.health.v1.Health", "pingcap.serverless.v1alpha1.Management"]),
  )
  expect(await grpcurl(undefined, "grpc.health.v1.Health/Check", {})).toEqual({ status: "SERVING" })
  await kubectl("create", "serviceaccount", "console")
  await kubectl(
    "create",
    "rolebinding",
    "console",
    "--clusterrole=infra-provider-editor",
    "--serviceaccount=default:console",
  )
  token = (await kubectl("create", "token", "console")).trim()

  const wish = { metadata: named("other"), spec: { limits: { connections: 7 } } }
  expect(await grpcurl("not-a-token", "Management/CreateCluster", wish)).toMatch(/^Unauthenticated/)
  expect(await manage("CreateCluster", { metadata: { namespace: "kube-system", name: "x" } })).toMatch(
    /^PermissionDenied/,
  )
  expect(await manage("CreateCluster", { ...wish, spec: { pool: "nowhere" } })).toMatch(/^InvalidArgument.*spec\.pool/)
  expect(await manage("CreateCluster", wish)).toMatchObject({
    spec: { pool: "general", limits: { connections: 7, requestUnitsPerSecond: 2000 } },
  })
  expect(await manage("CreateCluster", wish)).toMatch(/^AlreadyExists/)
  const { userPrefix } = (await untilReady("serverlesscluster/other")).status
  expect(await manage("GetCluster", named("other"))).toMatchObject({ status: { userPrefix, phase: "Normal" } })

  const first = await manage("ListClusters", { namespace: "default", pageSize: 1 })
  const second = await manage("ListClusters", { namespace: "default", pageSize: 1, pageToken: first.nextPageToken })
  expect([...first.items, ...second.items].map(({ metadata }) => metadata.name)).toEqual(["demo", "other"])
  expect(second.nextPageToken).toBeUndefined()
  expect(await manage("GetConnection", named("other"))).toMatch(/^PermissionDenied.*secrets/)
  expect(await grpcurl(token, "Routes/Wake", { pool: "general", userPrefix })).toMatch(/^Unauthenticated/)
  const log = readFileSync(join(sandbox.dir, "logs/audit.log"), "utf8")
  expect(log).toMatch(/"audit":"management".*"user":"system:serviceaccount:default:console".*"method":"CreateCluster"/)
})

test("each of three clients wakes the sleeping tenant, on a pod that nobody has had, and reads its rows", async () => {
  await idleAfter("2s")
  const reads = [
    () => demo.cli("SELECT item FROM shop.orders"),
    async () => (await demo.sql(["SELECT item FROM shop.orders"]))[0].item,
    async () => (await (await demo.http()).execute("SELECT item FROM shop.orders"))[0].item,
  ]
  const used = new Set()
  for (const read of reads) {
    await untilAsleep()
    expect(await read()).toBe(item)
    for (const { metadata } of await podsOf("serverlesscluster/demo")) used.add(metadata.uid)
  }
  expect(used.size).toBe(3)
  // The manager connects to warm pods ahead of need.
  const logs = () => plane("logs", ...inPool, "-l", "serverless.pingcap.com/state=standby", "--tail=100")
  await eventually(async () => expect(await logs()).toContain("/tidb-pool/status"))
  await idleAfter("5m")
})

test("two tenants see nothing of each other, and root cannot reconfigure the server", async () => {
  await expect(other.expectRow()).rejects.toThrow("Unknown database 'shop'")
  const { password } = await other.connectionSecret()
  await expect(demo.sql(["SELECT 1"], { password })).rejects.toMatchObject({ errno: 1045 })
  await expect(demo.sql(["SELECT 1"], { username: "000000000000000.root" })).rejects.toMatchObject({ errno: 1045 })
  await expect(demo.sql(["SELECT 1"], { username: "root" })).rejects.toThrow("Missing user name prefix")
  await expect(demo.cli("SELECT 1", "DISABLED")).rejects.toThrow("insecure transport")
  await expect(demo.sql(["SET GLOBAL max_connections = 1"])).rejects.toMatchObject({ errno: 1227 })
})

test("a new password replaces the old, and a spent quota refuses logins until it is lifted", async () => {
  const update = (spec, ...updateMask) => manage("UpdateCluster", { metadata: named("other"), spec, updateMask })
  const { password } = await other.connectionSecret()
  expect(await update({ pool: "general" }, "pool")).toMatch(/^InvalidArgument.*cannot change pool/)
  await update(
    { passwordRevision: 1, limits: { requestUnitsPerMonth: 5 } },
    "password_revision",
    "limits.request_units_per_month",
  )
  expect((await untilReady("serverlesscluster/other")).spec.limits.connections).toBe(7)
  await expect(other.sql(["SELECT 1"], { password })).rejects.toMatchObject({ errno: 1045 })
  await eventually(() => expect(other.sql(["SELECT 1"])).rejects.toThrow("usage quota"))
  await update({}, "limits.request_units_per_month")
  await eventually(() => other.sql(["SELECT 1"]))
})

test("a branch has its parent's rows of a past time, diverges, and is reset to the present", async () => {
  const items = async (tenant) =>
    (await tenant.sql(["SELECT item FROM shop.orders ORDER BY item"])).map((row) => row.item)
  await sleep(1500)
  const parentTime = new Date().toISOString().replace(/\.\d+/, "")
  await demo.sql(["INSERT INTO shop.orders VALUES ('later')"])
  await manage("CreateBranch", { metadata: named("staging"), spec: { clusterName: "demo", parentTime } })
  expect(Date.parse((await untilReady("branch/staging")).status.snapshotTime)).toBe(Date.parse(parentTime))
  await staging.sql(["INSERT INTO shop.orders VALUES ('own')"])
  expect([await items(staging), await items(demo)]).toEqual([
    ["own", item],
    ["later", item],
  ])

  await manage("ResetBranch", named("staging"))
  await untilReady("branch/staging")
  await eventually(async () => expect(await items(staging)).toEqual(["later", item]))
})

test("an export of one tenant is imported into another", async () => {
  const uri = "s3://acme-exports/demo/"
  const stringData = await sandbox.cloud.provide(uri, {})
  await kubectl.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "bucket-keys" }, stringData })
  const place = { uri, credentialsSecretRef: { name: "bucket-keys" } }
  await manage("CreateExport", { metadata: named("all"), spec: { clusterName: "demo", target: place } })
  await untilEnded("export/all")
  await manage("CreateImport", {
    metadata: named("all"),
    spec: { clusterName: "other", source: { ...place, format: "SQL" } },
  })
  await untilEnded("serverlessimport/all")
  expect(await other.sql(["SELECT COUNT(*) AS n FROM shop.orders"])).toEqual([{ n: 2 }])
  expect(await manage("ListExports", { namespace: "default", clusterName: "demo" })).toMatchObject({
    items: [{ status: { result: "Succeeded" } }],
  })
  expect(await manage("ListExports", { namespace: "default", clusterName: "other" })).toEqual({})
})

describe("the fleet", () => {
  const operate = (method, body = {}) => grpcurl(operator, `Operations/${method}`, { pool: "general", ...body })
  const active = async () =>
    (await podsOf("serverlesscluster/demo")).filter(
      ({ metadata }) => metadata.labels["serverless.pingcap.com/state"] === "active",
    )
  const zonesOf = async (pods) =>
    new Set(
      await Promise.all(
        pods.map(
          async ({ spec }) => (await plane.get(`node/${spec.nodeName}`)).metadata.labels["topology.kubernetes.io/zone"],
        ),
      ),
    )
  let operator

  /** Connects and reads again and again, from before `change` until after it, and gives the messages of the failures. */
  const whileConnecting = async (change) => {
    const [secret, failures] = [await demo.connectionSecret(), []]
    let [isOver, reads] = [false, 0]
    const client = (async () => {
      for (; !isOver && reads < 2000; await sleep(100))
        await demo.sql(["SELECT item FROM shop.orders"], secret).then(
          () => reads++,
          ({ message }) => failures.push(message),
        )
    })()
    const untilReadThrice = (from) => eventually(() => expect(reads, failures.at(-1)).toBeGreaterThanOrEqual(from + 3))
    try {
      await untilReadThrice(0)
      await change()
      await untilReadThrice(reads)
    } finally {
      isOver = true
      await client
    }
    return failures
  }

  test("an upgrade replaces both pods and loses no zone, and no new connection fails", async () => {
    await kubectl("delete", "--wait=false", "branch/staging", "serverlesscluster/other")
    await kubectl.patch("tidbautoscaling/demo", { spec: { minReplicas: 2, maxReplicas: 2 } })
    await eventually(async () => expect(await active()).toHaveLength(2))
    const zones = (await zonesOf(await active())).size
    const failures = await whileConnecting(async () => {
      await kubectl.patch("tidbservertemplate/small", {
        spec: { memory: "1536Mi", resize: { maxCpu: 1, maxMemory: "2Gi" } },
      })
      await eventually(async () =>
        expect(
          (await podsOf("serverlesscluster/demo")).map(({ spec }) => spec.containers[0].resources.limits.memory),
        ).toEqual(["1536Mi", "1536Mi"]),
      )
    })
    expect(failures).toEqual([])
    expect((await zonesOf(await active())).size).toBeGreaterThanOrEqual(zones)
    const metrics = await (await fetch(`${sandbox.env.INFRA_MANAGER_METRICS_URL}/metrics`)).text()
    expect(metrics).toMatch(/^tidbupgrader_outdated_pods\{pool="general"\} 0$/m)
    expect(metrics).toMatch(/^infra_api_load_up\{cluster="control-plane"\} 1$/m)
  })

  test("a node is drained by an operator only, a disruption budget is honoured, and no new connection fails", async () => {
    const [{ metadata, spec }] = await active()
    const node = spec.nodeName
    expect(await grpcurl(token, "Operations/DrainNode", { pool: "general", node })).toMatch(/^PermissionDenied/)
    await kubectl("create", "serviceaccount", "on-call")
    await kubectl(
      "create",
      "clusterrolebinding",
      "on-call",
      "--clusterrole=infra-provider-pool-operator",
      "--serviceaccount=default:on-call",
    )
    operator = (await kubectl("create", "token", "on-call")).trim()
    await expect(
      plane(
        "drain",
        node,
        "--force",
        "--dry-run=server",
        "--timeout=1s",
        `--pod-selector=serverless.pingcap.com/state=active`,
      ),
    ).rejects.toThrow("disruption budget")
    await plane(
      "create",
      "poddisruptionbudget",
      "theirs",
      ...inPool,
      "--min-available=9",
      "--selector=serverless.pingcap.com/state=retired",
    )

    const stateOf = async () =>
      (await plane.get(`pod/${metadata.name}`, ...inPool))?.metadata.labels["serverless.pingcap.com/state"]
    const failures = await whileConnecting(async () => {
      expect((await operate("DrainNode", { node })).pods).toBeGreaterThan(0)
      await eventually(async () =>
        expect(await (await fetch(`${sandbox.env.INFRA_MANAGER_METRICS_URL}/metrics`)).text()).toContain(
          'action="EvictionRefused"',
        ),
      )
      expect(await stateOf()).toBe("retired")
      await plane("delete", "poddisruptionbudget/theirs", ...inPool)
      await eventually(async () => expect(await stateOf()).toBeUndefined())
    })
    expect(failures).toEqual([])
    await operate("UncordonNode", { node })
  })

  test("a busy pod is resized in place", async () => {
    const [{ metadata }] = await active()
    await plane("annotate", `pod/${metadata.name}`, ...inPool, "sandbox.infra/cpu=0.6")
    await eventually(async () =>
      expect((await plane.get(`pod/${metadata.name}`, ...inPool)).spec.containers[0].resources.limits.cpu).toBe("800m"),
    )
  })

  test("the pods of a node that is lost are replaced, while clients go on connecting", async () => {
    const gateways = (await plane.list("pods", ...inPool, "-l", "app.kubernetes.io/component=gateway")).map(
      ({ spec }) => spec.nodeName,
    )
    const spare = (await kubectl.list("nodescores")).find(
      ({ spec, status }) => status.state === "Ready" && !gateways.includes(spec.node),
    ).spec.node
    await kubectl.patch("tidbautoscaling/demo", { spec: { minReplicas: 1, maxReplicas: 1 } })
    await eventually(async () => expect(await active()).toHaveLength(1))
    await operate("MoveTenant", { ...named("demo"), node: spare })
    await eventually(async () => expect((await active()).map(({ spec }) => spec.nodeName)).toEqual([spare]))
    // Gardener would replace it. Until then its pods keep the pool's namespace from going.
    onTestFinished(() => plane("annotate", `node/${spare}`, "sandbox.infra/dead-"))
    const failures = await whileConnecting(async () => {
      await plane("annotate", `node/${spare}`, "sandbox.infra/dead=true")
      await eventually(async () => expect((await kubectl.get(`nodescore/general.${spare}`)).status.state).toBe("Dead"))
      await eventually(async () => expect((await active()).map(({ spec }) => spec.nodeName === spare)).toEqual([false]))
    })
    expect(failures.length, "at most the one that was under way").toBeLessThanOrEqual(1)
  })

  test("a suspended tenant is refused, a deleted one is recovered, and the audit log has both kinds of record", async () => {
    await operate("SuspendTenant", named("demo"))
    await eventually(() => expect(demo.sql(["SELECT 1"])).rejects.toThrow("suspended"))
    await operate("ResumeTenant", named("demo"))
    await eventually(() => demo.sql(["SELECT 1"]))
    const { metadata } = (await kubectl.list("keyspaces")).find(({ spec }) => spec.claim?.name === "other")
    expect(await operate("RecoverTenant", { keyspace: metadata.name })).toEqual({})
    await untilReady("serverlesscluster/other")
    expect(await other.sql(["SELECT COUNT(*) AS n FROM shop.orders"])).toEqual([{ n: 2 }])

    const { bucket } = (await kubectl.get("network/shop")).status.backupStore
    const records = await auditRecords(bucket, "ServerlessCluster/default/demo/")
    expect(records).toContainEqual(
      expect.objectContaining({ audit: "connection", user: expect.stringMatching(/\.root$/) }),
    )
    expect(records).toContainEqual(
      expect.objectContaining({
        audit: "management",
        method: "SuspendTenant",
        user: "system:serviceaccount:default:on-call",
      }),
    )
  })
})

test("known routes keep working while the manager is dead", async () => {
  await demo.sql(["SELECT 1"])
  await sandbox.role("manager").kill()
  await sleep(2500)
  expect(await demo.sql(["SELECT 1 AS one"])).toEqual([{ one: 1 }])
  await sandbox.role("manager").start()
})

test("deleting it all at once leaves no keyspace, namespace or load balancer", async () => {
  const balancers = async () =>
    (await sandbox.cloud.list()).filter(({ type }) => /loadbalancer/i.test(type.replace(/\W/g, ""))).length
  const before = await balancers()
  await kubectl(
    "delete",
    "--wait=false",
    "serverlesscluster/other",
    "export/all",
    "serverlessimport/all",
    "tidbautoscaling/demo",
  )
  await kubectl.remove(example("serverless"))
  for (const { kind, metadata } of documentsOf("serverless")) await untilGone(`${kind.toLowerCase()}/${metadata.name}`)
  expect(await kubectl.list("keyspaces")).toEqual([])
  expect(await plane.get(`namespace/${inPool[1]}`)).toBeNull()
  // The two doors', and the shared Cluster's own.
  expect(await balancers()).toBe(before - 3)
})
