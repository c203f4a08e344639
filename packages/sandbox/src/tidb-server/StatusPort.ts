import { Clock, Duration, Effect, type Scope } from "effect"
import * as Quantity from "../kubernetes/Quantity.js"
import type { SandboxError } from "../SandboxError.js"
import * as Clients from "../shoot/Clients.js"
import type { Call, Process } from "../shoot/Process.js"
import { json, type Reply, text } from "../system/Http.js"
import type { Life } from "./Life.js"
import type { Options } from "./Options.js"
import * as Pool from "./Pool.js"
import type { Relay } from "./Relay.js"

/** On a TiDB pod: the share of its processors that it is to seem to use, such as `0.9`. */
const cpuAnnotation = "sandbox.infra/cpu"

const notFound = text(404, "404 page not found\n")

/** The time since the last scrape is charged at the present load, so a change shows in full in the next rate. */
const metricsOf = Effect.fnUntraced(function* ({ container: { resources }, annotations }: Process) {
  const maxprocs = Math.ceil(Quantity.parse(resources?.limits?.cpu ?? resources?.requests?.cpu ?? "1")) || 1
  let [scraped, cpuSeconds] = [yield* Clock.currentTimeMillis, 0]
  return Effect.fnUntraced(function* (relay: Relay) {
    const load = Math.max(0, Number((yield* annotations)[cpuAnnotation]) || 0)
    const now = yield* Clock.currentTimeMillis
    cpuSeconds += (load * maxprocs * (now - scraped)) / 1000
    scraped = now
    const series = [
      ["process_cpu_seconds_total", "counter", "", cpuSeconds],
      ["tidb_server_connections", "gauge", '{resource_group="default"}', relay.connections()],
      ["tidb_server_maxprocs", "gauge", "", maxprocs],
      ["tidb_server_query_total", "counter", '{resource_group="default",result="OK",type="Query"}', relay.commands()],
    ]
    const lines = series.map(([name, type, labels, value]) => `# TYPE ${name} ${type}\n${name}${labels} ${value}\n`)
    return text(200, lines.join(""))
  })
})

export const clusterCredential = (
  process: Process,
  { security }: Options,
): Effect.Effect<Clients.Credential | undefined, SandboxError> =>
  Clients.credentialAt(process, {
    ca: security["cluster-ssl-ca"],
    cert: security["cluster-ssl-cert"],
    key: security["cluster-ssl-key"],
  })

/** Upstream logs no such line. A benchmark needs it, to tell the stand-in's time from the product's. */
const logged = ({ print }: Process, { url }: Call, answer: Effect.Effect<Reply>) =>
  Effect.flatMap(Effect.timed(answer), ([took, reply]) =>
    Effect.as(print(`[INFO] ["answered"] [path=${url.pathname}] [took=${Duration.toMillis(took)}ms]`), reply),
  )

/** Until the SQL port is open, a standby answers with a smaller set of routes, which has no metrics. */
export const serve = (process: Process, options: Options, life: Life): Effect.Effect<void, SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const { standby, status, security } = options
    const metrics = yield* metricsOf(process)
    const answer = Effect.fnUntraced(function* (call: Call) {
      const pooled = standby["standby-mode"] ? Pool.answer(life, call, standby["activation-timeout"]) : undefined
      if (pooled) return yield* logged(process, call, pooled)
      const [{ pathname }, { relay }] = [call.url, life]
      if (!relay && pathname === "/health") return json(200, { status: "standby" })
      if (!relay) return pathname === "/status" ? text(200, "") : notFound
      if (pathname === "/metrics") return yield* metrics(relay)
      if (pathname !== "/status") return notFound
      if (life.isStopping) return text(500, "")
      return json(200, { connections: relay.connections(), version: `8.0.11-TiDB-${process.version}`, git_hash: "" })
    })
    const { ca, cert, key } = (yield* clusterCredential(process, options)) ?? {}
    const tls = ca && cert && key ? { cert, key, clients: { ca, names: security["cluster-verify-cn"] } } : undefined
    yield* process.listen(`${status["status-host"]}:${status["status-port"]}`, tls, answer)
  })
