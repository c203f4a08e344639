import { labels as core, Owner } from "@infra/core"
import { NetworkPolicy, Service } from "@infra/core/internal"
import { Effect } from "effect"
import { sqlPorts, subdomain } from "./Blueprint.js"
import { type Home, metadataOf, type Task } from "./Home.js"

const componentOf = (name: string) => ({ "app.kubernetes.io/component": name })

/** The labels by which the policies know the pods in a pool's namespace. */
export const components = {
  tidb: componentOf("tenant-tidb"),
  gateway: componentOf("gateway"),
  job: componentOf("tenant-job"),
} as const

const podsOf = (component: keyof typeof components) => ({ podSelector: { matchLabels: components[component] } })

/** The policy that lets the pool's TiDB pods into the Cluster's namespace. */
export const admissionOf = ({ owner, namespace, target }: Home): ReturnType<typeof metadataOf> => ({
  namespace: target.namespace,
  name: namespace,
  labels: Owner.labelsOf(owner),
})

/** A keyspace's own root has no password at first, so this must be in force before the first pod. */
export const isolate = (home: Home): Task => {
  const { plane } = home.target
  const policy = (metadata: ReturnType<typeof metadataOf>, podSelector: object, ingress: ReadonlyArray<object>) =>
    plane.apply(NetworkPolicy, { metadata, spec: { podSelector, policyTypes: ["Ingress"], ingress } })
  const sql = { protocol: "TCP", port: sqlPorts.first, endPort: sqlPorts.first + sqlPorts.count - 1 }
  const poolPods = {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": home.namespace } },
    ...podsOf("tidb"),
  }
  const storage = {
    matchExpressions: [{ key: "app.kubernetes.io/component", operator: "In", values: ["pd", "tikv", "tiflash"] }],
  }
  return Effect.all(
    [
      policy(metadataOf(home, "isolation"), {}, [
        { from: [{ namespaceSelector: { matchLabels: { [core.monitoring]: "true" } } }] },
      ]),
      policy(metadataOf(home, "tidb"), podsOf("tidb").podSelector, [
        { from: [podsOf("gateway")], ports: [sql] },
        // One tenant's pods ask each other for ids and statistics.
        { from: [podsOf("tidb")], ports: [{ protocol: "TCP", port: "status" }] },
      ]),
      policy(admissionOf(home), storage, [{ from: [poolPods] }]),
    ],
    { discard: true },
  )
}

/** Gives each TiDB pod a name, and gives the pattern of those. */
export const namePods = (home: Home): Task<string> =>
  Effect.as(
    home.target.plane.apply(Service, {
      metadata: metadataOf(home, subdomain),
      spec: { clusterIP: "None", selector: components.tidb, publishNotReadyAddresses: true },
    }),
    `*.${subdomain}.${home.namespace}.svc`,
  )
