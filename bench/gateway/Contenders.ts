import { spawnSync } from "node:child_process"
import * as path from "node:path"
import { Effect } from "effect"
import { write } from "../../packages/sandbox/src/system/Directory.js"
import { flags } from "../../packages/sandbox/src/system/Processes.js"
import { loopback } from "../../packages/sandbox/src/system/Sockets.js"
import * as Child from "../harness/Child.js"
import { type Failure, say } from "../harness/Suite.js"

interface Stage {
  /** Holds the gateway's credentials and certificate. */
  readonly directory: string
  readonly mysqldPort: number
  readonly managerPort: number
}

export interface Contender {
  readonly name: string
  /** What listens on `port` in front of mysqld. The direct connection has none. */
  readonly proxy?: (port: number, sparePort: number) => Effect.Effect<Child.Command, Failure>
}

export const direct: Contender = { name: "direct" }

/** The built command, as a pod runs it. */
export const ours = ({ directory, managerPort }: Stage, backendTls = true): Contender => ({
  name: backendTls ? "ours" : "oursWithoutBackendTls",
  proxy: (port, metricsPort) => {
    const command = Child.node("gateway")
    const given = flags({
      pool: "bench",
      manager: `${loopback}:${managerPort}`,
      "credentials-dir": directory,
      "cert-dir": directory,
      "backend-server-name": loopback,
      "bind-host": loopback,
      "mysql-port": port,
      "metrics-port": metricsPort,
      "no-backend-proxy-protocol": true,
      ...(!backendTls && { "no-backend-tls": true }),
      "drain-timeout": "1s",
    })
    const main = Child.inBench("../packages/host/bin/infra-provider.js")
    return Effect.succeed({
      ...command,
      args: [...command.args.slice(0, -1), main, "gateway", ...given],
      onLine: () => {},
    })
  },
})

/** In TCP mode, with a thread for each core. It passes the client's TLS through, and so does no cryptography. */
export const haproxy = ({ directory, mysqldPort }: Stage): Effect.Effect<ReadonlyArray<Contender>> => {
  const script = Child.inBench("../scripts/program.js")
  const found = spawnSync(process.execPath, [script, "--which", "haproxy"], { encoding: "utf8" })
  if (found.status !== 0) return Effect.as(say(`Skipping HAProxy:\n${found.stderr.trim()}`), [])
  const configOf = (port: number) => `global
  maxconn 6000
listen mysql
  mode tcp
  bind ${loopback}:${port}
  timeout connect 10s
  timeout client 1h
  timeout server 1h
  server mysqld ${loopback}:${mysqldPort}
`
  const proxy = (port: number) =>
    Effect.map(write(path.join(directory, "haproxy.cfg"), configOf(port)), (file) => ({
      name: "haproxy",
      program: found.stdout.trim(),
      args: ["-db", "-f", file],
    }))
  return Effect.succeed([{ name: "haproxy", proxy }])
}
