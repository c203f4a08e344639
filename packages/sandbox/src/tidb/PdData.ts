/**
 * Where PD's state is kept: in a ConfigMap that PD's claims own. So it outlives pods and the TidbCluster, goes with
 * the last of those claims, and wakes the operator when it changes.
 */

import { ConfigMap, isConflict, Json, Kube, type KubeError } from "@infra/core/kube"
import { Effect, Option, Schedule, Schema } from "effect"
import type { Claim } from "../kubernetes/Workloads.js"
import * as Pd from "./Pd.js"
import { instanceOf, type TidbCluster } from "./TidbCluster.js"

/** Names a cluster as its pods' labels do. */
export interface Address {
  readonly namespace: string | undefined
  readonly instance: string
}

type Result<A> = Effect.Effect<A, KubeError, Kube>

export const addressOf = (cluster: TidbCluster): Address => ({
  namespace: cluster.metadata.namespace,
  instance: instanceOf(cluster),
})

const suffix = "-sandbox-pd-data"
const refOf = ({ namespace, instance }: Address) => ({ namespace, name: instance + suffix })

const decode = Schema.decodeUnknownOption(Schema.parseJson(Pd.State))
const stateIn = (stored: ConfigMap | undefined) => Option.getOrUndefined(decode(stored?.data?.state))
const dataOf = (state: Pd.State) => ({ state: JSON.stringify(state) })

/** Undefined before PD's first start. */
export const read = (address: Address): Result<Pd.State | undefined> =>
  Effect.flatMap(Kube, (kube) => Effect.map(kube.get(ConfigMap, refOf(address)), stateIn))

/** That of every cluster. */
export const all: Result<ReadonlyArray<Pd.State>> = Effect.map(
  Effect.flatMap(Kube, (kube) => kube.list(ConfigMap)),
  (maps) => maps.filter(({ metadata }) => metadata.name.endsWith(suffix)).flatMap((stored) => stateIn(stored) ?? []),
)

/** Changes the state, if there is one, and gives it as it was before. */
export const update = (address: Address, change: (state: Pd.State) => Pd.State): Result<Pd.State | undefined> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const stored = yield* kube.get(ConfigMap, refOf(address))
    const state = stateIn(stored)
    if (stored && state) yield* kube.patch(ConfigMap, stored, { data: dataOf(change(state)) })
    return state
  }).pipe(Effect.retry({ while: isConflict, times: 20, schedule: Schedule.spaced("10 millis") }))

/** Changes the state that these claims hold, which is none if they are all new, and gives it as it then is. */
export const keep = (
  address: Address,
  claims: ReadonlyArray<Claim>,
  change: (state: Pd.State | undefined) => Pd.State,
): Result<Pd.State> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const stored = yield* kube.get(ConfigMap, refOf(address))
    const ownerReferences = claims.map(({ metadata: { name, uid } }) => ({
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      name,
      uid,
    }))
    const isOurs = stored?.metadata.ownerReferences?.some(({ uid }) =>
      ownerReferences.some((owner) => owner.uid === uid),
    )
    const state = change(isOurs ? stateIn(stored) : undefined)
    const draft = { metadata: { ...refOf(address), ownerReferences }, data: dataOf(state) }
    if (!stored) yield* kube.create(ConfigMap, draft)
    else if (!Json.contains(stored.metadata, draft.metadata) || !Json.equals(stateIn(stored), state)) {
      yield* kube.patch(ConfigMap, stored, draft)
    }
    return state
  })
