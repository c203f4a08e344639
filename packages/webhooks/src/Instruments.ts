import { X509Certificate } from "node:crypto"
import { Metrics } from "@infra/core"
import { decadeBuckets } from "@infra/core/internal"
import { Effect, Option } from "effect"
import { Counter, Gauge, Histogram, Registry } from "prom-client"

export interface Instruments {
  /** Notes that a request has come, and returns the function to call when it has been answered. */
  readonly begin: (webhook: string) => (code: number) => void
  readonly panic: () => void
  readonly certificateRead: (succeeded: boolean) => void
  /** Notes the certificate, in PEM, that has gone into service. */
  readonly serving: (certificate: string) => void
}

/** controller-runtime's webhook metrics, in the registry of `Metrics` if that is provided. */
export const make = (paths: ReadonlyArray<string>): Effect.Effect<Instruments> =>
  Effect.map(Effect.serviceOption(Metrics), (metrics) => {
    const registry = Option.getOrUndefined(metrics)?.registry ?? new Registry()
    /** A process may serve several times, and then they count together. */
    const shared = <M>(name: string, create: (options: { name: string; registers: Array<Registry> }) => M): M =>
      (registry.getSingleMetric(name) as M | undefined) ?? create({ name, registers: [registry] })
    const counter = (name: string, help: string, ...labelNames: Array<string>) =>
      shared(name, (options) => new Counter({ ...options, help, labelNames }))
    const labelNames = ["webhook"]
    const requests = counter("controller_runtime_webhook_requests_total", "Admission requests.", "webhook", "code")
    const panics = counter("controller_runtime_webhook_panics_total", "Admission requests that hit a defect.")
    const reads = counter("certwatcher_read_certificate_total", "Reads of the certificate.")
    const readErrors = counter("certwatcher_read_certificate_errors_total", "Reads of the certificate that failed.")
    const inFlight = shared(
      "controller_runtime_webhook_requests_in_flight",
      (options) => new Gauge({ ...options, help: "Admission requests under way.", labelNames }),
    )
    const latency = shared(
      "controller_runtime_webhook_latency_seconds",
      (options) =>
        new Histogram({ ...options, help: "The length of an admission request.", labelNames, buckets: decadeBuckets }),
    )
    const expiry = shared(
      "infra_webhook_certificate_expiration_timestamp_seconds",
      (options) => new Gauge({ ...options, help: "When the certificate that the webhooks serve expires." }),
    )
    for (const webhook of paths) for (const code of ["200", "500"]) requests.inc({ webhook, code }, 0)
    return {
      begin: (webhook) => {
        const start = performance.now()
        inFlight.inc({ webhook })
        return (code) => {
          latency.observe({ webhook }, (performance.now() - start) / 1000)
          inFlight.dec({ webhook })
          requests.inc({ webhook, code })
        }
      },
      panic: () => panics.inc(),
      serving: (certificate) => expiry.set(Date.parse(new X509Certificate(certificate).validTo) / 1000),
      certificateRead: (succeeded) => {
        reads.inc()
        if (!succeeded) readErrors.inc()
      },
    }
  })
