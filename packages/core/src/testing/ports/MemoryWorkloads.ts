import { Schema } from "effect"
import type { RawObject } from "../../kube/Api.js"
import { Namespace, Secret } from "../../kube/Builtin.js"
import { digest } from "../../kube/Json.js"
import * as Kind from "../../kube/Kind.js"
import type { MemoryServer } from "../MemoryServer.js"

// Stand-ins for what runs in a data plane: TiDB Operator, and the controllers of volumes and load balancers.
// They share no schema with the Cluster controller, so that a mistake there is not repeated here.

const kindOf = (apiVersion: string, kind: string, options?: { scope?: "Cluster"; statusSubresource?: boolean }) =>
  Kind.make({ apiVersion, kind, schema: Kind.NoBody, ...options })

const TidbCluster = kindOf("pingcap.com/v1alpha1", "TidbCluster", { statusSubresource: false })
const StatefulSet = kindOf("apps/v1", "StatefulSet")
const Service = kindOf("v1", "Service")
const Claim = kindOf("v1", "PersistentVolumeClaim")
const Volume = kindOf("v1", "PersistentVolume", { scope: "Cluster" })

const Member = Schema.Struct({
  baseImage: Schema.String,
  replicas: Schema.Number,
  env: Schema.optional(Schema.Unknown),
  requests: Schema.Struct({ storage: Schema.optional(Schema.String) }),
})
const specOf = Schema.decodeUnknownSync(
  Schema.Struct({ version: Schema.String, pvReclaimPolicy: Schema.String, pd: Member, tikv: Member, tidb: Member }),
)
const volumeOf = Schema.decodeUnknownSync(
  Schema.Struct({
    persistentVolumeReclaimPolicy: Schema.String,
    claimRef: Schema.Struct({ namespace: Schema.String, name: Schema.String }),
  }),
)
const isLoadBalancer = Schema.is(Schema.Struct({ type: Schema.Literal("LoadBalancer") }))

const labels = { "app.kubernetes.io/managed-by": "tidb-operator" }

const runMember = (server: MemoryServer, cluster: RawObject, component: "pd" | "tikv" | "tidb") => {
  const { version, pvReclaimPolicy, [component]: member } = specOf(cluster.spec)
  const { namespace } = cluster.metadata
  const { replicas, requests, env } = member
  const image = `${member.baseImage}:${version}`
  const name = `${cluster.metadata.name}-${component}`
  const ownerReferences = [Kind.controllerReference(TidbCluster, cluster)]
  const spec = { replicas, template: { spec: { containers: [{ image, env }] } } }
  const { metadata } = server.apply(
    StatefulSet,
    { namespace, name },
    { metadata: { namespace, name, labels, ownerReferences }, spec },
  )
  const revision = digest(spec.template).slice(0, 8)
  const statefulSet = {
    replicas,
    readyReplicas: replicas,
    updatedReplicas: replicas,
    currentRevision: revision,
    updateRevision: revision,
  }
  server.patch(StatefulSet, metadata, { status: { ...statefulSet, observedGeneration: metadata.generation } }, "status")
  for (let i = 0; requests.storage && i < replicas; i++) {
    const claimRef = { namespace, name: `${component}-${name}-${i}` }
    const volume = { name: `pv-${digest(claimRef).slice(0, 8)}` }
    server.apply(Claim, claimRef, { metadata: { ...claimRef, labels } })
    server.patch(Claim, claimRef, { status: { capacity: { storage: requests.storage } } }, "status")
    server.apply(Volume, volume, {
      metadata: volume,
      spec: { claimRef, persistentVolumeReclaimPolicy: pvReclaimPolicy },
    })
  }
  return { phase: "Normal", synced: true, image, statefulSet }
}

const runOperator = (server: MemoryServer, cluster: RawObject): void => {
  const { namespace = "", name } = cluster.metadata
  if (server.find(Namespace, { name: namespace })?.metadata.deletionTimestamp) return
  const has = (suffix: string) => server.find(Secret, { namespace, name: `${name}-${suffix}` }) !== undefined
  const status = {
    pd: runMember(server, cluster, "pd"),
    tikv: runMember(server, cluster, "tikv"),
    tidb: has("tidb-server-secret")
      ? { ...runMember(server, cluster, "tidb"), passwordInitialized: has("init") || undefined }
      : undefined,
    conditions: [{ type: "Ready", status: has("tidb-server-secret") ? "True" : "False" }],
  }
  server.patch(TidbCluster, cluster.metadata, { status })
}

const runLoadBalancer = (server: MemoryServer, { metadata }: RawObject): void => {
  const finalizers = metadata.deletionTimestamp ? [] : ["service.kubernetes.io/load-balancer-cleanup"]
  server.patch(Service, metadata, { metadata: { finalizers } })
  if (metadata.deletionTimestamp) return
  const ingress = [{ hostname: `${metadata.name}.${metadata.namespace}.invalid` }]
  server.patch(Service, metadata, { status: { loadBalancer: { ingress } } }, "status")
}

/** One pass of every stand-in. */
export const run = (server: MemoryServer): void => {
  for (const cluster of server.list(TidbCluster)) runOperator(server, cluster)
  for (const service of server.list(Service)) if (isLoadBalancer(service.spec)) runLoadBalancer(server, service)
  for (const { metadata, spec } of server.list(Volume)) {
    const { claimRef, persistentVolumeReclaimPolicy } = volumeOf(spec)
    if (persistentVolumeReclaimPolicy === "Delete" && !server.find(Claim, claimRef)) server.delete(Volume, metadata)
  }
}
