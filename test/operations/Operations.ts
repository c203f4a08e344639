// One story: the chart's six operations roles, each with only its own RBAC, around the quickstart's Cluster.

import { createHmac } from "node:crypto"
import { readFileSync, writeFileSync } from "node:fs"
import { request } from "node:https"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { command as validate } from "../../packages/host/src/cli/validate/Command.js"
import { call } from "../../packages/host/test/support/Terminal.js"
import { queries } from "../support/Monitoring.js"
import { sql, untilReady, untilReason } from "../support/Quickstart.js"
import { documentsOf, eventually, example, kubectl, kubectlFor, run, sandbox } from "../support/Sandbox.js"
import { startPrometheus } from "./Prometheus.js"

const { env } = sandbox
let prometheus
let plane
let inPlane

const audit = (kind) =>
  readFileSync(join(sandbox.dir, "logs/audit.log"), "utf8")
    .split("\n")
    .flatMap((line) => (line ? JSON.parse(line) : []))
    .filter((entry) => entry.audit === kind)

const numberOf = async (query) => Number((await prometheus.query(query))[0]?.value[1])

const untilHealthy = (status) =>
  eventually(async () => {
    const healthy = (await kubectl.get("cluster/orders")).status.conditions.find(({ type }) => type === "Healthy")
    expect(healthy).toMatchObject({ status })
    return healthy
  })

beforeAll(async () => {
  prometheus = await startPrometheus()
})
afterAll(() => prometheus?.stop())

test("the usage of a quota rises with a new Network, and both clouds' limits are read", async () => {
  await kubectl.apply(example("platform-aws"), example("platform-gcp"))
  const vpcs = 'infra_quota_usage{account="aws-main", region="us-west-2", resource="vpcs"}'
  await eventually(async () => expect(await numberOf(vpcs)).toBeGreaterThanOrEqual(0))
  const before = await numberOf(vpcs)
  await kubectl.apply(example("quickstart"))
  await eventually(async () => expect(await numberOf(vpcs)).toBe(before + 1))

  const resources = ["addresses", "disks", "load_balancers", "nat_gateways", "peerings", "vcpus", "vpcs"]
  for (const cloud of ["aws", "gcp"]) {
    const found = await prometheus.query(`count by (resource) (infra_quota_limit{cloud="${cloud}"} > 0)`)
    expect(found.map(({ metric }) => metric.resource).sort(), cloud).toEqual(resources)
  }
  expect(await numberOf("sum(infra_quota_stale)")).toBe(0)

  const { status } = await untilReady("cluster/orders")
  plane = kubectlFor(await sandbox.kubeconfig("default", "shop"))
  inPlane = `--namespace=${status.dataPlaneNamespace}`
})

describe("the prober", () => {
  const firing = () => prometheus.query('ALERTS{alertname="InfraProviderClusterUnhealthy", alertstate="firing"}')

  test("logs in as a user that can reach one table, and makes that again if it is dropped", async () => {
    await untilHealthy("True")
    const grants = async () => (await sql(["SHOW GRANTS FOR infra_probe"])).flatMap(Object.values)
    const wanted = [
      "GRANT USAGE ON *.* TO `infra_probe`@`%`",
      "GRANT SELECT, INSERT, UPDATE ON `mysql`.`infra_probe` TO `infra_probe`@`%`",
    ]
    expect(await grants()).toEqual(wanted)
    await sql(["DROP USER infra_probe"])
    await eventually(async () => expect(await grants()).toEqual(wanted))
  })

  test("finds a mysqld that has stopped, and the alert fires in Prometheus until it is back", async () => {
    expect(await firing()).toEqual([])
    await plane("annotate", inPlane, "pod/db-tidb-0", "sandbox.infra/stop-mysqld=true")
    expect(await untilHealthy("False")).toMatchObject({ reason: "SQLUnhealthy" })
    await eventually(async () =>
      expect(await firing()).toMatchObject([{ metric: { object_name: "orders", reason: "SQLUnhealthy" } }]),
    )
    await plane("annotate", inPlane, "pod/db-tidb-0", "sandbox.infra/stop-mysqld-")
    await untilHealthy("True")
    await eventually(async () => expect(await firing()).toEqual([]))
  })
})

