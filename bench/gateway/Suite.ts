import * as path from "node:path"
import { Effect, Schedule } from "effect"
import * as Manager from "../../packages/gateway/test/doors/support/Manager.js"
import { Settings, settingsOf } from "../../packages/sandbox/src/Settings.js"
import { Directory, write } from "../../packages/sandbox/src/system/Directory.js"
import * as Pki from "../../packages/sandbox/src/system/Pki.js"
import { loopback, reservePort } from "../../packages/sandbox/src/system/Sockets.js"
import * as Mysqld from "../../packages/sandbox/src/tidb/Mysqld.js"
import * as Child from "../harness/Child.js"
import { alternate, percentile, ratiosOf } from "../harness/Samples.js"
import type { Suite } from "../harness/Suite.js"
import * as Contenders from "./Contenders.js"
import * as Load from "./Load.js"

const account = { user: "bench0123456789.root", password: "bench" }
const busyConnections = 32
const maxResidentMB = 300

const setUp = Effect.gen(function* () {
  const directory = path.join((yield* Directory).root, "gateway")
  const authority = yield* Pki.authority("bench")
  const [pair, ca] = [yield* authority.server, authority.cert]
  const files = {
    "tls.crt": pair.cert,
    "tls.key": pair.key,
    "manager-ca.crt": ca,
    "backend-ca.crt": ca,
    token: "bench",
  }
  for (const [name, text] of Object.entries(files)) yield* write(path.join(directory, name), text)
  const { port } = yield* Mysqld.start("mysqld", path.join(directory, "mysqld"), pair)
  const ssl = { ca }
  const root = yield* Load.connect({ port, user: "root", ssl })
  const values = Array.from({ length: Load.rows }, (_, i) => `(${i + 1}, REPEAT('x', 120))`)
  const statements = [
    "SET GLOBAL max_connections = 20000",
    "CREATE DATABASE bench",
    "CREATE TABLE bench.t (id INT PRIMARY KEY, c CHAR(120))",
    `INSERT INTO bench.t VALUES ${values.join(",")}`,
    `CREATE USER '${account.user}' IDENTIFIED BY '${account.password}'`,
    `GRANT SELECT ON bench.* TO '${account.user}'`,
  ]
  for (const statement of statements) yield* Load.query(root, statement)
  // After this, the account's logins need no password to pass.
  yield* Load.connect({ ...account, port, ssl })
  const route = { tenant: "bench", maxConnections: 10_000, backends: [{ pod: "mysqld", host: loopback, port }] }
  return {
    directory,
    ssl,
    mysqldPort: port,
    managerPort: yield* Manager.start(pair, ({ method }) => (method === "ListLeaving" ? { pods: [] } : route)),
  }
})

type Stage = Effect.Effect.Success<typeof setUp>

/** A new process for each run. */
const start = ({ proxy }: Contenders.Contender, { mysqldPort, ssl }: Stage) =>
  Effect.gen(function* () {
    const port = proxy ? yield* reservePort : mysqldPort
    const child = proxy && (yield* Effect.flatMap(proxy(port, yield* reservePort), Child.start))
    const connect = Load.connect({ ...account, port, ssl })
    const isUp = Effect.retry(Effect.scoped(connect), { schedule: Schedule.spaced("100 millis"), times: 300 })
    yield* Effect.raceFirst(isUp, child?.death ?? Effect.never)
    return { child, open: (count: number) => Effect.replicateEffect(connect, count, { concurrency: 16 }) }
  })

const throughput = (contender: Contenders.Contender, stage: Stage, seconds: number) =>
  Effect.gen(function* () {
    const { child, open } = yield* start(contender, stage)
    const connections = yield* open(busyConnections)
    yield* Load.pointSelects(connections, seconds / 2)
    const [startedAt, cpuAtStart] = [performance.now(), child?.cpuSeconds() ?? 0]
    const millis = yield* Load.pointSelects(connections, seconds)
    return {
      queriesPerSecond: millis.length / ((performance.now() - startedAt) / 1000),
      p50Millis: percentile(millis, 50),
      p99Millis: percentile(millis, 99),
      proxyMicrosPerQuery: (((child?.cpuSeconds() ?? 0) - cpuAtStart) * 1e6) / millis.length,
    }
  }).pipe(Effect.scoped)

const memory = (contender: Contenders.Contender, stage: Stage, count: number) =>
  Effect.gen(function* () {
    const { child, open } = yield* start(contender, stage)
    const residentMB = () => (child?.residentBytes() ?? 0) / 1e6
    const emptyMB = residentMB()
    const connections = yield* open(count)
    // Each has carried a query, as a pool's idle connections have.
    const use = Effect.forEach(connections, (it) => Load.pointSelects([it], 0), { concurrency: 16, discard: true })
    yield* use
    yield* Effect.sleep("2 seconds")
    const figures = { emptyMB, residentMB: residentMB(), peakMB: (child?.peakResidentBytes() ?? 0) / 1e6 }
    // None was dropped to get there.
    yield* use
    return figures
  }).pipe(Effect.scoped)

export const suite: Suite = ({ runs, quick }) =>
  Effect.gen(function* () {
    const stage = yield* setUp
    const proxies = [Contenders.ours(stage), Contenders.ours(stage, false), ...(yield* Contenders.haproxy(stage))]
    const sizes = quick ? { seconds: 1, idleConnections: 200 } : { seconds: 5, idleConnections: 5000 }
    const busy = yield* alternate([...proxies, Contenders.direct], runs, (it) => throughput(it, stage, sizes.seconds))
    // Each run takes thousands of TLS handshakes, and the figure hardly varies.
    const idle = yield* alternate(proxies, Math.min(runs, 2), (it) => memory(it, stage, sizes.idleConnections))
    const resident = idle.ours?.residentMB.median ?? Number.NaN
    return {
      ratios: ratiosOf({
        gateway: [busy.ours?.queriesPerSecond, busy.haproxy?.queriesPerSecond],
        gatewayDirect: [busy.ours?.queriesPerSecond, busy.direct?.queriesPerSecond],
        gatewayMemory: [idle.haproxy?.residentMB, idle.ours?.residentMB],
      }),
      figures: { ...sizes, busyConnections, busy, idle },
      misses:
        resident < maxResidentMB
          ? []
          : [
              `the gateway holds ${sizes.idleConnections} idle connections in ${resident} MB, not under ${maxResidentMB}`,
            ],
    }
  }).pipe(Effect.scoped, Effect.provideService(Settings, settingsOf(process.env)))
