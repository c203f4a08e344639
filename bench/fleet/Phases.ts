import { Effect, Fiber, Schema } from "effect"
import type { Child } from "../harness/Child.js"
import { percentile, rounded } from "../harness/Samples.js"
import { metricsOf, type Series, type Server, sum } from "../harness/Server.js"
import { insist } from "../harness/Suite.js"
import type { Host } from "./Hosts.js"
import { Tally } from "./Kinds.js"
import type { Report } from "./Recorder.js"
import type { Size, Tenants } from "./Tenants.js"

export interface Rig {
  readonly size: Size
  readonly server: Server
  readonly world: Child
  readonly tenants: Tenants
}

type Measured<A> = Effect.Effect<A, { readonly message: string }>

export interface Load {
  readonly perSecond: number
  readonly seconds: number
}

export const megabytes = (bytes: number): number => rounded(bytes / 1e6)

const isWrite = ({ labels }: Series) => !["GET", "LIST", "WATCH"].includes(labels.verb ?? "")

/** The counts of the servers, not of the host. The API server's own clients read much, but no kind of the host's. */
const countersOf = ({ server, world }: Rig, host: Host) =>
  Effect.gen(function* () {
    const metrics = yield* metricsOf(server)
    const all = metrics("apiserver_request_total")
    const of = (...resources: Array<string>) => all.filter(({ labels }) => resources.includes(labels.resource ?? ""))
    world.send("")
    const tally = yield* Schema.decode(Schema.parseJson(Tally))(yield* world.line)
    return {
      ...tally,
      seconds: performance.now() / 1000,
      cpu: host.child.cpuSeconds(),
      serverCpu: sum(metrics("process_cpu_seconds_total")),
      worldCpu: world.cpuSeconds(),
      controlPlane: sum(of("clusters", "networks", "secrets")),
      events: sum(of("events")),
      leases: sum(of("leases").filter(isWrite)),
      serverWrites: sum(all.filter(isWrite)) - sum(of("leases").filter(isWrite)),
    }
  })

/** Runs `work`, and gives by how much each counter has grown, with the host's report of that time. */
const during = <A, E>(rig: Rig, host: Host, work: Effect.Effect<A, E>) =>
  Effect.gen(function* () {
    const before = yield* countersOf(rig, host)
    const result = yield* Effect.raceFirst(work, Effect.raceFirst(host.child.death, rig.world.death))
    const after = yield* countersOf(rig, host)
    return { result, grown: (counter: keyof typeof after) => after[counter] - before[counter] }
  })

const runsOf = ({ loops }: Report, name: string) => (loops[name]?.normal.length ?? 0) + (loops[name]?.low.length ?? 0)

const healthOf = ({ loops, longestStallMillis }: Report) => ({
  failedRuns: Object.values(loops).reduce((total, { failed }) => total + failed, 0),
  longestStallMillis: rounded(longestStallMillis),
})

type Health = ReturnType<typeof healthOf>

/** Events are written after their reconcile has ended. The wait outlasts a pause for garbage collection. */
const untilQuiet = (rig: Rig, host: Host) =>
  Effect.repeat(during(rig, host, Effect.sleep("3 seconds")), { until: ({ grown }) => grown("serverWrites") === 0 })

interface Creation extends Health {
  readonly seconds: number
  readonly perCluster: Readonly<Record<"cpuMillis" | "requests" | "residentKB", number>> & Record<string, number>
  readonly emptyMB: number
  readonly othersCpuSeconds: { readonly apiServer: number; readonly world: number }
}

/** The Networks come first, so that what is measured is what the Clusters add. */
export const create = (rig: Rig, host: Host): Measured<Creation> =>
  Effect.gen(function* () {
    const { tenants, size } = rig
    yield* during(rig, host, Effect.all([tenants.createNetworks, untilQuiet(rig, host), host.report]))
    const empty = host.child.residentBytes()
    const { grown } = yield* during(
      rig,
      host,
      Effect.all([tenants.createClusters, host.drained, untilQuiet(rig, host)]),
    )
    const report = yield* host.report
    const each = (total: number) => rounded(total / size.clusters)
    const controlPlane = grown("controlPlane") - size.clusters
    return {
      seconds: rounded(grown("seconds")),
      perCluster: {
        cpuMillis: each(1000 * grown("cpu")),
        reconciles: each(runsOf(report, "cluster")),
        requests: each(controlPlane + grown("dataPlane") + grown("cloud")),
        toControlPlane: each(controlPlane),
        toDataPlane: each(grown("dataPlane")),
        toCloud: each(grown("cloud")),
        events: each(grown("events")),
        residentKB: each((host.child.residentBytes() - empty) / 1000),
      },
      emptyMB: megabytes(empty),
      othersCpuSeconds: { apiServer: rounded(grown("serverCpu")), world: rounded(grown("worldCpu")) },
      ...healthOf(report),
    }
  })

