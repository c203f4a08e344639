// Measures how long a standby takes to start reconciling after the leader gets a signal, with the default timings.
// Usage, after `npm run build`: node scripts/takeover.js [ROUNDS]
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import { Sandbox } from "@infra/sandbox"

const rounds = Number(process.argv[2] ?? 5)
const dir = mkdtempSync(join(tmpdir(), "infra-takeover-"))
const sandbox = await Sandbox.up({ dir, empty: true })
const config = join(dir, "takeover.yaml")
const hosts = []

const startHost = () => {
  const args = ["packages/host/bin/infra-provider.js", "--config", config, "--leader-elect"]
  const child = spawn(process.execPath, args, { env: sandbox.env, stdio: ["ignore", "pipe", "inherit"] })
  hosts.push(child)
  const log = createInterface(child.stdout).on("line", (line) => log.emit(JSON.parse(line).message?.split(" ")[0]))
  const logged = (word) => once(log, word, { signal: AbortSignal.timeout(60_000) })
  return { child, logged }
}

try {
  const off = { bindAddress: 0 }
  writeFileSync(config, JSON.stringify({ installation: "takeover", webhooks: off, metrics: off, health: off }))
  await sandbox.host.stop()
  let leader = startHost()
  await leader.logged("Reconciling")
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    const seconds = []
    while (seconds.length < rounds) {
      const standby = startHost()
      await standby.logged("Standing")
      // The signal must fall anywhere between two of the standby's looks at the Lease.
      await sleep(Math.random() * 4_400)
      const signalled = performance.now()
      leader.child.kill(signal)
      await standby.logged("Reconciling")
      seconds.push(((performance.now() - signalled) / 1000).toFixed(1))
      leader = standby
    }
    console.log(`${signal}: ${seconds.join(", ")} s`)
  }
} finally {
  for (const child of hosts) child.kill("SIGKILL")
  await sandbox.down()
  rmSync(dir, { recursive: true })
}
