import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { request } from "node:https"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect } from "vitest"
import { parse, stringify } from "yaml"
import { eventually, kubectl, pathTo, sandbox, start } from "./Sandbox.js"

const run = join(sandbox.dir, "run")

/** Starts one more host, and resolves when it stands for election. */
const startHost = async (args, env, started) => {
  const host = start(process.execPath, [pathTo("packages/host/bin/infra-provider.js"), ...args], { env })
  started.push(host)
  const [, identity] = await eventually(() => {
    const standing = /Standing for the Lease \S+ as ([^"]+)"/.exec(host.output.stdout)
    expect(standing, host.output.stderr).toBeTruthy()
    return standing
  }, 60_000)
  const portOf = (what) => Number(new RegExp(`Serving ${what} on port (\\d+)`).exec(host.output.stdout)[1])
  const page = async (what, path) => (await fetch(`http://127.0.0.1:${portOf(what)}${path}`)).text()
  const log = () =>
    host.output.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
  return {
    ...host,
    identity,
    metrics: () => page("metrics", "/metrics"),
    readiness: () => page("probes", "/readyz"),
    admit: (object) => admit(portOf("webhooks"), object),
    /** The first line of the log whose message has this text. */
    logged: (text) => log().find(({ message }) => message?.includes(text)),
  }
}

const admit = (port, object) =>
  new Promise((resolve, reject) => {
    const options = {
      method: "POST",
      headers: { "content-type": "application/json" },
      ca: readFileSync(sandbox.env.INFRA_WEBHOOK_CA),
    }
    const url = `https://127.0.0.1:${port}/validate-cloud-pingcap-com-v1-${object.kind.toLowerCase()}`
    const review = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview" }
    request(url, options, async (answer) => resolve(JSON.parse(Buffer.concat(await answer.toArray())).response))
      .on("error", reject)
      .end(JSON.stringify({ ...review, request: { uid: "u", operation: "CREATE", object } }))
  })

/** Stops the sandbox's host and unregisters its webhooks. Returns the function that brings both back. */
export const suspendHost = async () => {
  const webhooks = await kubectl.list("mutatingwebhookconfigurations,validatingwebhookconfigurations")
  await sandbox.host.stop()
  await kubectl.remove(...webhooks)
  return async () => {
    await sandbox.host.start()
    await kubectl.apply(...webhooks.map((found) => ({ ...found, metadata: { name: found.metadata.name } })))
  }
}

/**
 * Takes the sandbox's own host out of service, so that a test can run several with its config and ServiceAccount.
 * `restore` ends those, and puts everything back.
 */
export const replaceHost = async (leaderElection, settings = {}) => {
  const dir = mkdtempSync(join(tmpdir(), "infra-hosts-"))
  const own = parse(readFileSync(join(run, "host/config.yaml"), "utf8"))
  const free = { bindAddress: "127.0.0.1:0" }
  const config = { ...own, audit: {}, metrics: free, health: free, webhooks: { ...own.webhooks, ...free } }
  writeFileSync(join(dir, "config.yaml"), stringify({ ...config, leaderElection, ...settings }))
  const kubeconfig = readdirSync(run, { recursive: true }).find(
    (file) => file.endsWith("host.kubeconfig") && join(run, file) !== own.gardener.kubeconfigPath,
  )
  const args = ["--leader-elect", "--config", join(dir, "config.yaml"), "--kubeconfig", join(run, kubeconfig)]

  const resumeHost = await suspendHost()
  const started = []
  return {
    start: (flags = [], env = {}) => startHost([...args, ...flags], env, started),
    restore: async () => {
      for (const { child } of started) child.kill("SIGKILL")
      await Promise.all(started.map(({ ended }) => ended))
      rmSync(dir, { recursive: true })
      await resumeHost()
      await kubectl("delete", "leases,events", "--all", "--namespace=infra-provider")
    },
  }
}
