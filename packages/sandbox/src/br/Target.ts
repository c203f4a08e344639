/** The cluster that one run of BR works on. */

import { Kube, type KubeError } from "@infra/core/kube"
import { Effect, type Scope } from "effect"
import * as Keyspaces from "../keyspaces/Keyspaces.js"
import type { Stores } from "../keyspaces/Stores.js"
import { isReady, Pod } from "../kubernetes/Workloads.js"
import { SandboxError } from "../SandboxError.js"
import { backendOf } from "../shoot/Kubelet.js"
import type { Storage } from "../storage/Storage.js"
import * as Pd from "../tidb/Pd.js"
import * as PdData from "../tidb/PdData.js"
import { labelsOf, type Role, sqlPort, TidbCluster } from "../tidb/TidbCluster.js"
import * as Folders from "./Folders.js"
import * as Jobs from "./Jobs.js"
import { clusterRefOf, type Provider, type Request } from "./Kinds.js"
import { keyspaceOf } from "./Options.js"
import * as Tables from "./Tables.js"
import * as Times from "./Times.js"
import * as Tso from "./Tso.js"

/** On a TidbCluster whose backups and restores are to stay `Running`, for as long as the annotation is there. */
const holdAnnotation = "sandbox.infra/hold-br"

export type Work<A> = Effect.Effect<A, SandboxError | KubeError, Kube | Storage | Scope.Scope>

export interface Target {
  readonly address: PdData.Address
  /** As it was at the start. */
  readonly pd: Pd.State
  readonly version: string
  readonly brVersion: string
  readonly open: (provider: Provider) => Work<Folders.Folders>
  readonly session: Work<Tables.Session>
  /** The rows at a time that was asked for, or else now. Only a keyspace has those of earlier times. */
  readonly dump: (asked: bigint | undefined) => Work<Tables.Dump>
  /** Waits while the cluster is annotated to hold BR. */
  readonly released: Work<void>
}

const podsOf = (cluster: TidbCluster, role: Role) =>
  Effect.flatMap(Kube, (kube) =>
    kube.list(Pod, { namespace: cluster.metadata.namespace, labels: labelsOf(cluster, role) }),
  )

/** PD's state, while it has a majority and some TiKV is ready. */
export const servingState = (cluster: TidbCluster): Effect.Effect<Pd.State | undefined, KubeError, Kube> =>
  Effect.gen(function* () {
    const state = yield* PdData.read(PdData.addressOf(cluster))
    const hasStore = (yield* podsOf(cluster, "tikv")).some(isReady)
    return state && hasStore && Pd.hasMajority(state, yield* podsOf(cluster, "pd")) ? state : undefined
  })

/** The rows are in mysqld, which runs only while there is a TiDB pod. Upstream's BR needs none. */
const sessionOf = Effect.fnUntraced(function* (cluster: TidbCluster) {
  const port = (yield* podsOf(cluster, "tidb")).map((pod) => backendOf(pod, sqlPort)).find(Boolean)
  return yield* port ? Tables.connect(port) : new SandboxError({ message: "the sandbox's BR needs a TiDB pod" })
})

const wholeOf = (cluster: TidbCluster): Pick<Target, "session" | "dump"> => ({
  session: sessionOf(cluster),
  dump: () => Effect.flatMap(sessionOf(cluster), Tables.dump),
})

/** A keyspace needs no TiDB pod. */
const keyspaceIn = Effect.fnUntraced(function* (stores: Stores, pd: Pd.State, name: string) {
  const { port, history } = yield* stores.open(pd, name)
  const dump: Target["dump"] = Effect.fnUntraced(function* (asked) {
    if (asked) {
      yield* Times.check(asked, yield* Tso.now, Keyspaces.find(pd, name)?.created_at)
      const past = yield* Effect.mapError(history.at(Tso.millisOf(asked)), ({ message }) =>
        Times.collected(asked, message),
      )
      if (past) return past
    }
    return yield* Tables.dump(yield* Tables.connect(port))
  })
  const touching =
    (session: Tables.Session): Tables.Session =>
    (...statement) =>
      Effect.tap(session(...statement), history.touch)
  return { session: Effect.map(Tables.connect(port), touching), dump }
})

export const reach = (request: Request, stores: Stores): Work<Target> =>
  Effect.gen(function* () {
    const find = (yield* Kube).get(TidbCluster, clusterRefOf(request))
    const cluster = yield* find
    const pd = cluster && (yield* servingState(cluster))
    if (!cluster || !pd) {
      return yield* new SandboxError({
        message: "pd address not available: [BR:PD:ErrPDUpdateFailed]failed to update PD",
      })
    }
    return {
      address: PdData.addressOf(cluster),
      pd,
      version: Jobs.versionOf(cluster),
      brVersion: Jobs.brVersionOf(request, cluster),
      open: (provider) =>
        Effect.all({ own: Folders.ofJob(request, provider), tikv: Folders.ofTikv(request, provider, cluster) }),
      ...(keyspaceOf(request) ? yield* keyspaceIn(stores, pd, keyspaceOf(request)) : wholeOf(cluster)),
      released: Effect.gen(function* () {
        while ((yield* find)?.metadata.annotations?.[holdAnnotation] !== undefined) yield* Effect.sleep("100 millis")
      }),
    }
  })
