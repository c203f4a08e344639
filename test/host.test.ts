import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createServer as createHttpServer } from "node:http"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, expect, test } from "vitest"
import * as Quickstart from "./support/Quickstart.js"
import { eventually, example, kubectl, pathTo, sandbox, start } from "./support/Sandbox.js"

const dir = mkdtempSync(join(tmpdir(), "infra-host-"))
afterAll(() => rmSync(dir, { recursive: true }))

const file = (name, text) => {
  writeFileSync(join(dir, name), text)
  return join(dir, name)
}

const config = file(
  "config.yaml",
  `installation: second
webhooks: {bindAddress: 0}
metrics: {bindAddress: 0}
health: {bindAddress: 0}
addOns: {install: {tidb-operator: {enabled: false}}}
`,
)
const configWith = (name, more) => file(name, `${readFileSync(config, "utf8")}${more}\n`)
const host = (...args) => start(process.execPath, [pathTo("packages/host/bin/infra-provider.js"), ...args])

const expectRefusal = async (args, code, ...messages) => {
  const ended = await host(...args).ended
  for (const message of messages) expect(ended.stderr).toMatch(message)
  expect(ended.stderr + ended.stdout).not.toMatch(/^\s+at .*:\d+/m)
  expect(ended.code).toBe(code)
}

/** A loopback port that this test holds, and that cuts every connection. */
const withPort = async (use) => {
  const server = createServer((socket) => socket.destroy())
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve))
  await use(server.address().port).finally(() => server.close())
}

test.each([
  ["no config", [], /no config file was given/, /--config FILE/],
  ["a missing config", ["--config", join(dir, "none.yaml")], /none\.yaml: there is no such file/, /Check the path/],
  ["a config that is not YAML", ["--config", file("a.yaml", "a: [\nb: c")], /a\.yaml.*line \d/, /Correct the file/],
  [
    "an unknown key",
    ["--config", file("b.yaml", "installation: a\ngardner: {}")],
    /gardner: is unexpected/,
    /"gardener"/,
  ],
  [
    "empty observability credentials",
    [
      "--enable-o11y-agent",
      "--config",
      file(
        "agent.yaml",
        `${readFileSync(config, "utf8")}observability: {url: "http://127.0.0.1:1", tokenUrl: "http://127.0.0.1:1", audience: a}`,
      ),
    ],
    /has no client id and no client secret/,
    /O11Y_AUTH0_CLIENT_ID/,
  ],
  [
    "a bad cluster config",
    [
      "--config",
      file(
        "images.yaml",
        `${readFileSync(config, "utf8")}clusterConfig: {path: ${file("overlays.yaml", "default: {}")}}`,
      ),
    ],
    /overlays\.yaml.*default/,
    /clusterConfig/,
  ],
  ["a missing kubeconfig", ["--config", config, "--kubeconfig", join(dir, "none")], /no such file/, /--kubeconfig/],
  [
    "another cluster's kubeconfig",
    ["--config", config, "--kubeconfig", sandbox.env.GARDEN_KUBECONFIG],
    /cannot list \w+\.cloud\.pingcap\.com/,
    /infra-provider crds/,
  ],
  [
    "a missing certificate",
    ["--config", file("c.yaml", readFileSync(config, "utf8").replace("0}", `"127.0.0.1:0", certDir: ${dir}}`))],
    /cannot use tls\.crt/,
    /ENABLE_WEBHOOKS=false/,
  ],
  [
    "a lease that is shorter than its deadline",
    ["--leader-elect", "--config", configWith("d.yaml", "leaderElection: {leaseDuration: 5s}")],
    /d\.yaml: leaderElection: .* leaseDuration > renewDeadline/,
    /Correct the file/,
  ],
  [
    "an audit log that cannot be written",
    ["--config", configWith("e.yaml", `audit: {path: ${dir}/none/audit.log}`)],
    /cannot write the audit log/,
    /audit\.path/,
  ],
])("%s is named, with the remedy", (_, args, cause, remedy) => expectRefusal(args, 1, cause, remedy))

test("a bad flag exits 2 with the usage", () => expectRefusal(["--confg", "x"], 2, /not defined: -confg/, /Usage:/))

test("an unreachable API server is named", () =>
  withPort((port) => {
    const text = readFileSync(sandbox.env.KUBECONFIG, "utf8").replace(/127\.0\.0\.1:\d+/, `127.0.0.1:${port}`)
    const args = ["--config", config, "--kubeconfig", file("cut", text)]
    return expectRefusal(args, 1, `cannot reach https://127.0.0.1:${port}`, /API server is running/)
  }))

test("a port in use is named", () =>
  withPort((port) =>
    expectRefusal(
      ["--config", config, `--metrics-bind-address=127.0.0.1:${port}`],
      1,
      `${port}: the port is in use`,
      /--metrics-bind-address/,
    ),
  ))

test("SIGINT stops a host in good order", async () => {
  const { child, output, ended } = host("--config", config)
  await eventually(() => expect(output.stdout).toContain("Reconciling"))
  child.kill("SIGINT")
  expect(await ended).toMatchObject({ code: 0, stderr: "" })
})

