import { Kube, type KubeError, Secret } from "@infra/core/kube"
import type { Controller, Waiting } from "@infra/core/runtime"
import { Clock, Effect, Ref } from "effect"
import { type Observations, observe } from "./Observed.js"
import * as Pd from "./Pd.js"
import * as PdData from "./PdData.js"
import { copiesOf } from "./Spec.js"
import * as Status from "./Status.js"
import type { Component, TidbCluster } from "./TidbCluster.js"

/** One run of the operator over a TidbCluster. */
export interface Pass {
  readonly cluster: TidbCluster
  readonly run: Controller.PlainRun
  readonly now: number
  readonly observed: Observations
  /** Undefined when the operator gets no answer from PD. */
  readonly pd: Pd.State | undefined
  /** Saved at the end, however far the pass got. */
  readonly status: Ref.Ref<Status.Status>
}

/** A part of a pass. `Waiting` ends the whole pass, so that nothing after it is done. */
export type Step<A = void> = Effect.Effect<A, Waiting | KubeError, Kube>

const hasClientCertificate = Effect.fnUntraced(function* ({ metadata, spec }: TidbCluster) {
  if (!spec.tlsCluster?.enabled) return true
  const secrets = yield* (yield* Kube).listMetadata(Secret, { namespace: metadata.namespace })
  return secrets.some(({ name }) => name === `${metadata.name}-cluster-client-secret`)
})

/** PD has no process of its own here: it catches up whenever the operator is about to ask it. */
const askPd = Effect.fnUntraced(function* (cluster: TidbCluster, observed: Observations, now: number) {
  const { claims, pods } = observed.pd
  if (!claims[0]) return undefined
  const fresh = Pd.initial(claims[0].metadata.uid, copiesOf(cluster.spec))
  const state = yield* PdData.keep(PdData.addressOf(cluster), claims, (state = fresh) =>
    Pd.advance(state, observed, now),
  )
  return Pd.hasMajority(state, pods) && (yield* hasClientCertificate(cluster)) ? state : undefined
})

export const begin = (cluster: TidbCluster, run: Controller.PlainRun): Effect.Effect<Pass, KubeError, Kube> =>
  Effect.gen(function* () {
    const [observed, now] = yield* Effect.all([observe(cluster), Clock.currentTimeMillis])
    const pd = yield* askPd(cluster, observed, now)
    if (pd && Pd.isSettling(pd, observed, now)) yield* run.recheck("100 millis")
    const before = Status.of(cluster)
    const status = yield* Ref.make<Status.Status>({ ...before, clusterID: pd?.clusterId ?? before.clusterID })
    return { cluster, run, now, observed, pd, status }
  })

export const statusOf = (pass: Pass, { role }: Component): Effect.Effect<Status.ComponentStatus> =>
  Effect.map(Ref.get(pass.status), (status) => status[role] ?? {})

/** Replaces these fields of a component's status. */
export const report = (pass: Pass, { role }: Component, fields: Status.ComponentStatus): Effect.Effect<void> =>
  Ref.update(pass.status, (status) => ({ ...status, [role]: { ...status[role], ...fields } }))

export const tellPd = ({ cluster }: Pass, change: (state: Pd.State) => Pd.State): Step =>
  PdData.update(PdData.addressOf(cluster), change)