describe("the proxy", () => {
  const tokens = {}
  const call = (token, path, { method = "GET", body = undefined } = {}) =>
    new Promise((resolve, reject) => {
      const headers = { ...(token && { authorization: `Bearer ${token}` }), "content-length": body?.length ?? 0 }
      request(env.INFRA_PROXY_URL, { path, method, headers, ca: readFileSync(env.INFRA_PROXY_CA) }, async (answer) =>
        resolve({ code: answer.statusCode, body: JSON.parse(await text(answer)) }),
      )
        .on("error", reject)
        .end(body)
    })
  const orders = "/namespaces/default/clusters/orders"
  const health = `${orders}/pd/pd/api/v1/health`

  beforeAll(async () => {
    await kubectl("create", "namespace", "rival")
    for (const namespace of ["default", "rival"]) {
      const there = (...args) => kubectl("create", `--namespace=${namespace}`, ...args)
      await there("serviceaccount", "reader")
      await there(
        "rolebinding",
        "reader",
        "--clusterrole=infra-provider-proxy-user",
        `--serviceaccount=${namespace}:reader`,
      )
      tokens[namespace] = (await there("token", "reader")).trim()
    }
  })

  test("serves PD and TiDB to their own namespace, and to no other", async () => {
    expect(await call(tokens.default, health)).toMatchObject({
      code: 200,
      body: [{ health: true }, { health: true }, { health: true }],
    })
    expect((await call(tokens.default, `${orders}/tidb/status`)).body.version).toContain("TiDB")
    expect(await call(tokens.rival, health)).toMatchObject({ code: 403, body: { reason: "Forbidden" } })
    expect((await call(tokens.rival, health.replace("default", "rival"))).code).toBe(404)
    expect((await call(tokens.rival, `/namespaces/rival/clusters/orders/pd/../../../..${health}`)).code).toBe(400)
    for (const token of [undefined, "made-up", `${tokens.default}x`]) expect((await call(token, health)).code).toBe(401)
    expect(audit("proxy")).toContainEqual(
      expect.objectContaining({ user: "system:serviceaccount:rival:reader", path: health, code: 403 }),
    )
    expect(JSON.stringify(audit("proxy"))).not.toContain(tokens.default)
  })

  test("refuses what would write, also to an administrator, and what is too large or too often", async () => {
    const [, admin] = /token: "?([^"\s]+)/.exec(await kubectl("config", "view", "--raw"))
    const rule = { method: "POST", body: JSON.stringify({ group_id: "tiflash", id: "x", count: 1 }) }
    expect((await call(admin, `${orders}/pd/pd/api/v1/config/rule`, rule)).body.reason).toBe("RouteNotAllowed")
    expect(await call(admin, `${orders}/pd/pd/api/v1/config/rules/group/tiflash`)).toEqual({ code: 200, body: null })
    // The proxy hangs up, and the client may hear of that before it reads the answer.
    await call(admin, health, { body: Buffer.alloc(2 << 20) }).catch(() => {})
    await eventually(() => expect(audit("proxy").at(-1)).toMatchObject({ code: 413 }), 10_000)
    const flood = await Promise.all(Array.from({ length: 150 }, () => call(tokens.rival, health)))
    expect(new Set(flood.map(({ code }) => code))).toEqual(new Set([403, 429]))
  })
})

