/** A TidbCluster's status. The operator decides by it as well, so what a pass does not reach goes stale. */

import { Option, Schema } from "effect"
import { StatefulSetStatus } from "../kubernetes/Workloads.js"
import { type Component, componentsOf, isStore, type Role, roles, type TidbCluster } from "./TidbCluster.js"

const { Array: List, Boolean: Flag, Int, String: Text, Struct, Unknown, optional } = Schema

const byKey = <A, I>(value: Schema.Schema<A, I>) => optional(Schema.Record({ key: Text, value }))

const Member = Struct({ name: Text, health: Flag, id: optional(Text), clientURL: optional(Text) })
const Store = Struct({ id: Text, podName: Text, ip: Text, leaderCount: Int, state: Text })
const Failure = Struct({
  podName: Text,
  createdAt: Text,
  storeID: optional(Text),
  memberID: optional(Text),
  memberDeleted: optional(Flag),
})
export type Failure = typeof Failure.Type

const ComponentStatus = Struct({
  phase: optional(Schema.Literal("Normal", "Scale", "Upgrade", "Suspend")),
  synced: optional(Flag),
  image: optional(Text),
  statefulSet: optional(StatefulSetStatus),
  volumes: optional(Unknown),
  leader: optional(Member),
  members: byKey(Member),
  failureMembers: byKey(Failure),
  stores: byKey(Store),
  tombstoneStores: byKey(Store),
  failureStores: byKey(Failure),
  passwordInitialized: optional(Flag),
})
export type ComponentStatus = typeof ComponentStatus.Type

const Condition = Struct({
  type: Text,
  status: Text,
  reason: Text,
  message: Text,
  lastTransitionTime: Text,
  lastUpdateTime: Text,
})

const Status = Struct({
  clusterID: optional(Text),
  conditions: optional(List(Condition)),
  pd: optional(ComponentStatus),
  tiflash: optional(ComponentStatus),
  tikv: optional(ComponentStatus),
  tidb: optional(ComponentStatus),
})
export type Status = typeof Status.Type

/** As upstream's, it has an entry for each component from the first write on. */
export const of = ({ status }: TidbCluster): Status => ({
  pd: {},
  tiflash: {},
  tikv: {},
  tidb: {},
  ...Option.getOrUndefined(Schema.decodeUnknownOption(Status)(status)),
})

export const failuresOf = (status: ComponentStatus = {}): Readonly<Record<string, Failure>> =>
  status.failureStores ?? status.failureMembers ?? {}

/** The spec's replicas, and one more for each failure. */
export const desiredOf = ({ spec }: Component, status: ComponentStatus | undefined): number =>
  spec.replicas + Object.keys(failuresOf(status)).length

/** A member or a store. */
export interface Peer {
  readonly podName: string
  readonly id: string | undefined
  readonly isHealthy: boolean
}

export const peersOf = (role: Role, { stores = {}, members = {} }: ComponentStatus = {}): ReadonlyArray<Peer> =>
  isStore(role)
    ? Object.values(stores).map(({ podName, id, state }) => ({ podName, id, isHealthy: state === "Up" }))
    : Object.values(members).map(({ name, id, health }) => ({ podName: name, id, isHealthy: health }))

/** Whether a component has just the members or stores that it should, and all are healthy. */
export const isComplete = (component: Component, status: ComponentStatus | undefined): boolean => {
  const peers = peersOf(component.role, status)
  return peers.length === desiredOf(component, status) && peers.every(({ isHealthy }) => isHealthy)
}

const shortages = [
  ["pd", "PDUnhealthy"],
  ["tikv", "TiKVStoreNotUp"],
  ["tidb", "TiDBUnhealthy"],
  ["tiflash", "TiFlashStoreNotUp"],
] as const

const reasonOf = (cluster: TidbCluster, status: Status) => {
  const sets = roles.map((role) => status[role]?.statefulSet)
  if (sets.some((set) => set?.currentRevision !== set?.updateRevision)) return "StatefulSetNotUpToDate"
  const short = componentsOf(cluster).filter((component) => !isComplete(component, status[component.role]))
  return shortages.find(([role]) => short.some((component) => component.role === role))?.[1] ?? "Ready"
}

/** Works Ready out from the rest of the status, however old that is. */
export const withCondition = (cluster: TidbCluster, status: Status, now: string): Status => {
  const reason = reasonOf(cluster, status)
  const verdict = reason === "Ready" ? "True" : "False"
  const [before] = status.conditions ?? []
  const condition = {
    type: "Ready",
    status: verdict,
    reason,
    message: reason === "Ready" ? "TiDB cluster is fully up and running" : "TiDB cluster is not fully up and running",
    lastTransitionTime: before?.status === verdict ? before.lastTransitionTime : now,
    lastUpdateTime: before?.reason === reason ? before.lastUpdateTime : now,
  }
  return { ...status, conditions: [condition] }
}
