import { randomUUID } from "node:crypto"
import { Schema } from "effect"
import type { RawObject } from "../../../packages/core/src/kube/Api.js"
import type { MemoryServer, Revision } from "../../../packages/core/src/testing/MemoryServer.js"
import { Claim, Service, TidbCluster, Volume } from "../../../packages/core/src/testing/ports/Builtins.js"
import * as MemoryOperator from "../../../packages/core/src/testing/ports/MemoryOperator.js"
import * as MemoryWorkloads from "../../../packages/core/src/testing/ports/MemoryWorkloads.js"
import { latency, loadBalancerOf, Plane, Pool, Thing } from "../Kinds.js"

// The tests' stand-ins pass over a whole data plane at each change. These attend only to what changed.

const isNewSpec = ({ before, after }: Revision): boolean => before?.metadata.generation !== after?.metadata.generation

const later = (act: () => void): void => void setTimeout(act, latency.operator)

const claimOf = Schema.decodeUnknownSync(
  Schema.Struct({ resources: Schema.Struct({ requests: Schema.Struct({ storage: Schema.String }) }) }),
)

const bind = (server: MemoryServer, cloud: MemoryServer, { metadata, spec }: RawObject): void => {
  const { namespace, name, uid } = metadata
  const [ref, volumeHandle] = [{ name: `pvc-${uid}` }, `vol-${randomUUID().slice(-12)}`]
  cloud.create(Thing, { metadata: { name: volumeHandle }, tag: "", settings: "" })
  server.create(Volume, {
    metadata: { ...ref, annotations: { "pv.kubernetes.io/provisioned-by": "stand-in" } },
    spec: { csi: { volumeHandle }, claimRef: { namespace, name, uid }, persistentVolumeReclaimPolicy: "Retain" },
  })
  server.patch(Volume, ref, { status: { phase: "Bound" } }, "status")
  server.patch(Claim, metadata, { status: { capacity: claimOf(spec).resources.requests } }, "status")
}

const balance = (server: MemoryServer, cloud: MemoryServer, { metadata }: RawObject): void => {
  const name = loadBalancerOf(metadata)
  cloud.create(Thing, { metadata: { name }, tag: "", settings: metadata.annotations?.reach })
  server.patch(
    Service,
    metadata,
    { status: { loadBalancer: { ingress: [{ hostname: `${name}.invalid` }] } } },
    "status",
  )
}

const fail = (message: string): never => {
  throw new Error(`The controllers did harm: ${message}`)
}

/** TiDB Operator, and the controllers of volumes and load balancers. */
export const inhabit = (server: MemoryServer, cloud: MemoryServer): void => {
  MemoryWorkloads.install(server)
  const due = new Set<string>()
  server.listen(({ resource: { plural }, before, after }) => {
    if (!after) return
    const { metadata } = after
    if (plural === Claim.plural && !before) queueMicrotask(() => bind(server, cloud, after))
    if (plural === Service.plural && !before) later(() => balance(server, cloud, after))
    if (plural !== TidbCluster.plural || due.has(metadata.uid)) return
    due.add(metadata.uid)
    later(() => {
      due.delete(metadata.uid)
      MemoryOperator.run(server, server.get(TidbCluster, metadata), fail)
    })
  })
}

/** Brings up each plane, and each pool's machines. */
export const build = (planes: MemoryServer): void =>
  void planes.listen((revision) => {
    const { resource, after } = revision
    if (!after || !isNewSpec(revision)) return
    const status = { observedGeneration: after.metadata.generation }
    later(() => planes.patch(resource.plural === Plane.plural ? Plane : Pool, after.metadata, { status }, "status"))
  })