describe("the config manager", () => {
  const checkout = join(sandbox.dir, "run/checkout")
  const git = (...args) =>
    run("git", ["-c", "user.name=Ops", "-c", "user.email=ops@example.com", ...args], { cwd: checkout })
  const source = "configsource/fleet"

  const push = async (config) => {
    writeFileSync(join(checkout, "cluster-config.yaml"), config)
    await git("commit", "--all", "--message=Tune")
    await git("push")
    return (await git("rev-parse", "HEAD")).trim()
  }
  const deliver = async (body, headers) =>
    (await fetch(env.INFRA_CONFIG_PUSH_URL, { method: "POST", body, headers })).status
  const eventOf = (after) => JSON.stringify({ ref: "refs/heads/main", after })
  const signed = (body, secret = env.INFRA_CONFIG_PUSH_TOKEN) => ({
    "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
  })
  const tidbCluster = () => plane.get("tidbcluster/db", inPlane)

  beforeAll(async () => {
    await run("git", ["clone", env.INFRA_CONFIG_REPOSITORY, checkout])
    // Only a webhook can now make it look.
    await kubectl.patch(source, {
      spec: { interval: "1d", compliance: documentsOf("config-source")[0].spec.compliance },
    })
    await untilReady(source)
  })

  test("a push changes a TidbCluster's settings, once GitHub's signature is right", async () => {
    const sha = await push("defaults:\n  settings:\n    tidb: {log: {slow-threshold: 777}}\n")
    const body = `payload=${encodeURIComponent(eventOf(sha))}`
    const before = await kubectl.get(source)
    for (const headers of [{}, signed(body, "guess"), signed(`${body} `), { "x-gitlab-token": "guess" }])
      expect(await deliver(body, headers)).toBe(401)
    expect(await deliver('{"zen": "a ping"}', signed('{"zen": "a ping"}'))).toBe(200)
    expect(await kubectl.get(source)).toEqual(before)

    expect([await deliver(body, signed(body)), await deliver(body, signed(body))]).toEqual([202, 409])
    await eventually(async () => expect((await tidbCluster()).spec.tidb.config).toContain("slow-threshold = 777"))
    const [author, affected] = ["Ops <ops@example.com>", ["default/orders"]]
    expect((await kubectl.get(source)).status).toMatchObject({ commit: { sha, author }, affected: { names: affected } })
    expect(audit("config").at(-1)).toMatchObject({ verdict: "accepted", commit: sha, author, affected })
    await untilReady("cluster/orders")
  })

  test("a bad push changes nothing, even after the manager and the host were killed", async () => {
    const served = async () => (await fetch(`${env.INFRA_CONFIG_URL}/v1/cluster-config`)).json()
    const [good, { spec }] = [await served(), await tidbCluster()]
    const sha = await push(
      "defaults:\n  settings:\n    tidb: {log: {slow-threshold: 1}, security: {skip-grant-table: true}}\n",
    )
    expect(await deliver(eventOf(sha), { "x-gitlab-token": env.INFRA_CONFIG_PUSH_TOKEN })).toBe(202)
    expect((await untilReason(source, "CommitRejected")).message).toContain("skip-grant-table: is forbidden")
    for (const process of [sandbox.role("config-manager"), sandbox.host]) {
      await process.kill()
      await process.start()
    }
    expect(await served()).toEqual(good)
    expect(await deliver(eventOf(sha), { "x-gitlab-token": env.INFRA_CONFIG_PUSH_TOKEN })).toBe(409)
    await kubectl.patch("cluster/orders", { spec: { deletionProtection: false } })
    await untilReady("cluster/orders")
    expect((await tidbCluster()).spec).toEqual(spec)
  })

  test("admission holds Clusters to the same rules, and the API server refuses a ref that looks like an option", async () => {
    const debugging = { spec: { tikv: { config: { log: { level: "debug" } } } } }
    await expect(kubectl.patch("cluster/orders", debugging)).rejects.toThrow(
      /log\.level.*by the rules of ConfigSource fleet/,
    )
    for (const spec of [
      { branch: "--upload-pack=x" },
      { repository: "ext::sh" },
      { path: "../x" },
      { interval: "1ms" },
    ])
      await expect(kubectl.patch(source, { spec })).rejects.toThrow(/is invalid/)
  })
})

