import { Account, Cluster, type Json, type Kind, Network, type Ref, Secret } from "@infra/core"
import { Predicate } from "effect"
import { type Path, recordOf } from "./Issue.js"

export interface Reference {
  readonly path: Path
  readonly resource: Kind.Resource
  readonly ref: Ref
}

/** Fields under `spec`, in which `*` is every item of a list. */
const awaited: Readonly<Record<string, Readonly<Record<string, Kind.Resource>>>> = {
  Account: { secretRef: Secret },
  Provider: { account: Account, "gardener.secretRef": Secret },
  Network: { "existing.kubeconfigSecretRef": Secret, "existing.backupStore.credentialsSecretRef": Secret },
  Restore: { credentialsSecretRef: Secret },
  Import: { "source.credentialsSecretRef": Secret },
  ChaosExperiment: { clusterName: Cluster },
  TiCDC: {
    network: Network,
    clusterName: Cluster,
    "changefeeds.*.sink.clusterName": Cluster,
    "changefeeds.*.sink.credentialsSecretRef": Secret,
  },
}

const find = (value: unknown, [key, ...rest]: ReadonlyArray<string>, path: Path): ReadonlyArray<[Path, unknown]> => {
  if (key === undefined) return [[path, value]]
  if (key !== "*") return find(recordOf(value)[key], rest, [...path, key])
  return Array.isArray(value) ? value.flatMap((item, i) => find(item, rest, [...path, i])) : []
}

/** The references that admission does not follow, since a controller waits for what they name. */
export const referencesOf = ({ kind }: Kind.Resource, object: Json.JsonObject): ReadonlyArray<Reference> =>
  Object.entries(awaited[kind] ?? {}).flatMap(([field, resource]) =>
    find(object.spec, field.split("."), ["spec"]).flatMap(([path, value]) => {
      const { name = value, namespace = recordOf(object.metadata).namespace } = recordOf(value)
      if (!Predicate.isString(name)) return []
      const ref = resource.scope === "Namespaced" && Predicate.isString(namespace) ? { namespace, name } : { name }
      return [{ path, resource, ref }]
    }),
  )
