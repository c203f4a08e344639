/** The objects that the operator makes for each component. */

import { type ConfigMap, Json, Kind, type StringMap } from "@infra/core/kube"
import { Predicate, Record as Records } from "effect"
import type { Service, StatefulSet } from "../kubernetes/Workloads.js"
import { readinessAnnotation } from "../shoot/Kubelet.js"
import {
  type Component,
  disksOf,
  labelsOf,
  nameOf,
  pdPort,
  type Role,
  sqlPort,
  statusPort,
  TidbCluster,
} from "./TidbCluster.js"

/** The volume of a TiDB pod that holds the certificate for MySQL clients. */
export const serverTlsVolume = "tidb-server-tls"

/** The volume of a pod that holds its certificate for the other components. */
export const clusterTlsVolume = (role: Role): string => `${role}-tls`

/** On a StatefulSet: a digest of the pod template that it was last given. */
const templateAnnotation = "sandbox.infra/template"

const peerPorts = { pd: 2380, tiflash: 3930, tikv: 20160, tidb: statusPort }

/** The ports that real processes answer on. */
const servedPorts = { pd: `${pdPort}`, tiflash: undefined, tikv: undefined, tidb: `${sqlPort},${statusPort}` }

const metadataOf = (cluster: TidbCluster, role: Role, name = nameOf(cluster, role)) => ({
  name,
  namespace: cluster.metadata.namespace,
  labels: labelsOf(cluster, role),
  ownerReferences: [Kind.controllerReference(TidbCluster, cluster)],
})

const configFilesOf = ({ cluster: { spec }, role }: Component): StringMap | undefined => {
  if (role !== "tiflash")
    return Predicate.isString(spec[role].config) ? { "config-file": spec[role].config } : undefined
  const { config = "", proxy = "" } = spec.tiflash?.config ?? {}
  return Records.filter({ "config_templ.toml": config, "proxy_templ.toml": proxy }, Predicate.isString)
}

/** None without a config. Under `RollingUpdate` its name follows its content, and that is what restarts pods. */
export const configMapOf = (component: Component): Kind.DraftOf<typeof ConfigMap> | undefined => {
  const { cluster, role, spec } = component
  const data = configFilesOf(component)
  if (!data) return undefined
  const rolls = (spec.configUpdateStrategy ?? cluster.spec.configUpdateStrategy) === "RollingUpdate"
  const suffix = rolls ? `-${Json.digest(data).slice(0, 7)}` : ""
  return { metadata: metadataOf(cluster, role, nameOf(cluster, role) + suffix), data }
}

export const servicesOf = ({ cluster, role }: Component): ReadonlyArray<Kind.DraftOf<typeof Service>> => {
  const selector = labelsOf(cluster, role)
  const metadata = metadataOf(cluster, role)
  const peer = {
    metadata: metadataOf(cluster, role, `${metadata.name}-peer`),
    spec: { selector, clusterIP: "None", ports: [{ name: "peer", port: peerPorts[role] }] },
  }
  if (role === "pd") return [peer, { metadata, spec: { selector, ports: [{ name: "client", port: pdPort }] } }]
  if (role !== "tidb" || !cluster.spec.tidb.service) return [peer]
  const { type, port = sqlPort, exposeStatus = true, labels, annotations, ...rest } = cluster.spec.tidb.service
  const ports = [
    { name: "mysql-client", port, targetPort: sqlPort },
    ...(exposeStatus ? [{ name: "status", port: statusPort }] : []),
  ]
  const sql = { metadata: { ...metadata, annotations, labels: { ...labels, ...selector } } }
  return [peer, { ...sql, spec: { ...rest, type, selector, ports } }]
}

const volumesOf = (component: Component) => {
  const { cluster, role, spec } = component
  const name = nameOf(cluster, role)
  const configMap = configMapOf(component)?.metadata.name
  const servesTls = role === "tidb" && cluster.spec.tidb.tlsClient?.enabled
  return [
    configMap && { name: "config", configMap: { name: configMap } },
    cluster.spec.tlsCluster?.enabled && {
      name: clusterTlsVolume(role),
      secret: { secretName: `${name}-cluster-secret` },
    },
    servesTls && { name: serverTlsVolume, secret: { secretName: `${name}-server-secret` } },
    ...(spec.additionalVolumes ?? []),
  ].filter(Boolean)
}

export const imageOf = ({ cluster, spec }: Component): string =>
  `${spec.baseImage}:${spec.version ?? cluster.spec.version}`

const templateOf = (component: Component) => {
  const { cluster, role, spec: own } = component
  const { spec } = cluster
  const matchLabels = labelsOf(cluster, role)
  const container = {
    name: role,
    image: imageOf(component),
    volumeMounts: own.additionalVolumeMounts,
    env: [{ name: "TZ", value: spec.timezone }, ...(own.env ?? [])],
    resources: Records.map({ requests: own.requests, limits: own.limits }, (all = {}) =>
      Records.remove(all, "storage"),
    ),
  }
  return {
    metadata: {
      labels: { ...own.labels, ...matchLabels },
      annotations: { ...own.annotations, [readinessAnnotation]: servedPorts[role] },
    },
    spec: {
      containers: [container],
      volumes: volumesOf(component),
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

const claimsOf = (component: Component) =>
  disksOf(component).map(({ name, storageClassName, storage }) => ({
    metadata: { name },
    spec: { accessModes: ["ReadWriteOnce"], storageClassName, resources: { requests: { storage } } },
  }))

/** Whether a StatefulSet has the pod template that the spec now asks for. */
export const isUpToDate = (component: Component, set: StatefulSet): boolean =>
  set.metadata.annotations?.[templateAnnotation] === Json.digest(templateOf(component))

export const statefulSetOf = (
  component: Component,
  replicas: number,
  existing?: StatefulSet,
): Kind.DraftOf<typeof StatefulSet> => {
  const { cluster, role } = component
  const template = templateOf(component)
  return {
    metadata: { ...metadataOf(cluster, role), annotations: { [templateAnnotation]: Json.digest(template) } },
    spec: {
      replicas,
      serviceName: `${nameOf(cluster, role)}-peer`,
      podManagementPolicy: "Parallel",
      selector: { matchLabels: labelsOf(cluster, role) },
      template,
      // These can't change, so a larger disk is asked for on each claim instead.
      volumeClaimTemplates: existing ? existing.spec.volumeClaimTemplates : claimsOf(component),
    },
  }
}
