import { type Component, components } from "../../api/Cluster.js"
import { digest } from "../../kube/Json.js"
import type { DraftMeta, StringMap } from "../../kube/Meta.js"
import { labelsOf, nameFor, type Owner } from "../../ports/Owner.js"
import { domainOf } from "../network/Site.js"

// Where a Cluster's parts are in its data plane. Running databases depend on these names, so they never change.

/** The TidbCluster's name. Each Cluster has a namespace to itself, so one short name serves all. */
export const tidbName = "db"

export const sqlPort = 4000

export const secretNames = {
  /** The operator sets root's password from this one, once. After that it is our record of the password. */
  rootPassword: `${tidbName}-init`,
  authority: `${tidbName}-ca`,
  server: `${tidbName}-tidb-server-secret`,
  client: `${tidbName}-cluster-client-secret`,
  storageKey: `${tidbName}-storage-key`,
} as const

/** The operator runs its backup Jobs under the second name, unless told another. */
export const serviceAccounts = { tikv: "tikv", jobs: "tidb-backup-manager" } as const

export type Reach = "private" | "public"

export const serviceNameOf = (reach: Reach): string => `${tidbName}-${reach}`

/** A run asks dozens of times, and each would be a digest. */
const namespaces = new WeakMap<Owner, string>()

export const namespaceOf = (owner: Owner): string => {
  const name = namespaces.get(owner) ?? nameFor(owner, "tidb")
  namespaces.set(owner, name)
  return name
}

export const metadataOf = (owner: Owner, name: string): DraftMeta => ({
  name,
  namespace: namespaceOf(owner),
  labels: labelsOf(owner),
})

export const setNameOf = (component: Component): string => `${tidbName}-${component}`

export const certificateNameOf = (component: Component): string => `${setNameOf(component)}-cluster-secret`

/** The certificates that the components serve with. */
export const mountedSecrets: ReadonlyArray<string> = [secretNames.server, ...components.map(certificateNameOf)]

export const podLabelsOf = (component: Component): StringMap => ({
  "app.kubernetes.io/name": "tidb-cluster",
  "app.kubernetes.io/managed-by": "tidb-operator",
  "app.kubernetes.io/instance": tidbName,
  "app.kubernetes.io/component": component,
})

/** The label and taint that tie a component's pods to its pool. */
export const poolKey = "cloud.pingcap.com/pool"

export const poolNameOf = (owner: Owner, component: Component, machineType: string): string =>
  `${component}-${digest([owner.id, machineType]).slice(0, 7)}`

/** Less its ordinal. */
export const claimPrefixOf = (component: Component): string =>
  `${component === "tiflash" ? "data0" : component}-${setNameOf(component)}-`

export const encryptedClassOf = (owner: Owner, storageClass: string): string => `${namespaceOf(owner)}-${storageClass}`

export const dnsNameOf = (owner: Owner, network: Owner): string => `${owner.name}.${domainOf(network)}`

/** The name of the private Service within its Kubernetes cluster. */
export const serviceHostOf = (owner: Owner): string => `${serviceNameOf("private")}.${namespaceOf(owner)}.svc`
