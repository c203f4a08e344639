import { type Kind, Kube, type Metrics } from "@infra/core"
import { Instruments } from "@infra/core/internal"
import { Duration, Effect, type Scope } from "effect"

/** Gives the effect that asks the API server for one object of each kind, as a user would, and notes how that went. */
export const prober = (
  kinds: ReadonlyArray<Kind.Resource>,
  namespace: string | undefined,
): Effect.Effect<Effect.Effect<void>, never, Kube | Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    const { api } = yield* Kube
    const total = yield* Instruments.counter({
      name: "infra_api_requests_total",
      help: "The exporter's own lists of each kind, by HTTP status, or 0 for no answer.",
      labelNames: ["kind", "code"],
    })
    const duration = yield* Instruments.histogram({
      name: "infra_api_request_duration_seconds",
      help: "How long those took that succeeded.",
      labelNames: ["kind"],
    })
    const ask = (resource: Kind.Resource) =>
      Effect.match(Effect.timed(Effect.timeout(api.list(resource, { namespace, limit: 1 }), "10 seconds")), {
        onSuccess: ([took]) => {
          total.inc({ kind: resource.kind, code: 200 })
          duration.observe({ kind: resource.kind }, Duration.toSeconds(took))
        },
        onFailure: (error) => total.inc({ kind: resource.kind, code: error._tag === "ApiError" ? error.code : 0 }),
      })
    return Effect.forEach(kinds, ask, { concurrency: 4, discard: true })
  })
