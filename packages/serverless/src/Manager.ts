import { type Cloud, type DataPlane, type Installation, Kube, type Metrics, type Rbac } from "@infra/core"
import { Background, Collector, Planes } from "@infra/core/internal"
import { type Duration, Effect, Layer } from "effect"
import { Keyspace } from "./api/Keyspace.js"
import { controllersOf } from "./Controllers.js"
import type { Histories } from "./pods/Controller.js"

export interface Options {
  /** How often the pods of an awake tenant are asked for their load, and its request units counted. Default: 15 seconds. */
  readonly interval?: Duration.DurationInput | undefined
}

export const permissions: ReadonlyArray<Rbac.Permission> = controllersOf(0, new Map()).flatMap(
  ({ permissions }) => permissions,
)

const publish = (histories: Histories) =>
  Effect.gen(function* () {
    const keyspaces = Effect.map(Collector.cached((yield* Kube).list(Keyspace)), (all = []) => all)
    yield* Collector.gauge(
      { name: "infra_serverless_keyspaces", help: "Keyspaces, by pool and stage.", labelNames: ["pool", "stage"] },
      Effect.map(keyspaces, (all) => all.map(({ spec: { pool, stage } }) => [{ pool, stage }, 1])),
    )
    yield* Collector.gauge(
      { name: "infra_serverless_awake_tenants", help: "Tenants that have a TiDB pod, by pool.", labelNames: ["pool"] },
      Effect.map(keyspaces, (all) =>
        all.map(({ metadata, spec: { pool } }) => [{ pool }, Number(histories.has(metadata.uid))]),
      ),
    )
  })

/** Reconciles every kind of the group. Run one at a time, as under an election. */
export const layer = ({
  interval = "15 seconds",
}: Options = {}): Layer.Layer<never, never, Kube | Installation | Cloud | DataPlane | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const histories: Histories = new Map()
      yield* Background.forgetGone(Keyspace, histories)
      yield* publish(histories)
      for (const controller of controllersOf(interval, histories)) yield* Background.run(controller)
    }),
  ).pipe(Layer.provide(Planes.layer))
