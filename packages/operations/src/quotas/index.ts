import { Account, type Cloud, type Kube, type Metrics, type Rbac } from "@infra/core"
import { Background } from "@infra/core/internal"
import { type Duration, Effect, Layer } from "effect"
import * as Controller from "./Controller.js"
import type { Ledgers } from "./Ledger.js"
import { publish } from "./Metrics.js"

export interface Options {
  /** How often each Account's quotas are read, give or take a tenth. Default: 5 minutes. */
  readonly interval?: Duration.DurationInput | undefined
}

export const permissions: ReadonlyArray<Rbac.Permission> = Controller.make(0, new Map()).permissions

/** Publishes the limit and usage of each Account's cloud quotas, as `infra_quota_*`. */
export const layer = ({ interval = "5 minutes" }: Options = {}): Layer.Layer<never, never, Kube | Cloud | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const ledgers: Ledgers = new Map()
      yield* publish(interval, ledgers)
      yield* Background.forgetGone(Account, ledgers)
      yield* Background.run(Controller.make(interval, ledgers))
    }),
  )
