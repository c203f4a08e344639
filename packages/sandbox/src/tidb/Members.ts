/** The objects that the operator makes for each component. */

import { type ConfigMap, Json, Kind } from "@infra/core/kube"
import { Record as Records } from "effect"
import type { Service, StatefulSet } from "../kubernetes/Workloads.js"
import { readinessAnnotation } from "../shoot/Kubelet.js"
import { labelsOf, nameOf, type Role, sqlPort, TidbCluster } from "./TidbCluster.js"

/** The volume of a TiDB pod that holds the certificate for MySQL clients. */
export const serverTlsVolume = "tidb-server-tls"

const metadataOf = (cluster: TidbCluster, role: Role, name = nameOf(cluster, role)) => ({
  name,
  namespace: cluster.metadata.namespace,
  labels: labelsOf(cluster, role),
  ownerReferences: [Kind.controllerReference(TidbCluster, cluster)],
})

/** None without a config. Under `RollingUpdate` its name follows its content, and that is what restarts pods. */
export const configMapOf = (cluster: TidbCluster, role: Role): Kind.DraftOf<typeof ConfigMap> | undefined => {
  const { config, configUpdateStrategy = cluster.spec.configUpdateStrategy } = cluster.spec[role]
  if (typeof config !== "string") return undefined
  const suffix = configUpdateStrategy === "RollingUpdate" ? `-${Json.digest(config).slice(0, 7)}` : ""
  return { metadata: metadataOf(cluster, role, nameOf(cluster, role) + suffix), data: { "config-file": config } }
}

export const servicesOf = (cluster: TidbCluster, role: Role): ReadonlyArray<Kind.DraftOf<typeof Service>> => {
  const selector = labelsOf(cluster, role)
  const metadata = metadataOf(cluster, role)
  const peer = {
    metadata: metadataOf(cluster, role, `${metadata.name}-peer`),
    spec: {
      selector,
      clusterIP: "None",
      ports: [{ name: "peer", port: { pd: 2380, tikv: 20160, tidb: 10080 }[role] }],
    },
  }
  if (role === "pd") return [peer, { metadata, spec: { selector, ports: [{ name: "client", port: 2379 }] } }]
  if (role === "tikv" || !cluster.spec.tidb.service) return [peer]
  const { type, port = sqlPort, exposeStatus = true, labels, annotations, ...rest } = cluster.spec.tidb.service
  const ports = [
    { name: "mysql-client", port, targetPort: sqlPort },
    ...(exposeStatus ? [{ name: "status", port: 10080 }] : []),
  ]
  const sql = { metadata: { ...metadata, annotations, labels: { ...labels, ...selector } } }
  return [peer, { ...sql, spec: { ...rest, type, selector, ports } }]
}

const volumesOf = (cluster: TidbCluster, role: Role) => {
  const name = nameOf(cluster, role)
  const configMap = configMapOf(cluster, role)?.metadata.name
  const servesTls = role === "tidb" && cluster.spec.tidb.tlsClient?.enabled
  return [
    configMap && { name: "config", configMap: { name: configMap } },
    cluster.spec.tlsCluster?.enabled && { name: `${role}-tls`, secret: { secretName: `${name}-cluster-secret` } },
    servesTls && { name: serverTlsVolume, secret: { secretName: `${name}-server-secret` } },
  ].filter(Boolean)
}

const templateOf = (cluster: TidbCluster, role: Role) => {
  const { spec } = cluster
  const own = spec[role]
  const matchLabels = labelsOf(cluster, role)
  const container = {
    name: role,
    image: `${own.baseImage}:${own.version ?? spec.version}`,
    env: [{ name: "TZ", value: spec.timezone }, ...(own.env ?? [])],
    resources: Records.map({ requests: own.requests, limits: own.limits }, (all = {}) =>
      Records.remove(all, "storage"),
    ),
  }
  return {
    metadata: {
      labels: { ...own.labels, ...matchLabels },
      annotations: { ...own.annotations, ...(role === "tidb" ? { [readinessAnnotation]: String(sqlPort) } : {}) },
    },
    spec: {
      containers: [container],
      volumes: volumesOf(cluster, role),
      serviceAccountName: own.serviceAccount ?? spec.serviceAccount,
      nodeSelector: { ...spec.nodeSelector, ...own.nodeSelector },
      tolerations: own.tolerations ?? spec.tolerations,
      affinity: own.affinity ?? spec.affinity,
      topologySpreadConstraints: (own.topologySpreadConstraints ?? spec.topologySpreadConstraints)?.map(
        ({ topologyKey, maxSkew = 1 }) => ({
          topologyKey,
          maxSkew,
          whenUnsatisfiable: "DoNotSchedule",
          labelSelector: { matchLabels },
        }),
      ),
      // No kubelet is there to confirm that a pod has stopped.
      terminationGracePeriodSeconds: 0,
    },
  }
}

const claimsOf = (cluster: TidbCluster, role: Role) => {
  const { storageClassName, requests } = cluster.spec[role]
  const resources = { requests: { storage: String(requests?.storage) } }
  const spec = { accessModes: ["ReadWriteOnce"], storageClassName, resources }
  return role === "tidb" ? undefined : [{ metadata: { name: role }, spec }]
}

export const statefulSetOf = (
  cluster: TidbCluster,
  role: Role,
  replicas: number,
  existing: StatefulSet | undefined,
): Kind.DraftOf<typeof StatefulSet> => ({
  metadata: metadataOf(cluster, role),
  spec: {
    replicas,
    serviceName: `${nameOf(cluster, role)}-peer`,
    podManagementPolicy: "Parallel",
    selector: { matchLabels: labelsOf(cluster, role) },
    template: templateOf(cluster, role),
    // These can't change, so a larger disk is asked for on each claim instead.
    volumeClaimTemplates: existing ? existing.spec.volumeClaimTemplates : claimsOf(cluster, role),
  },
})
