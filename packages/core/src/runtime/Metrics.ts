import { Context, Effect, Layer } from "effect"
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client"
import { Telemetry, type WatchState } from "../kube/Telemetry.js"
import { type LoopState, Monitor } from "./Monitor.js"

/** Prometheus metrics, under controller-runtime's names wherever it has one, so that its dashboards work. */
export class Metrics extends Context.Tag("@infra/core/Metrics")<
  Metrics,
  {
    /** Register your own metrics here. */
    readonly registry: Registry
    /** The text for `/metrics`. It makes no API call. */
    readonly scrape: Effect.Effect<string>
  }
>() {
  /** Provide this to `Kube`'s layer as well as to the controllers: both report to whichever they were built with. */
  static readonly layer: Layer.Layer<Metrics> = Layer.syncContext(() => {
    const registry = new Registry()
    collectDefaultMetrics({ register: registry })
    return Context.make(Metrics, {
      registry,
      scrape: Effect.promise(() => registry.metrics().then(withGoBounds)),
    }).pipe(
      Context.add(Telemetry, clientMetrics(instrumentsOf(registry))),
      Context.add(Monitor, {
        loop: loopMetrics(instrumentsOf(registry)),
        election: electionMetrics(instrumentsOf(registry)),
      }),
    )
  })
}

/** Go writes small bounds as `1e-06`, and to a dashboard a label is text. */
const withGoBounds = (text: string): string =>
  text.replace(
    /\ble="(\de-\d|0\.0000\d+)"/g,
    (_, bound) =>
      `le="${Number(bound)
        .toExponential()
        .replace(/e-(\d)$/, "e-0$1")}"`,
  )

type Labels = Record<string, string>
type Instruments = ReturnType<typeof instrumentsOf>

const instrumentsOf = (registry: Registry) => ({
  counter: (name: string, help: string, labelNames: ReadonlyArray<string>) =>
    new Counter({ name, help, labelNames, registers: [registry] }),
  histogram: (name: string, help: string, labelNames: ReadonlyArray<string>, buckets: Array<number>) =>
    new Histogram({ name, help, labelNames, buckets, registers: [registry] }),
  /** Read at each scrape, so what has gone leaves no series behind. */
  gauge: (name: string, help: string, labelNames: ReadonlyArray<string>, read: () => Array<[Labels, number]>) =>
    new Gauge({
      name,
      help,
      labelNames,
      registers: [registry],
      collect() {
        this.reset()
        for (const [labels, value] of read()) this.set(labels, value)
      },
    }),
})

const requestBuckets = [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60]
const reconcileBuckets = [
  0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 1.75, 2,
  2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
]
// Two of these are not round because Go gets them by repeated multiplication, and `le` labels must match.
export const decadeBuckets: Array<number> = [
  1e-8, 1e-7, 1e-6, 9.999999999999999e-6, 9.999999999999999e-5, 0.001, 0.01, 0.1, 1, 10, 100, 1000,
]

const clientMetrics = ({ counter, histogram, gauge }: Instruments): Telemetry["Type"] => {
  const requests = counter("rest_client_requests_total", "Requests to API servers.", ["code", "method", "host"])
  const retries = counter("rest_client_request_retries_total", "Requests that were repeated.", ["code", "verb", "host"])
  const duration = histogram(
    "rest_client_request_duration_seconds",
    "Time until an answer began.",
    ["verb", "host"],
    requestBuckets,
  )
  // Not `cluster`, which Thanos and its like put on every series.
  const watchLabels = ["server", "resource"]
  const missed = counter("infra_watch_missed_changes_total", "Changes that only a relist found.", watchLabels)
  /** The series of each host, so that a cluster that goes takes them along. */
  const seen = new Map<string, Map<string, readonly [string, string]>>()
  const watches = new Set<() => WatchState>()
  gauge("infra_watch_staleness_seconds", "Time since a watch last heard from its server.", watchLabels, () =>
    [...watches]
      .map((state) => state())
      // Of two watches of one resource, the staler is set last.
      .sort((a, b) => a.stalenessSeconds - b.stalenessSeconds)
      .map(({ cluster, resource, stalenessSeconds }) => [{ server: cluster, resource }, stalenessSeconds]),
  )
  return {
    closed: (host) => {
      for (const [method, code] of seen.get(host)?.values() ?? []) {
        requests.remove({ code, method, host })
        retries.remove({ code, verb: method, host })
        duration.remove({ verb: method, host })
      }
      seen.delete(host)
    },
    request: ({ host, method, code, seconds }) => {
      seen.set(host, (seen.get(host) ?? new Map()).set(method + code, [method, code]))
      requests.inc({ code, method, host })
      duration.observe({ verb: method, host }, seconds)
    },
    retry: ({ host, method, code }) => retries.inc({ code, verb: method, host }),
    missed: ({ cluster, resource }, changes) => missed.inc({ server: cluster, resource }, changes),
    watch: (state) => {
      watches.add(state)
      return () => {
        const { cluster, resource } = state()
        missed.remove({ server: cluster, resource })
        watches.delete(state)
      }
    },
  }
}

