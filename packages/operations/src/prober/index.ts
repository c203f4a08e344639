import { type Cloud, Cluster, type DataPlane, type Installation, type Kube, type Metrics, type Rbac } from "@infra/core"
import { Background, Planes } from "@infra/core/internal"
import { type Duration, Effect, Layer } from "effect"
import * as Controller from "./Controller.js"
import * as ProbeMetrics from "./Metrics.js"
import { discharge, type Patients } from "./Patients.js"

export interface Options {
  /** How often each Cluster is probed, give or take a tenth. Default: 30 seconds. */
  readonly interval?: Duration.DurationInput | undefined
  /** How long a component has to answer. Default: 5 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
  /** How many Clusters are probed at once. Up to eight times as many may be waited for besides. Default: 16. */
  readonly concurrency?: number | undefined
  /** How many probes in a row must fail before `Healthy` says so. Default: 3. */
  readonly failureThreshold?: number | undefined
  /** How many must then pass. Default: 2. */
  readonly successThreshold?: number | undefined
}

const settingsOf = (options: Options): Controller.Settings => {
  const { interval = "30 seconds", timeout = "5 seconds", concurrency = 16 } = options
  const { failureThreshold = 3, successThreshold = 2 } = options
  return { interval, timeout, concurrency, failureThreshold, successThreshold }
}

export const permissions: ReadonlyArray<Rbac.Permission> = Controller.make(settingsOf({}), new Map(), {
  observe: () => {},
  forget: () => {},
}).permissions

/** Probes every running Cluster, and keeps its `Healthy` condition. Run one at a time, as under an election. */
export const layer = (
  options: Options = {},
): Layer.Layer<never, never, Kube | Installation | Cloud | DataPlane | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const patients: Patients = new Map()
      const recorder = yield* ProbeMetrics.make(patients)
      yield* Background.forgetGone(Cluster, patients, { forget: (uid) => discharge(patients, uid, recorder) })
      yield* Background.run(Controller.make(settingsOf(options), patients, recorder))
    }),
  ).pipe(Layer.provide(Planes.layer))
