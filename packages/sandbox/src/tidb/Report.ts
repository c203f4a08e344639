/** What the operator reads off a component's StatefulSet, pods and claims, and off PD. */

import { Record as Records } from "effect"
import * as Quantity from "../kubernetes/Quantity.js"
import type { StatefulSet } from "../kubernetes/Workloads.js"
import { claimsFor, isRollingOut, type Observed } from "./Observed.js"
import type { Pass } from "./Pass.js"
import * as Pd from "./Pd.js"
import { type ComponentStatus, desiredOf } from "./Status.js"
import { type Component, type Disk, disksOf, nameOf, pdPort, podNamesOf } from "./TidbCluster.js"

const by = <A>(items: ReadonlyArray<A>, key: (item: A) => string) =>
  items.length > 0 ? Records.fromIterableBy(items, key) : undefined

const hostOf = ({ cluster, role }: Component, podName: string) =>
  `${podName}.${nameOf(cluster, role)}-peer.${cluster.metadata.namespace}.svc`

const volumeOf = ({ name, storage }: Disk, observed: Observed) => {
  const sizes = claimsFor(observed, name).flatMap(({ status }) => status?.capacity?.storage ?? [])
  const behind = sizes.filter((size) => Quantity.parse(size) < Quantity.parse(storage))
  return {
    name,
    boundCount: sizes.length,
    currentCount: behind.length || sizes.length,
    currentCapacity: behind[0] ?? storage,
    modifiedCount: sizes.length - behind.length,
    modifiedCapacity: storage,
  }
}

const ofPd = (component: Component, { pods }: Observed, pd: Pd.State, now: number): ComponentStatus => {
  const scheme = component.cluster.spec.tlsCluster?.enabled ? "https" : "http"
  const members = pd.members.map((name) => ({
    name,
    id: Pd.idOf(pd.clusterId, name),
    clientURL: `${scheme}://${hostOf(component, name)}:${pdPort}`,
    health: Pd.isHealthy(pods, name) || Pd.hasJustFailed(pd, name, now),
  }))
  return { synced: true, leader: members.find(({ health }) => health), members: by(members, ({ name }) => name) }
}

const ofStores = (component: Component, observed: Observed, pd: Pd.State): ComponentStatus => {
  const stores = pd.stores
    .filter(({ role }) => role === component.role)
    .map((store) => ({
      id: store.id,
      podName: store.podName,
      ip: hostOf(component, store.podName),
      leaderCount: 0,
      state: Pd.stateOf(pd, store, observed),
    }))
  const those = (gone: boolean) =>
    by(
      stores.filter(({ state }) => (state === "Tombstone") === gone),
      ({ id }) => id,
    )
  return { synced: true, stores: those(false), tombstoneStores: those(true) }
}

const ofTidb = (component: Component, { set, pods }: Observed): ComponentStatus => {
  const names = podNamesOf(component, set?.status?.replicas ?? 0)
  return {
    members: by(
      names.map((name) => ({ name, health: Pd.isHealthy(pods, name) })),
      ({ name }) => name,
    ),
  }
}

const reporters = { pd: ofPd, tiflash: ofStores, tikv: ofStores, tidb: ofTidb }

/** The fields of a component's status that are refreshed. Without PD, members and stores stay as they were. */
export const of = (
  component: Component,
  before: ComponentStatus | undefined,
  observed: Observed & { readonly set: StatefulSet },
  { pd, now }: Pick<Pass, "pd" | "now">,
): ComponentStatus => {
  const { set } = observed
  const isScaling = set.spec.replicas !== desiredOf(component, before)
  const phase = isScaling ? "Scale" : isRollingOut(set) ? "Upgrade" : "Normal"
  const statefulSet = set.status ?? { replicas: 0 }
  if (!pd) return { phase, statefulSet, synced: false }
  const volumes = disksOf(component).map((disk) => volumeOf(disk, observed))
  return {
    phase,
    statefulSet,
    image: set.spec.template.spec.containers[0]?.image,
    volumes: by(
      volumes.filter(({ boundCount }) => boundCount > 0),
      ({ name }) => name,
    ),
    ...reporters[component.role](component, observed, pd, now),
  }
}
