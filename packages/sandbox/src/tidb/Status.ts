import { Json } from "@infra/core/kube"
import { Option, Schema } from "effect"
import * as Quantity from "../kubernetes/Quantity.js"
import { type Claim, isReady, type Pod, type StatefulSet } from "../kubernetes/Workloads.js"
import { isSuspended, nameOf, type Role, roles, type TidbCluster } from "./TidbCluster.js"

/** What runs for one component. */
export interface Observed {
  readonly set: StatefulSet | undefined
  readonly pods: ReadonlyArray<Pod>
  readonly claims: ReadonlyArray<Claim>
}

const Remembered = Schema.Struct({
  conditions: Schema.optional(
    Schema.Array(
      Schema.Struct({
        status: Schema.String,
        reason: Schema.String,
        lastTransitionTime: Schema.String,
        lastUpdateTime: Schema.String,
      }),
    ),
  ),
  tidb: Schema.optional(Schema.Struct({ passwordInitialized: Schema.optional(Schema.Boolean) })),
})

/** The parts of the stored status that can't be worked out afresh. */
export const remembered = ({ status }: TidbCluster): typeof Remembered.Type =>
  Option.getOrElse(Schema.decodeUnknownOption(Remembered)(status), () => ({}))

export const isRollingOut = ({ set }: Observed): boolean =>
  set !== undefined &&
  (set.status?.observedGeneration !== set.metadata.generation ||
    set.status?.currentRevision !== set.status?.updateRevision)

export const readyCount = ({ pods }: Observed): number => pods.filter(isReady).length

const idOf = (...parts: ReadonlyArray<string>): string => BigInt(`0x${Json.digest(parts).slice(0, 15)}`).toString()

const volumesOf = (cluster: TidbCluster, role: Role, { claims }: Observed) => {
  const modifiedCapacity = cluster.spec[role].requests?.storage
  const sizes = claims.flatMap(({ status }) => status?.capacity?.storage ?? [])
  if (modifiedCapacity === undefined || sizes.length === 0) return undefined
  const behind = sizes.filter((size) => Quantity.parse(size) < Quantity.parse(modifiedCapacity))
  return {
    [role]: {
      name: role,
      boundCount: sizes.length,
      currentCount: behind.length || sizes.length,
      currentCapacity: behind[0] ?? modifiedCapacity,
      modifiedCount: sizes.length - behind.length,
      modifiedCapacity,
    },
  }
}

const commonOf = (cluster: TidbCluster, role: Role, observed: Observed) => {
  const { set } = observed
  if (!set) return isSuspended(cluster, role) ? { phase: "Suspend" } : {}
  const scaling = set.spec.replicas !== cluster.spec[role].replicas || set.status?.replicas !== set.spec.replicas
  return {
    phase: scaling ? "Scale" : isRollingOut(observed) ? "Upgrade" : "Normal",
    image: set.spec.template.spec.containers[0]?.image,
    statefulSet: set.status ?? { replicas: 0 },
    volumes: volumesOf(cluster, role, observed),
  }
}

const membersOf = (cluster: TidbCluster, all: Readonly<Record<Role, Observed>>) => {
  const { namespace, uid } = cluster.metadata
  const hostOf = (role: Role, pod: Pod) => `${pod.metadata.name}.${nameOf(cluster, role)}-peer.${namespace}.svc`
  const scheme = cluster.spec.tlsCluster?.enabled ? "https" : "http"
  // A pod that never started has not joined PD.
  const joined = (role: Role) => all[role].pods.filter((pod) => pod.status?.phase === "Running")
  const pd = joined("pd").map((pod) => ({
    name: pod.metadata.name,
    id: idOf(uid, pod.metadata.name),
    clientURL: `${scheme}://${hostOf("pd", pod)}:2379`,
    health: isReady(pod),
  }))
  const stores = joined("tikv").map((pod) => ({
    id: idOf(uid, pod.metadata.name),
    podName: pod.metadata.name,
    ip: hostOf("tikv", pod),
    leaderCount: 0,
    state: isReady(pod) ? "Up" : "Down",
  }))
  const servers = all.tidb.pods.map((pod) => ({ name: pod.metadata.name, health: isReady(pod) }))
  const by = <A>(items: ReadonlyArray<A>, key: (item: A) => string) =>
    items.length > 0 ? Object.fromEntries(items.map((item) => [key(item), item])) : undefined
  const leader = pd.find(({ health }) => health)
  return {
    pd: { synced: leader !== undefined, leader, members: by(pd, ({ name }) => name) },
    tikv: { synced: leader !== undefined, stores: by(stores, ({ id }) => id) },
    tidb: { members: by(servers, ({ name }) => name) },
  }
}

const conditionOf = (cluster: TidbCluster, all: Readonly<Record<Role, Observed>>, now: string) => {
  const short = roles.find((role) => readyCount(all[role]) < cluster.spec[role].replicas)
  const shortage = short && { pd: "PDUnhealthy", tikv: "TiKVStoreNotUp", tidb: "TiDBUnhealthy" }[short]
  const reason = roles.some((role) => isRollingOut(all[role])) ? "StatefulSetNotUpToDate" : (shortage ?? "Ready")
  const status = reason === "Ready" ? "True" : "False"
  const [before] = remembered(cluster).conditions ?? []
  return {
    type: "Ready",
    status,
    reason,
    message: reason === "Ready" ? "TiDB cluster is fully up and running" : "TiDB cluster is not fully up and running",
    lastTransitionTime: before?.status === status ? before.lastTransitionTime : now,
    lastUpdateTime: before?.reason === reason ? before.lastUpdateTime : now,
  }
}

/** The whole status of a TidbCluster. */
export const statusOf = (
  cluster: TidbCluster,
  all: Readonly<Record<Role, Observed>>,
  { passwordInitialized, now }: { readonly passwordInitialized: boolean; readonly now: string },
): Json.JsonObject => {
  const members = membersOf(cluster, all)
  return {
    clusterID: idOf(cluster.metadata.uid),
    conditions: [conditionOf(cluster, all, now)],
    pd: { ...commonOf(cluster, "pd", all.pd), ...members.pd },
    tikv: { ...commonOf(cluster, "tikv", all.tikv), ...members.tikv },
    tidb: {
      ...commonOf(cluster, "tidb", all.tidb),
      ...members.tidb,
      passwordInitialized: passwordInitialized || undefined,
    },
  }
}