interface Idle extends Health {
  readonly seconds: number
  /** To the API server, the data planes and the cloud together. */
  readonly writes: number
  readonly ofWhichEvents: number
  /** The API server's own Lease is among these. */
  readonly leaseWrites: number
  readonly cloudReads: number
  readonly reconciles: number
  readonly cpuPercent: number
  readonly residentMB: number
}

export const idle = (rig: Rig, host: Host, seconds: number): Measured<Idle> =>
  Effect.gen(function* () {
    const { grown } = yield* during(rig, host, Effect.sleep(seconds * 1000))
    const report = yield* host.report
    return {
      seconds,
      writes: grown("serverWrites") + grown("writes"),
      ofWhichEvents: grown("events"),
      leaseWrites: grown("leases"),
      cloudReads: grown("cloud"),
      reconciles: runsOf(report, "cluster"),
      cpuPercent: rounded((100 * grown("cpu")) / seconds),
      residentMB: megabytes(host.child.residentBytes()),
      ...healthOf(report),
    }
  })

/** Changes on a fixed timetable, however slow the answers are. Each is timed from when it was due. */
const changeFor = ({ tenants }: Rig, { perSecond, seconds }: Load) =>
  Effect.gen(function* () {
    const began = performance.now()
    const fibers = []
    for (let turn = 0; turn < seconds * perSecond; turn++) {
      const due = began + (turn * 1000) / perSecond
      if (due > performance.now()) yield* Effect.sleep(due - performance.now())
      const timed = Effect.map(Effect.flatten(tenants.change), () => (performance.now() - due) / 1000)
      fibers.push(yield* Effect.fork(timed))
    }
    return yield* Effect.forEach(fibers, Fiber.join)
  })

const spreadOf = (seconds: ReadonlyArray<number>) => ({
  p50: rounded(percentile(seconds, 50)),
  p99: rounded(percentile(seconds, 99)),
  max: rounded(percentile(seconds, 100)),
})

interface Changes extends Health {
  readonly perSecond: number
  readonly changes: number
  /** Of the Cluster controller's runs at normal priority, which are all but the sweep's. */
  readonly queueWaitSeconds: ReturnType<typeof spreadOf>
  /** The same p99 for whichever controller has the highest. */
  readonly worstQueueWaitP99Seconds: number
  readonly changeToStatusSeconds: ReturnType<typeof spreadOf>
  readonly reconciles: { readonly normal: number; readonly low: number }
  /** Until every Cluster was Ready again and no key was left, the sweep's included. */
  readonly drainedAfterSeconds: number
  readonly cpuSeconds: number
  readonly residentMB: number
  readonly peakMB: number
  readonly othersCpuSeconds: Creation["othersCpuSeconds"]
}

/** The waits are those of the runs that ended by the time that the last change had its answer. */
export const change = (rig: Rig, host: Host, load: Load): Measured<Changes> =>
  Effect.gen(function* () {
    const { result, grown } = yield* during(
      rig,
      host,
      Effect.all([changeFor(rig, load), host.report, rig.tenants.settled, host.drained, host.report]),
    )
    const [latencies, report, , , rest] = result
    const waits = report.loops.cluster?.normal ?? []
    yield* insist(waits.length > 0, "No wait was recorded")
    const count = (priority: "normal" | "low") =>
      [report, rest].reduce((total, { loops }) => total + (loops.cluster?.[priority].length ?? 0), 0)
    const [first, second] = [healthOf(report), healthOf(rest)]
    const everyWait = Object.values(report.loops).filter(({ normal }) => normal.length > 0)
    return {
      perSecond: load.perSecond,
      changes: latencies.length,
      queueWaitSeconds: spreadOf(waits),
      worstQueueWaitP99Seconds: Math.max(...everyWait.map(({ normal }) => spreadOf(normal).p99)),
      changeToStatusSeconds: spreadOf(latencies),
      reconciles: { normal: count("normal"), low: count("low") },
      drainedAfterSeconds: rounded(grown("seconds")),
      cpuSeconds: rounded(grown("cpu")),
      residentMB: megabytes(host.child.residentBytes()),
      peakMB: megabytes(host.child.peakResidentBytes()),
      othersCpuSeconds: { apiServer: rounded(grown("serverCpu")), world: rounded(grown("worldCpu")) },
      failedRuns: first.failedRuns + second.failedRuns,
      longestStallMillis: Math.max(first.longestStallMillis, second.longestStallMillis),
    }
  })
