import { type Cluster, type Component, components } from "../../api/Cluster.js"
import { amount } from "../../api/Quantity.js"
import type { SetStatus, StatefulSet, TidbCluster, VolumeClaim } from "./Kinds.js"
import { setNameOf } from "./Layout.js"
import { type Design, imageOf, revisionOf, revisionVariable } from "./Render.js"

export interface Observed extends Design {
  readonly tidb: TidbCluster
  readonly sets: ReadonlyArray<StatefulSet>
  readonly claims: ReadonlyArray<VolumeClaim>
}

const titles: Record<Component, string> = { pd: "PD", tikv: "TiKV", tidb: "TiDB" }

const readinessOf = ({ cluster, tidb }: Observed, component: Component) => {
  const status = tidb.status?.[component]
  const replacements = Object.keys(status?.failureMembers ?? status?.failureStores ?? {}).length
  return { ready: status?.statefulSet?.readyReplicas ?? 0, wanted: cluster.spec[component].replicas + replacements }
}

export const nodesOf = (observed: Observed): NonNullable<Cluster["status"]["components"]> => ({
  pd: readinessOf(observed, "pd"),
  tikv: readinessOf(observed, "tikv"),
  tidb: readinessOf(observed, "tidb"),
})

const isRolledOut = (set: SetStatus | null | undefined, wanted: number): boolean =>
  [set?.replicas, set?.readyReplicas, set?.updatedReplicas].every((count) => count === wanted) &&
  set?.currentRevision === set?.updateRevision

const runsWantedPods = (observed: Observed, component: Component, wanted: number): boolean => {
  const set = observed.sets.find(({ metadata }) => metadata.name === setNameOf(component))
  if (!set || set.status?.observedGeneration !== set.metadata.generation) return false
  const variables = set.spec.template.spec.containers.flatMap(({ env }) => env ?? [])
  const revision = revisionOf(observed, component)
  return isRolledOut(set.status, wanted) && variables.some((v) => v.name === revisionVariable && v.value === revision)
}

/** Claims beyond the wanted count are leftovers of a scale-in, and do not grow. */
const hasWantedVolumes = ({ cluster, claims }: Observed, component: Component): boolean => {
  if (component === "tidb") return true
  const { replicas, storage } = cluster.spec[component]
  const capacities = new Map(claims.map(({ metadata, status }) => [metadata.name, status?.capacity?.storage ?? 0]))
  const names = Array.from({ length: replicas }, (_, i) => `${component}-${setNameOf(component)}-${i}`)
  return names.every((name) => amount(capacities.get(name) ?? 0) >= amount(storage))
}

const pendingOf = (observed: Observed, component: Component): string | undefined => {
  const status = observed.tidb.status?.[component]
  const { ready, wanted } = readinessOf(observed, component)
  if (!status || ready !== wanted) return `${ready} of ${wanted} nodes are ready`
  const current = status.image === imageOf(observed, component) && isRolledOut(status.statefulSet, wanted)
  if (status.phase !== "Normal" || !current || !runsWantedPods(observed, component, wanted)) {
    return "its nodes are being brought up to date"
  }
  // When PD can't be reached, the operator keeps its old list of healthy members. Only this shows it.
  if (component !== "tidb" && !status.synced) return "the operator cannot reach PD"
  const store = Object.entries(status.stores ?? {}).find(([, { state }]) => state !== "Up")
  if (store) return `store ${store[0]} is ${store[1].state}`
  return hasWantedVolumes(observed, component) ? undefined : "its volumes are growing"
}

/**
 * What still keeps the cluster from matching its spec, or undefined when nothing does.
 * The operator's own Ready is not enough: it survives a change of spec, and even an outage of PD.
 */
export const pending = (observed: Observed): string | undefined => {
  for (const component of components) {
    const reason = pendingOf(observed, component)
    if (reason) return `Waiting for ${titles[component]}: ${reason}`
  }
  const ready = observed.tidb.status?.conditions?.find(({ type }) => type === "Ready")
  if (ready?.status !== "True") return `Waiting for TiDB Operator: ${ready?.message ?? "it has not reported yet"}`
  return observed.tidb.status?.tidb?.passwordInitialized ? undefined : "Waiting for root's password to be set"
}
