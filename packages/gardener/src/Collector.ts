import type { KubeClient, Metrics } from "@infra/core"
import { Collector } from "@infra/core/internal"
import { Effect, type Scope } from "effect"
import { Shoot } from "./Kinds.js"
import { stateOf } from "./State.js"

/**
 * Watches the project's Shoots, and publishes `infra_gardener_shoots` until the scope closes. Give it the driver's
 * client, and the two share a watch. While the garden has not answered, the metric has no series.
 */
export const collectShoots = (garden: KubeClient): Effect.Effect<void, never, Metrics | Scope.Scope> =>
  Effect.zipRight(
    // The first read starts the watch, which a scrape must not have to do.
    Effect.forkScoped(Effect.ignore(garden.list(Shoot))),
    Collector.gauge(
      { name: "infra_gardener_shoots", help: "The Shoots of the project, by state.", labelNames: ["state"] },
      Effect.map(Collector.cached(garden.list(Shoot)), (shoots = []) =>
        shoots.map((shoot) => [{ state: stateOf(shoot) }, 1]),
      ),
    ),
  )
