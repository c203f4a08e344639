/** What PD knows about its cluster, and how that moves on as pods come and go. */

import { Json } from "@infra/core/kube"
import { Schema } from "effect"
import { Group, Keyspace, ServiceLimit } from "../keyspaces/Records.js"
import { isReady, isRunning, type Pod } from "../kubernetes/Workloads.js"
import { claimsOf, isLeftover, type Observations, type Observed, podOf } from "./Observed.js"
import { isStore, type Role, roles } from "./TidbCluster.js"

const { Array: List, Int, Literal, String: Text, Struct, optional } = Schema

/** On a pod whose store is to stay Offline, for as long as the annotation is there. */
const holdAnnotation = "sandbox.infra/hold-drain"

const drainMillis = 300

/** How long a member's failure goes unseen, so that members that are failed together are never seen to fail in turn. */
const unseenMillis = 300

/** A placement rule. Fields that decide nothing here are kept as they came. */
export const Rule = Struct(
  { group_id: Schema.NonEmptyString, id: Schema.NonEmptyString, count: Int.pipe(Schema.positive()) },
  { key: Text, value: Schema.Unknown },
)

const Store = Struct({
  id: Text,
  role: Literal("tikv", "tiflash"),
  podName: Text,
  /** The uid of the claim that holds its data. A store is its data, not its pod. */
  claim: Text,
  stage: Literal("Serving", "Offline", "Tombstone"),
  offlineSince: optional(Int),
})
type Store = typeof Store.Type

export const State = Struct({
  clusterId: Text,
  /** `max-replicas`, which PD takes from its config only at its first start. */
  copies: Int,
  members: List(Text),
  stores: List(Store),
  rules: List(Rule),
  /** Since when each pod has been running without working, by name. */
  failing: Schema.Record({ key: Text, value: Int }),
  ddlPaused: Schema.Boolean,
  /** BR's log backup, of which a cluster has one at most. */
  logTask: optional(Struct({ name: Text, paused: Schema.Boolean })),
  /** There if TiKV first started with the API that has keyspaces. */
  apiVersion: optional(Literal(2)),
  keyspaces: optional(List(Keyspace)),
  groups: optional(List(Group)),
  serviceLimits: optional(List(ServiceLimit)),
})
export type State = typeof State.Type

export const idOf = (...parts: ReadonlyArray<string>): string =>
  BigInt(`0x${Json.digest(parts).slice(0, 15)}`).toString()

export const initial = (seed: string, copies: number): State => ({
  clusterId: idOf(seed),
  copies,
  members: [],
  stores: [],
  rules: [],
  failing: {},
  ddlPaused: false,
})

export const isHealthy = (pods: ReadonlyArray<Pod>, name: string): boolean =>
  pods.some((pod) => pod.metadata.name === name && isReady(pod))

export const hasMajority = ({ members }: State, pods: ReadonlyArray<Pod>): boolean =>
  members.filter((name) => isHealthy(pods, name)).length > members.length / 2

/** Whether a pod has failed so lately that PD has yet to notice. */
export const hasJustFailed = ({ failing }: State, name: string, now: number): boolean =>
  now - (failing[name] ?? Number.NEGATIVE_INFINITY) < unseenMillis

/** The stores of a component that have not become tombstones. */
export const storesOf = ({ stores }: State, role: Role): ReadonlyArray<Store> =>
  stores.filter((store) => store.role === role && store.stage !== "Tombstone")

/** A store whose pod is merely being replaced is `Disconnected`, which sets off no failover. */
export const stateOf = ({ failing }: State, store: Store, { pods }: Observed): string => {
  if (store.stage !== "Serving") return store.stage
  if (store.podName in failing) return "Down"
  return isHealthy(pods, store.podName) ? "Up" : "Disconnected"
}

export const upCount = (state: State, role: Role, observed: Observed): number =>
  storesOf(state, role).filter((store) => stateOf(state, store, observed) === "Up").length

const dataOf = (observed: Observed, podName: string) => claimsOf(observed, podName)[0]?.metadata.uid

const newMembers = ({ members }: State, observed: Observed) =>
  observed.pods
    .filter(isReady)
    .map(({ metadata }) => metadata.name)
    .filter((name) => !members.includes(name) && !claimsOf(observed, name).some(isLeftover))

/** Neither the data of a tombstone nor the address of a live store can join a second time. */
const newStores = (state: State, role: Store["role"], observed: Observed) =>
  observed.pods.filter(isReady).flatMap(({ metadata: { name: podName } }): ReadonlyArray<Store> => {
    const claim = dataOf(observed, podName)
    const isTaken = storesOf(state, role).some((store) => store.podName === podName)
    if (!claim || isTaken || state.stores.some((store) => store.claim === claim)) return []
    return [{ id: idOf(claim), role, podName, claim, stage: "Serving" }]
  })

const failingOf = (state: State, all: Observations, now: number) => {
  const lostData = (role: Role, name: string) =>
    storesOf(state, role).some(({ podName, claim }) => podName === name && claim !== dataOf(all[role], name))
  const pods = roles.flatMap((role) =>
    all[role].pods.filter((pod) => isRunning(pod) && (!isReady(pod) || lostData(role, pod.metadata.name))),
  )
  return Object.fromEntries(pods.map(({ metadata: { name } }) => [name, state.failing[name] ?? now]))
}

/** Whether an Offline store's regions have somewhere to go. */
const canDrain = (state: State, { role, podName }: Store, all: Observations) => {
  const tables = state.rules.filter(({ group_id }) => group_id === "tiflash").map(({ count }) => count)
  const needed = role === "tikv" ? state.copies : Math.max(0, ...tables)
  const isHeld = podOf(all[role], podName)?.metadata.annotations?.[holdAnnotation] !== undefined
  return !isHeld && upCount(state, role, all[role]) >= needed
}

/** Whether time alone will change what PD says. */
export const isSettling = (state: State, all: Observations, now: number): boolean =>
  state.members.some((name) => hasJustFailed(state, name, now)) ||
  state.stores.some((store) => store.stage === "Offline" && canDrain(state, store, all))

/** A drain never turns back, whatever has become of the wish that began it. */
const drained = (state: State, store: Store, all: Observations, now: number): Store => {
  if (store.stage !== "Offline") return store
  const { offlineSince = now } = store
  const isDone = now - offlineSince >= drainMillis && canDrain(state, store, all)
  return { ...store, offlineSince, stage: isDone ? "Tombstone" : "Offline" }
}

/** Lets pods join, notes failures and moves drains on. Without a majority nothing happens. */
export const advance = (before: State, all: Observations, now: number): State => {
  if (before.members.length > 0 && !hasMajority(before, all.pd.pods)) return before
  const state = {
    ...before,
    members: [...before.members, ...newMembers(before, all.pd)],
    stores: [...before.stores, ...roles.filter(isStore).flatMap((role) => newStores(before, role, all[role]))],
    failing: failingOf(before, all, now),
  }
  return { ...state, stores: state.stores.map((store) => drained(state, store, all, now)) }
}

export const withoutMember = (state: State, name: string): State => ({
  ...state,
  members: state.members.filter((member) => member !== name),
})

export const withStoreOffline = (state: State, id: string): State => ({
  ...state,
  stores: state.stores.map((store) =>
    store.id === id && store.stage === "Serving" ? { ...store, stage: "Offline" } : store,
  ),
})