const loopGauges = ({ gauge }: Instruments, loops: ReadonlySet<LoopState>): void => {
  const perLoop = (name: string, help: string, read: (loop: LoopState) => number) => {
    const labelNames = name.startsWith("workqueue") ? ["name", "controller"] : ["controller"]
    const labelsOf = (loop: LoopState) => Object.fromEntries(labelNames.map((label) => [label, loop.name]))
    gauge(name, help, labelNames, () => [...loops].map((loop) => [labelsOf(loop), read(loop)]))
  }
  perLoop(
    "controller_runtime_max_concurrent_reconciles",
    "The limit on reconciles at once.",
    (loop) => loop.concurrency,
  )
  perLoop("controller_runtime_active_workers", "Reconciles under way.", (loop) =>
    Math.min(loop.running().length, loop.concurrency),
  )
  perLoop("infra_controller_stragglers", "Reconciles under way beyond the limit.", (loop) =>
    Math.max(loop.running().length - loop.concurrency, 0),
  )
  perLoop("workqueue_unfinished_work_seconds", "The summed age of the reconciles under way.", (loop) =>
    loop.running().reduce((sum, seconds) => sum + seconds, 0),
  )
  perLoop("workqueue_longest_running_processor_seconds", "The age of the oldest one.", (loop) =>
    Math.max(0, ...loop.running()),
  )
  gauge("workqueue_depth", "Keys that are ready to run.", ["name", "controller", "priority"], () =>
    [...loops].flatMap(
      ({ name, depth }): Array<[Labels, number]> => [
        [{ name, controller: name, priority: "0" }, depth("normal")],
        [{ name, controller: name, priority: "-100" }, depth("low")],
      ],
    ),
  )
}

const loopMetrics = (instruments: Instruments): Monitor["Type"]["loop"] => {
  const { counter, histogram } = instruments
  const [own, queue] = [["controller"], ["name", "controller"]]
  const total = counter("controller_runtime_reconcile_total", "Reconciles, by result.", ["controller", "result"])
  const errors = counter("controller_runtime_reconcile_errors_total", "Reconciles that failed or stalled.", own)
  const terminal = counter("controller_runtime_terminal_reconcile_errors_total", "Reconciles that stalled.", own)
  const panics = counter("controller_runtime_reconcile_panics_total", "Reconciles that hit a defect.", own)
  const timeouts = counter("controller_runtime_reconcile_timeouts_total", "Reconciles that ran out of time.", own)
  const time = histogram(
    "controller_runtime_reconcile_time_seconds",
    "The length of a reconcile.",
    own,
    reconcileBuckets,
  )
  const adds = counter("workqueue_adds_total", "Keys that became ready to run.", queue)
  const retries = counter("workqueue_retries_total", "Keys that were added with a delay.", queue)
  const waited = histogram("workqueue_queue_duration_seconds", "How long a ready key waited.", queue, decadeBuckets)
  const worked = histogram("workqueue_work_duration_seconds", "How long a key ran.", queue, decadeBuckets)
  const loops = new Set<LoopState>()
  loopGauges(instruments, loops)

  return (state) => {
    const controller = { controller: state.name }
    const named = { name: state.name, ...controller }
    loops.add(state)
    for (const result of ["success", "error", "requeue", "requeue_after"]) total.inc({ ...controller, result }, 0)
    for (const metric of [errors, terminal, panics, timeouts]) metric.inc(controller, 0)
    return {
      ready: () => adds.inc(named),
      delayed: () => retries.inc(named),
      stopped: () => loops.delete(state),
      finished: ({ outcome, recheck, waitedSeconds, seconds }) => {
        const done = recheck ? "requeue_after" : "success"
        const result = { Succeeded: done, Waiting: done, Conflicted: "requeue", Stalled: "error", Failed: "error" }[
          outcome._tag
        ]
        total.inc({ controller: state.name, result })
        if (result === "error") errors.inc(controller)
        if (outcome._tag === "Stalled") terminal.inc(controller)
        if (outcome._tag === "Failed" && outcome.defect) panics.inc(controller)
        if (outcome._tag === "Failed" && outcome.reason === "DeadlineExceeded") timeouts.inc(controller)
        time.observe(controller, seconds)
        waited.observe(named, waitedSeconds)
        worked.observe(named, seconds)
      },
    }
  }
}

const electionMetrics = ({ counter, gauge }: Instruments): Monitor["Type"]["election"] => {
  const elections = new Map<string, () => string>()
  const where = (holds: (state: string) => boolean) => (): Array<[Labels, number]> =>
    [...elections].map(([name, state]) => [{ name }, Number(holds(state()))])
  gauge(
    "leader_election_master_status",
    "Whether this process leads.",
    ["name"],
    where((state) => state === "Leading"),
  )
  gauge(
    "infra_leader_election_lease_reachable",
    "Whether the Lease can be used.",
    ["name"],
    where((state) => state !== "Unreachable"),
  )
  const slowPath = counter("leader_election_slowpath_total", "Renewals that had to read the Lease first.", ["name"])
  return (name, state) => {
    elections.set(name, state)
    return { slowPath: () => slowPath.inc({ name }), stopped: () => elections.delete(name) }
  }
}
