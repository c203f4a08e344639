import { Kube, type KubeError } from "@infra/core/kube"
import { Effect } from "effect"
import { Claim, Pod, StatefulSet } from "../kubernetes/Workloads.js"
import { labelsOf, nameOf, type Role, type TidbCluster } from "./TidbCluster.js"

/** What there is of one component. */
export interface Observed {
  readonly set: StatefulSet | undefined
  readonly pods: ReadonlyArray<Pod>
  readonly claims: ReadonlyArray<Claim>
}

/** The same for every component, whether or not the spec still has it. */
export type Observations = Readonly<Record<Role, Observed>>

/** On the claims of a pod that was scaled in. */
export const deferAnnotation = "tidb.pingcap.com/pvc-defer-deleting"

const observeOne = Effect.fnUntraced(function* (cluster: TidbCluster, role: Role) {
  const kube = yield* Kube
  const { namespace } = cluster.metadata
  const set = yield* kube.get(StatefulSet, { namespace, name: nameOf(cluster, role) })
  const query = { namespace, labels: labelsOf(cluster, role) }
  return { set, pods: yield* kube.list(Pod, query), claims: yield* kube.list(Claim, query) }
})

export const observe = (cluster: TidbCluster): Effect.Effect<Observations, KubeError, Kube> =>
  Effect.all({
    pd: observeOne(cluster, "pd"),
    tiflash: observeOne(cluster, "tiflash"),
    tikv: observeOne(cluster, "tikv"),
    tidb: observeOne(cluster, "tidb"),
  })

export const podOf = ({ pods }: Observed, name: string): Pod | undefined =>
  pods.find(({ metadata }) => metadata.name === name)

/** The name of the pod that a claim was made for. */
export const userOf = ({ metadata }: Claim): string => metadata.name.replace(/^[^-]+-/, "")

export const claimsOf = ({ claims }: Observed, podName: string): ReadonlyArray<Claim> =>
  claims.filter((claim) => userOf(claim) === podName)

export const isLeftover = ({ metadata }: Claim): boolean => metadata.annotations?.[deferAnnotation] !== undefined

/** The claims that are in use for one of a component's disks. */
export const claimsFor = ({ claims }: Observed, disk: string): ReadonlyArray<Claim> =>
  claims.filter((claim) => claim.metadata.name.startsWith(`${disk}-`) && !isLeftover(claim))

/** A generation that has not been seen counts too, unless it is one that changes the number of pods. */
export const isRollingOut = ({ metadata, spec, status }: StatefulSet): boolean =>
  status?.currentRevision !== status?.updateRevision ||
  (status?.observedGeneration !== metadata.generation && status?.replicas === spec.replicas)
