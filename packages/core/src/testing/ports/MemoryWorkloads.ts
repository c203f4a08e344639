import { Schema } from "effect"
import type { RawObject } from "../../kube/Api.js"
import { digest } from "../../kube/Json.js"
import { keyOf } from "../../kube/Meta.js"
import type { MemoryServer } from "../MemoryServer.js"
import { Claim, Service, StatefulSet, StorageClass, TidbCluster, Volume } from "./Builtins.js"
import * as MemoryBr from "./MemoryBr.js"
import * as MemoryCdc from "./MemoryCdc.js"
import { loadBalancerOf, volumeAgent } from "./MemoryCloud.js"
import * as MemoryDatabase from "./MemoryDatabase.js"
import * as MemoryLightning from "./MemoryLightning.js"
import { scaledIn } from "./MemoryMembers.js"
import * as MemoryOperator from "./MemoryOperator.js"
import type { MemoryResource } from "./MemoryResources.js"

// Stand-ins for what runs in a data plane: TiDB Operator, and the controllers of volumes and load balancers.

export interface Surroundings {
  readonly server: MemoryServer
  readonly cloud: Map<string, MemoryResource>
  readonly now: number
  /** How many machines each pool has. */
  readonly machines: Readonly<Record<string, number>>
  /** Who the volume driver is to the cloud. */
  readonly principal: string
  /** Reports something that the real thing would not have survived. */
  readonly hazard: (message: string) => void
  /** Asks for another pass in a while, for what waits on the cloud. */
  readonly retry: () => void
}

const { String: Text, Struct, optional } = Schema
const Texts = Schema.Record({ key: Text, value: Text })

const claimOf = Schema.decodeUnknownSync(
  Struct({ storageClassName: Text, resources: Struct({ requests: Struct({ storage: Text }) }) }),
)
const volumeOf = Schema.decodeUnknownSync(
  Struct({ persistentVolumeReclaimPolicy: Text, claimRef: Struct({ namespace: Text, name: Text, uid: Text }) }),
)
const setOf = Schema.decodeUnknownSync(
  Struct({ replicas: Schema.Number, template: Struct({ spec: Struct({ nodeSelector: optional(Texts) }) }) }),
)
const classOf = Schema.decodeUnknownSync(Struct({ parameters: optional(Texts) }))
const isLoadBalancer = Schema.is(Struct({ type: Schema.Literal("LoadBalancer") }))

const [provisionedBy, provisioner] = ["pv.kubernetes.io/provisioned-by", "stand-in"]

const provision = ({ server, cloud, principal }: Surroundings, { metadata, spec }: RawObject): void => {
  const { namespace, name, uid } = metadata
  const { storageClassName, resources } = claimOf(spec)
  const ref = { name: `pv-${digest([namespace, name]).slice(0, 8)}` }
  const volume = server.find(Volume, ref)
  if (volume && volumeOf(volume.spec).claimRef.uid !== uid) return
  if (!volume) {
    const storageClass = server.find(StorageClass, { name: storageClassName })
    const key = storageClass && classOf(storageClass).parameters?.key
    const isGranted = [...cloud.values()].some(
      ({ purpose, settings }) =>
        purpose === "key-grant" && [principal, volumeAgent].some((user) => settings === `${key} ${user}`),
    )
    if (!storageClass || (key && !isGranted)) return
    cloud.set(ref.name, { purpose: "volume", tag: undefined, configured: true, uses: key ? [key] : [] })
    const csi = { volumeHandle: ref.name }
    server.create(Volume, {
      metadata: { ...ref, annotations: { [provisionedBy]: provisioner } },
      spec: { csi, claimRef: { namespace, name, uid }, persistentVolumeReclaimPolicy: "Retain" },
    })
    server.patch(Volume, ref, { status: { phase: "Bound" } }, "status")
  }
  server.patch(Claim, metadata, { status: { capacity: resources.requests } }, "status")
  if (!metadata.annotations?.[scaledIn]) return
  server.patch(Volume, ref, { spec: { persistentVolumeReclaimPolicy: "Delete" } })
  server.delete(Claim, metadata)
}

const reclaim = ({ server, cloud }: Surroundings, { metadata, spec }: RawObject): void => {
  const { claimRef, persistentVolumeReclaimPolicy } = volumeOf(spec)
  if (server.find(Claim, claimRef)?.metadata.uid === claimRef.uid) return
  if (persistentVolumeReclaimPolicy !== "Delete" || metadata.annotations?.[provisionedBy] !== provisioner)
    return void server.patch(Volume, metadata, { status: { phase: "Released" } }, "status")
  cloud.delete(metadata.name)
  server.delete(Volume, metadata)
}

/** It looks at the cloud only when the Service's annotations have changed, and can't delete what is in use. */
const balance = ({ server, cloud, hazard, retry }: Surroundings, { metadata }: RawObject): void => {
  const id = loadBalancerOf(metadata)
  if (metadata.deletionTimestamp) {
    if ([...cloud.values()].some(({ uses }) => uses.includes(id))) return void retry()
    cloud.delete(id)
    return void server.patch(Service, metadata, { metadata: { finalizers: [] } })
  }
  if (metadata.name.startsWith("db-") && !MemoryDatabase.read(server, metadata.namespace ?? "").password)
    hazard(`${keyOf(metadata)} leads to a root without a password`)
  const synced = `testing.cloud.pingcap.com/synced-${digest(metadata.annotations ?? {}).slice(0, 8)}`
  if (metadata.finalizers?.includes(synced)) return
  cloud.set(id, {
    purpose: "load-balancer",
    tag: undefined,
    configured: true,
    uses: [],
    settings: metadata.annotations?.reach,
  })
  server.patch(Service, metadata, { metadata: { finalizers: [synced] } })
  server.patch(Service, metadata, { status: { loadBalancer: { ingress: [{ hostname: `${id}.invalid` }] } } }, "status")
}

const checkMachines = ({ server, machines, hazard }: Surroundings, { metadata, spec }: RawObject): void => {
  const { replicas, template } = setOf(spec)
  const [pool] = Object.values(template.spec.nodeSelector ?? {})
  if (!pool) return
  // The autoscaler would add a machine for a pod that replaces a failed one, which then needs time to leave.
  const { failedStore } = MemoryDatabase.read(server, metadata.namespace ?? "")
  const isFailingOver = failedStore !== undefined && metadata.name.endsWith("tikv")
  if (replicas - (isFailingOver ? 1 : 0) > (machines[pool] ?? 0))
    hazard(`${keyOf(metadata)} has more pods than machines`)
}

/** One pass of every stand-in. */
export const run = (around: Surroundings): void => {
  const { server, hazard } = around
  for (const cluster of server.list(TidbCluster)) MemoryOperator.run(server, cluster, hazard)
  MemoryBr.run(around)
  MemoryLightning.run(around)
  MemoryCdc.run(around)
  for (const set of server.list(StatefulSet)) if (set.metadata.labels) checkMachines(around, set)
  for (const claim of server.list(Claim)) if (claim.metadata.labels) provision(around, claim)
  for (const volume of server.list(Volume)) reclaim(around, volume)
  for (const service of server.list(Service))
    if (service.metadata.labels && isLoadBalancer(service.spec)) balance(around, service)
}

/** The classes that a new data plane has. Volumes of the last one can't grow. */
export const install = (server: MemoryServer): void => {
  for (const name of ["gp3", "io2", "pd-balanced", "pd-ssd", "standard", "fixed"]) {
    server.apply(StorageClass, { name }, { metadata: { name }, provisioner, allowVolumeExpansion: name !== "fixed" })
  }
}