describe("chaos", () => {
  const [sample] = documentsOf("chaos")
  const experiment = (name, spec) => ({
    ...sample,
    metadata: { name },
    spec: { ...sample.spec, probeInterval: "1s", ...spec },
  })
  const untilStatus = (name, wanted) =>
    eventually(async () => {
      const { status } = await kubectl.get(`chaosexperiment/${name}`)
      expect(status, JSON.stringify(status.conditions)).toMatchObject(wanted)
      return status
    })
  const left = () => plane.list("podchaos,networkchaos,iochaos,stresschaos,timechaos", inPlane)

  test("a kill runs only with consent, and is not made twice although both processes crash", async () => {
    await kubectl.apply(experiment("kill", { fault: { podKill: {} }, duration: "8s" }))
    await untilReason("chaosexperiment/kill", "NotAllowed")
    const pods = async () => (await plane.list("pods", inPlane)).map(({ metadata }) => metadata.uid)
    const before = await pods()
    await kubectl("annotate", "cluster/orders", "cloud.pingcap.com/allow-chaos=true")
    await untilStatus("kill", { injectedAt: expect.any(String) })
    for (const action of ["kill", "start"]) await Promise.all([sandbox.role("chaos")[action](), sandbox.host[action]()])

    const status = await untilStatus("kill", { completedAt: expect.any(String) })
    expect(status).toMatchObject({ availability: 100, secondsToRecover: expect.any(Number) })
    // Which it is depends on how long the restart took.
    expect(["Passed", "TooFewProbes"]).toContain(status.stop.reason)
    expect((await pods()).filter((uid) => !before.includes(uid))).toHaveLength(1)
    const created = audit("change").filter(({ by, action }) => by?.controller === "chaos" && /create/.test(action))
    expect([created.length, await left()]).toEqual([1, []])
  })

  test("an outage aborts an experiment, and the Cluster recovers", async () => {
    await kubectl.apply(
      experiment("outage", {
        component: "tidb",
        pods: 2,
        duration: "1h",
        fault: { podFailure: {} },
        abortWhen: { failedProbes: 1 },
      }),
    )
    const status = await untilStatus("outage", { completedAt: expect.any(String) })
    expect(status).toMatchObject({
      verdict: "Aborted",
      stop: { reason: "ProbesFailed" },
      secondsToRecover: expect.any(Number),
    })
    expect(status.availability).toBeLessThan(100)
    expect([await left(), await sql(["SELECT 1 AS one"])]).toEqual([[], [{ one: 1 }]])
  })

  test("every fault is one that Chaos Mesh's schema takes, and that reaches its pod", async () => {
    const faults = {
      delay: { latency: "100ms", jitter: "10ms" },
      loss: { percent: 25 },
      io: { latency: "1.5s", percent: 50 },
      stress: { cores: 2, memoryPercent: 50 },
      clock: { offset: "-10m" },
      partition: {},
    }
    const names = Object.keys(faults)
    await kubectl.apply(
      ...names.map((name) =>
        experiment(name, { component: name === "io" ? "pd" : "tidb", fault: { [name]: faults[name] }, duration: "3s" }),
      ),
    )
    for (const name of names)
      await untilStatus(name, { verdict: "Passed", targets: [expect.stringMatching(/^db-(pd|tidb)-/)] })
    expect(await left()).toEqual([])
  })

  test.each([
    [{ fault: {} }, /exactly one of/],
    [{ fault: { podKill: {}, partition: {} } }, /exactly one of/],
    [{ duration: "2s" }, /three times probeInterval/],
    [{ component: "pd", duration: "5m" }, /TiDB Operator deletes it/],
    [{ duration: "1d" }, /must be from 1s to 12h/],
    [{ component: "tidb", fault: { io: { error: "EIO" } } }, /TiDB has no volume/],
  ])("the spec %j is refused, by the server and by validate", async (spec, message) => {
    await expect(kubectl.dryRun(experiment("bad", spec))).rejects.toThrow(message)
    const input = JSON.stringify(experiment("bad", spec))
    const { stdout, stderr } = await call(validate, ["-f", "-"], input)
    expect(stdout + stderr).toMatch(message)
  })
})

test("Prometheus has data for every panel but those of what has not happened", async () => {
  await kubectl.patch("cluster/orders", { spec: { backup: { schedule: "0 3 1 1 *" } } })
  await eventually(async () => {
    const empty = []
    for (const { where, expr } of queries("operations").filter(({ where }) => !/^(InfraProvider|\$)/.test(where)))
      if (
        (await prometheus.query(expr.replaceAll("$job", "infra-provider-ops").replaceAll("[5m]", "[1h]"))).length === 0
      )
        empty.push(where)
    expect(empty).toEqual(["Longest deletions", "API errors"])
  }, 30_000)
})
