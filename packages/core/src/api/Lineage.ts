import { Predicate } from "effect"
import type { RawObject } from "../kube/Api.js"
import type { Resource } from "../kube/Kind.js"
import type { Ref } from "../kube/Meta.js"
import { Account } from "./Account.js"
import { Cluster } from "./Cluster.js"
import { Network } from "./Network.js"
import { Provider } from "./Provider.js"
import { ProviderType } from "./ProviderType.js"

export interface Link extends Ref {
  readonly kind: string
}

export interface Lineage {
  /** What it is part of. Providers, and what they are made from, have none. */
  readonly parent: Link | undefined
  /** What else it stands on. */
  readonly uses: ReadonlyArray<Link>
}

/** By the fields of the spec that name them. */
type Relatives = Readonly<Record<string, Pick<Resource, "kind" | "scope">>>

const ofCluster = { parent: { clusterName: Cluster } }

const ofPool = { parent: { pool: { kind: "TiDBPool", scope: "Cluster" } } } as const
const ofTenant = { parent: { clusterName: { kind: "ServerlessCluster", scope: "Namespaced" } } } as const

const relatives: Readonly<Record<string, { readonly parent?: Relatives; readonly uses?: Relatives }>> = {
  Provider: { uses: { account: Account, type: ProviderType } },
  Network: { parent: { provider: Provider } },
  NetworkPeer: { parent: { source: Network }, uses: { target: Network } },
  Cluster: { parent: { network: Network } },
  Backup: ofCluster,
  Restore: ofCluster,
  Import: ofCluster,
  TiCDC: ofCluster,
  ChaosExperiment: ofCluster,
  TiDBPool: { uses: { template: { kind: "TiDBServerTemplate", scope: "Cluster" } } },
  ...Object.fromEntries(
    ["Gateway", "NodeScore", "KeyspacePoolConfig", "Keyspace", "ServerlessCluster"].map((kind) => [kind, ofPool]),
  ),
  ...Object.fromEntries(["Branch", "TiDBAutoscaling", "Export", "ServerlessImport"].map((kind) => [kind, ofTenant])),
}

/** It reads the object as it is stored, so that a malformed one has its place too. */
export const lineageOf = ({ kind }: Resource, { metadata, spec }: RawObject): Lineage => {
  const linksOf = (fields: Relatives = {}): ReadonlyArray<Link> =>
    Object.entries(fields).flatMap(([field, { kind, scope }]) => {
      const name = Predicate.isRecord(spec) ? spec[field] : undefined
      const namespace = scope === "Namespaced" ? metadata.namespace : undefined
      return Predicate.isString(name) ? [{ kind, namespace, name }] : []
    })
  return { parent: linksOf(relatives[kind]?.parent)[0], uses: linksOf(relatives[kind]?.uses) }
}
