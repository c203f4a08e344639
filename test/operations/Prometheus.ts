import { spawn } from "node:child_process"
import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { Effect, Exit, Scope } from "effect"
import { expect } from "vitest"
import { prefixForChecks } from "../../packages/sandbox/src/programs/Conda.js"
import { reservePort } from "../../packages/sandbox/src/system/Sockets.js"
import { eventually, pathTo, sandbox } from "../support/Sandbox.js"

/** Runs a real Prometheus with the chart's rules, which scrapes the roles every two seconds. */
export const startPrometheus = async () => {
  const prefix = await Effect.runPromise(prefixForChecks("Prometheus", ["prometheus=2.34.0"], process.env))
  const targets = Object.entries(sandbox.env).flatMap(([name, url]) =>
    /^INFRA_.+_METRICS_URL$/.test(name) ? new URL(url).host : [],
  )
  const [config, data] = ["prometheus.json", "prometheus"].map((name) => join(sandbox.dir, "run", name))
  writeFileSync(
    config,
    JSON.stringify({
      global: { scrape_interval: "2s", evaluation_interval: "2s" },
      rule_files: [pathTo("charts/infra-provider/monitoring/operations-rules.yaml")],
      scrape_configs: [{ job_name: "infra-provider-ops", static_configs: [{ targets }] }],
    }),
  )
  const scope = Effect.runSync(Scope.make())
  const address = `127.0.0.1:${await Effect.runPromise(Scope.extend(reservePort, scope))}`
  const args = [`--config.file=${config}`, `--storage.tsdb.path=${data}`, `--web.listen-address=${address}`]
  const child = spawn(join(prefix, "bin/prometheus"), args, { stdio: ["ignore", "ignore", "pipe"], timeout: 1_800_000 })
  let log = ""
  child.stderr.on("data", (text) => (log += text))
  await eventually(() => expect(log).toContain("ready to receive web requests"), 60_000)
  return {
    query: async (query) => {
      const answer = await fetch(`http://${address}/api/v1/query`, {
        method: "POST",
        body: new URLSearchParams({ query }),
      })
      return (await answer.json()).data.result
    },
    stop: async () => {
      if (child.kill("SIGKILL")) await once(child, "exit")
      await Effect.runPromise(Scope.close(scope, Exit.void))
    },
  }
}
