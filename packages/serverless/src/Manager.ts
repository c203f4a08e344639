import type { Cloud, DataPlane, Installation, Kube, Metrics, Rbac } from "@infra/core"
import { Background, Instruments, Planes } from "@infra/core/internal"
import { Duration, Effect, Layer } from "effect"
import { Keyspace } from "./api/Keyspace.js"
import { TiDBPool } from "./api/TiDBPool.js"
import { controllersOf } from "./Controllers.js"
import * as Ledger from "./Ledger.js"
import { isOn, type Parts } from "./Parts.js"
import * as Gauges from "./watch/Gauges.js"
import * as Monitors from "./watch/Monitors.js"
import * as Notifier from "./watch/Notifier.js"

export interface Options {
  /** How often each pool and each awake tenant is looked at. Default: 15 seconds. */
  readonly interval?: Duration.DurationInput | undefined
  readonly parts?: Parts | undefined
  /** Who is told of critical events. Default: nobody. */
  readonly receivers?: ReadonlyArray<Notifier.Receiver> | undefined
}

/** The part `apiLoad` also needs to get the path `/metrics`. */
export const permissions: ReadonlyArray<Rbac.Permission> = controllersOf(Ledger.make(0)).flatMap(
  ({ permissions }) => permissions,
)

/** Reconciles every kind of the group, and keeps the fleet healthy. Run one at a time, as under an election. */
export const layer = ({
  interval = "15 seconds",
  parts = {},
  receivers = [],
}: Options = {}): Layer.Layer<never, never, Kube | Installation | Cloud | DataPlane | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const actions = yield* Instruments.counter({
        name: "infra_serverless_actions_total",
        help: "What the manager has done to keep a pool healthy.",
        labelNames: ["pool", "action"],
      })
      const ledger = Ledger.make(Duration.toMillis(interval), parts, (pool, action, times) =>
        actions.inc({ pool, action }, times),
      )
      yield* Background.forgetGone(Keyspace, ledger.histories, { by: "name" })
      for (const memory of [ledger.pools, ledger.backlogs])
        yield* Background.forgetGone(TiDBPool, memory, { by: "name" })
      yield* Gauges.publish(ledger)
      for (const controller of controllersOf(ledger)) yield* Background.run(controller)
      yield* Notifier.start(receivers, ledger.intervalMillis)
      // An API server's metrics are megabytes.
      if (isOn(parts, "apiLoad")) yield* Monitors.start(Math.max(4 * ledger.intervalMillis, 20_000))
    }),
  ).pipe(Layer.provide(Planes.layer))
