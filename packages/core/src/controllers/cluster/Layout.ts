import type { Component } from "../../api/Cluster.js"
import type { DraftMeta, StringMap } from "../../kube/Meta.js"
import { labelsOf, nameFor, type Owner } from "../../ports/Owner.js"

// Where a Cluster's parts are in its data plane. Running databases depend on these names, so they never change.

/** The TidbCluster's name. Each Cluster has a namespace to itself, so one short name serves all. */
export const tidbName = "db"

export const sqlPort = 4000

export const secretNames = {
  /** The operator sets root's password from this one, once. */
  rootPassword: `${tidbName}-init`,
  authority: `${tidbName}-ca`,
  server: `${tidbName}-tidb-server-secret`,
} as const

export const privateServiceName = `${tidbName}-private`

export const namespaceOf = (owner: Owner): string => nameFor(owner, "tidb")

export const metadataOf = (owner: Owner, name: string): DraftMeta => ({
  name,
  namespace: namespaceOf(owner),
  labels: labelsOf(owner),
})

export const setNameOf = (component: Component): string => `${tidbName}-${component}`

export const podLabelsOf = (component: Component): StringMap => ({
  "app.kubernetes.io/name": "tidb-cluster",
  "app.kubernetes.io/managed-by": "tidb-operator",
  "app.kubernetes.io/instance": tidbName,
  "app.kubernetes.io/component": component,
})

/** The label and taint that tie a component's pods to its pool. */
export const poolKey = "cloud.pingcap.com/pool"

export const poolNameOf = (owner: Owner, component: Component): string => `${component}-${owner.id.slice(0, 7)}`