test("a host keeps to --namespace, exports its spans, and has no profiles unless asked", async ({ onTestFinished }) => {
  const exports = []
  const collector = createHttpServer(async (request, response) => {
    exports.push({ url: request.url, key: request.headers.key, ...JSON.parse(Buffer.concat(await request.toArray())) })
    response.end("{}")
  })
  await new Promise((resolve) => collector.listen(0, "127.0.0.1", resolve))
  const tracing = `tracing: {endpoint: "http://127.0.0.1:${collector.address().port}", headers: {key: k}}`
  const flags = ["--namespace=nobody", "--enable-gitops-v2", "--metrics-bind-address=127.0.0.1:0"]
  const { child, output, ended } = host("--config", configWith("f.yaml", tracing), ...flags)
  onTestFinished(() => void [child.kill("SIGKILL"), collector.close()])
  await eventually(() => expect(output.stdout).toContain("Reconciling"))
  const metrics = `http://127.0.0.1:${/metrics on port (\d+)/.exec(output.stdout)[1]}`
  expect((await fetch(`${metrics}/debug/pprof/`)).status).toBe(404)
  expect((await fetch(`${sandbox.env.INFRA_METRICS_URL}/debug/pprof/`)).status).toBe(200)
  child.kill("SIGTERM")
  expect((await ended).code).toBe(0)

  expect(exports[0]).toMatchObject({ url: "/v1/traces", key: "k" })
  const spans = exports.flatMap(({ resourceSpans }) => resourceSpans[0].scopeSpans[0].spans)
  const paths = spans.flatMap(({ attributes }) => attributes.map(({ value }) => value.stringValue))
  expect(new Set(paths.filter((path) => path.includes("/networks?")).map((path) => path.split("?")[0]))).toEqual(
    new Set(["/apis/cloud.pingcap.com/v1/namespaces/nobody/networks"]),
  )
})

test("a Network shows in the metrics, and all that was done for it in the audit log", async () => {
  const log = join(sandbox.dir, "logs/audit.log")
  const { length } = readFileSync(log, "utf8")
  const objects = [example("platform-aws"), example("quickstart").split("---")[0]]
  await kubectl.apply(...objects)
  await Quickstart.untilReady("network/shop")
  const metrics = await (await fetch(`${sandbox.env.INFRA_METRICS_URL}/metrics`)).text()
  await kubectl.remove(...objects)
  await Quickstart.expectNothingLeft()

  expect(metrics).toContain('infra_objects{kind="Network",phase="Normal",provider="aws-main"} 1')
  expect(metrics).toContain('infra_gardener_shoots{state="ready"} 1')
  expect(metrics).toMatch(/infra_cloud_calls_total\{cloud="aws",\w+="ec2",operation="CreateVpc",result="Success"\}/)
  const text = readFileSync(log, "utf8").slice(length)
  const by = { controller: "network", namespace: "default", name: "shop", reconcileID: expect.any(String) }
  const entries = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
  for (const entry of [
    { audit: "admission", action: "CREATE", user: expect.any(String), verdict: "allowed" },
    { audit: "change", target: "aws", action: "ec2:CreateVpc", result: "succeeded", by },
    { target: "garden", action: "create", object: expect.objectContaining({ kind: "Secret" }), by },
    { target: "garden", action: "delete", object: expect.objectContaining({ kind: "Shoot" }), by },
  ]) {
    expect(entries).toContainEqual(expect.objectContaining(entry))
  }
  expect(text).not.toMatch(new RegExp(`sandboxsandbox|${btoa("sandboxsandboxs")}`, "i"))
})

test("the probes answer as controller-runtime's do", async () => {
  const get = async (path) => {
    const response = await fetch(sandbox.env.INFRA_HEALTH_URL + path)
    return [response.status, await response.text()]
  }
  expect(await get("/healthz")).toEqual([200, "ok"])
  expect(await get("/readyz?verbose&exclude=caches")).toEqual([
    200,
    "[+]caches excluded: ok\n[+]webhooks ok\nhealthz check passed\n",
  ])
  expect(await get("/readyz/webhooks")).toEqual([200, "ok"])
  expect((await get("/readyz/constructor"))[0]).toBe(404)
})

test("the host's ServiceAccount may do only what the controllers declare", async () => {
  const may = async (...args) =>
    (
      await start("kubectl", ["auth", "can-i", "--as=system:serviceaccount:infra-provider:infra-provider", ...args])
        .ended
    ).stdout.trim()
  expect(await may("patch", "clusters", "--subresource=status")).toBe("yes")
  expect(await may("delete", "clusters")).toBe("no")
  expect(await may("patch", "leases", "--namespace=infra-provider")).toBe("yes")
  expect(await may("patch", "leases", "--namespace=kube-system")).toBe("no")
  expect(await may("create", "pods")).toBe("no")
  expect(await kubectl("explain", "cluster.spec.tikv.storage")).toContain("It can grow, but not shrink")
})
