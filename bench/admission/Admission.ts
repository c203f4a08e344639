import { Effect, Schedule } from "effect"
import { write } from "../../packages/sandbox/src/system/Directory.js"
import * as Http from "../../packages/sandbox/src/system/Http.js"
import { loopback, reservePort } from "../../packages/sandbox/src/system/Sockets.js"
import { Parent } from "../controller/Parent.js"
import * as Child from "../harness/Child.js"
import * as Go from "../harness/Go.js"
import { alternate, percentile, ratiosOf } from "../harness/Samples.js"
import * as Server from "../harness/Server.js"
import { insist, type Suite } from "../harness/Suite.js"
import * as Load from "./Load.js"
import * as Reviews from "./Reviews.js"

interface Job {
  readonly server: Server.Server
  readonly certDir: string
  readonly reviews: ReadonlyArray<Reviews.Review>
  readonly warmUp: number
  readonly measured: number
}

/** The calls for ConfigMaps that the server has answered. A watch is counted only as it ends. */
const readsOf = (server: Server.Server) =>
  Effect.map(Server.metricsOf(server), (series) =>
    Server.sum(
      series("apiserver_request_total").filter(
        ({ labels }) => labels.resource === "configmaps" && labels.verb !== "WATCH",
      ),
    ),
  )

/** A new process for each run, so that the runs also differ in what the compiler and the collector made of it. */
const run = (contender: Child.Command, { server, certDir, reviews, warmUp, measured }: Job) =>
  Effect.gen(function* () {
    const [port, metricsPort] = [yield* reservePort, yield* reservePort]
    const ca = server.authority.cert
    const flags = { kubeconfig: server.kubeconfig, port, "cert-dir": certDir, "metrics-port": metricsPort }
    const args = [...contender.args, ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)]
    let auditLines = 0
    const child = yield* Child.start({ ...contender, args, onLine: () => auditLines++ })
    const load = yield* Load.connect({ port, ca }, reviews)
    const counted = Effect.map(Http.send(`http://${loopback}:${metricsPort}/metrics`), ({ body }) =>
      Server.sum(Server.seriesIn(body.toString())("controller_runtime_webhook_requests_total")),
    )

    const patience = { schedule: Schedule.spaced("20 millis"), times: 1500 }
    yield* Effect.raceFirst(Effect.retry(load(1), patience), child.death)
    const startSeconds = (performance.now() - child.startedAt) / 1000
    yield* load(warmUp)

    const before = { reads: yield* readsOf(server), counted: yield* counted, auditLines }
    const [start, cpuAtStart] = [performance.now(), child.cpuSeconds()]
    const millis = yield* load(measured)
    const [seconds, cpuSeconds] = [(performance.now() - start) / 1000, child.cpuSeconds() - cpuAtStart]
    const residentMB = child.residentBytes() / 1e6

    const [reads, count] = [(yield* readsOf(server)) - before.reads, (yield* counted) - before.counted]
    yield* insist(reads === 0, `${contender.name} made ${reads} look-ups outside its cache`)
    yield* insist(count === measured, `the metrics of ${contender.name} count ${count} of ${measured} reviews`)
    return {
      reviewsPerCpuSecond: measured / cpuSeconds,
      reviewsPerSecond: measured / seconds,
      p50Millis: percentile(millis, 50),
      p99Millis: percentile(millis, 99),
      residentMB,
      startSeconds,
      auditLinesPerReview: (auditLines - before.auditLines) / measured,
    }
  }).pipe(Effect.scoped)

/** The peer with Go's defaults, then set to spare CPU: on one thread at a time, and collecting garbage rarely. */
const peersOf = (program: string): ReadonlyArray<Child.Command> => [
  { name: "controllerRuntime", program, args: [] },
  { name: "controllerRuntimeTuned", program, args: [], env: { GOMAXPROCS: "1", GOGC: "800" } },
]

export const suite: Suite = ({ runs, quick }) =>
  Effect.gen(function* () {
    const program = yield* Go.build("webhook")
    const contenders = [{ ...Child.node("admission/ours.main"), name: "ours" }, ...(program ? peersOf(program) : [])]
    const server = yield* Server.start([Parent])
    const pair = yield* server.authority.server
    const certDir = `${server.directory}/webhook`
    yield* Effect.all([write(`${certDir}/tls.crt`, pair.cert), write(`${certDir}/tls.key`, pair.key)])
    const reviews = yield* Reviews.record(server, pair)
    const sizes = quick ? { warmUp: 900, measured: 3000 } : { warmUp: 9000, measured: 18_000 }
    const results = yield* alternate(contenders, runs, (it) => run(it, { server, certDir, reviews, ...sizes }))
    const meanBytes = Math.round(reviews.reduce((sum, { body }) => sum + body.length, 0) / reviews.length)
    return {
      ratios: ratiosOf({
        admission: [results.ours?.reviewsPerCpuSecond, results.controllerRuntime?.reviewsPerCpuSecond],
      }),
      figures: { ...sizes, connections: Load.connections, meanBytes, ...results },
    }
  }).pipe(Effect.scoped)
