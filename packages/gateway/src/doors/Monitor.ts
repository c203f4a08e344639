import { createServer } from "node:http"
import type { Address } from "@infra/core/internal/light"
import { Context, Effect, Layer, type Scope } from "effect"
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client"
import { listen } from "./net/Listen.js"
import type { StartError } from "./StartError.js"

export type Door = "mysql" | "http"

interface Instruments {
  readonly registry: Registry
  readonly connections: Gauge<"door">
  readonly logins: Counter<"door" | "outcome">
  readonly lookups: Counter<"outcome">
  readonly wakes: Histogram<"outcome">
  readonly requests: Counter<"code">
  readonly forwards: Counter<"outcome">
  readonly migrations: Counter<"outcome">
  readonly droppedRecords: Counter
  /** Whether each door takes connections. */
  readonly accepting: Map<Door, boolean>
}

const instruments = (): Instruments => {
  const registry = new Registry()
  const metric = <Label extends string>(name: string, help: string, ...labelNames: Array<Label>) => ({
    name: `infra_gateway_${name}`,
    help,
    labelNames,
    registers: [registry],
  })
  return {
    registry,
    connections: new Gauge(metric("connections", "Logged-in connections to backends", "door")),
    logins: new Counter(metric("logins_total", "Logins that have ended", "door", "outcome")),
    lookups: new Counter(metric("route_lookups_total", "Routes asked of the manager", "outcome")),
    wakes: new Histogram({
      ...metric("wake_duration_seconds", "Wakes asked of the manager", "outcome"),
      buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60],
    }),
    requests: new Counter(metric("http_requests_total", "Answers of the HTTP door", "code")),
    forwards: new Counter(metric("http_forwards_total", "Requests for sessions of other replicas", "outcome")),
    migrations: new Counter(metric("migrations_total", "Attempts to move a connection off a leaving pod", "outcome")),
    droppedRecords: new Counter(metric("audit_records_dropped_total", "Audit records that the manager never got")),
    accepting: new Map(),
  }
}

const serve = ({ registry, accepting }: Instruments, address: Address): Effect.Effect<void, StartError, Scope.Scope> =>
  Effect.gen(function* () {
    collectDefaultMetrics({ register: registry })
    const server = createServer({ headersTimeout: 10_000, requestTimeout: 10_000 }, (request, response) => {
      const send = (status: number, text: string) =>
        void response.writeHead(status, { "content-type": registry.contentType }).end(text)
      const isReady = accepting.size > 0 && [...accepting.values()].every(Boolean)
      switch (request.url?.split("?")[0]) {
        case "/healthz":
          return send(200, "ok\n")
        case "/readyz":
          return isReady ? send(200, "ok\n") : send(503, "not accepting connections\n")
        case "/metrics":
          return void registry.metrics().then(
            (text) => send(200, text),
            () => send(500, "cannot collect the metrics\n"),
          )
        default:
          return send(404, "not found\n")
      }
    })
    yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
    yield* Effect.logInfo(`Serving metrics and probes on port ${yield* listen(server, address)}`)
  })

/** The metrics and the readiness of the doors. */
export class Monitor extends Context.Tag("@infra/gateway/Monitor")<Monitor, Instruments>() {
  /** With an address, it serves `/metrics`, `/healthz` and `/readyz` there until the doors have drained. */
  static readonly layer = (address?: Address): Layer.Layer<Monitor, StartError> =>
    Layer.scoped(
      Monitor,
      Effect.tap(Effect.sync(instruments), (made) => (address ? serve(made, address) : Effect.void)),
    )
}
