import { Json } from "@infra/core/kube"
import { Either, Option, Schema } from "effect"
import * as Cidr from "../system/Cidr.js"
import * as Config from "./Config.js"
import { type Role, roles, type Spec } from "./TidbCluster.js"

/** The configs that the operator could not decode. */
export const unreadable = (spec: Spec): ReadonlyArray<string> =>
  roles.flatMap((role) =>
    Option.toArray(Either.getLeft(Config.parse(spec[role].config))).map((why) => `spec.${role}.config: ${why}`),
  )

/** What the operator's own checks refuse, although the API server took it. */
export const problems = (spec: Spec): ReadonlyArray<string> => [
  ...(["pd", "tikv"] as const)
    .filter((role) => spec[role].requests?.storage === undefined)
    .map((role) => `spec.${role}.requests.storage: is required`),
  ...(spec.pd.replicas === 0 ? ["spec.pd.replicas: may not be 0 while there are other components"] : []),
  ...(spec.tidb.service?.loadBalancerSourceRanges ?? [])
    .filter((range) => !Cidr.isValid(range))
    .map((range) => `spec.tidb.service.loadBalancerSourceRanges: ${range} is no CIDR`),
]

const configOf = (spec: Spec, role: Role): Json.JsonObject =>
  Either.getOrElse(Config.parse(spec[role].config), () => ({}))

const componentDefaults = (spec: Spec, role: Role) => {
  const { baseImage = `pingcap/${role}`, maxFailoverCount = 3, config } = spec[role]
  const additions = role === "tidb" ? { log: { file: { "max-backups": 3 } } } : {}
  const settings = Json.merge(additions, configOf(spec, role)) as Json.JsonObject
  return { baseImage, maxFailoverCount, config: config === undefined ? undefined : Config.render(settings) }
}

/** The fields that the operator writes back: its defaults, and each config as it would spell it. */
export const writtenBack = (spec: Spec): Json.MergePatch<Spec> => ({
  timezone: spec.timezone ?? "UTC",
  imagePullPolicy: spec.imagePullPolicy ?? "IfNotPresent",
  pvReclaimPolicy: spec.pvReclaimPolicy ?? "Retain",
  pd: componentDefaults(spec, "pd"),
  tikv: componentDefaults(spec, "tikv"),
  tidb: componentDefaults(spec, "tidb"),
})

const decodeReplication = Schema.decodeUnknownOption(
  Schema.Struct({ replication: Schema.Struct({ "max-replicas": Schema.Number }) }),
)

/** How many copies PD keeps of each region, which is the fewest stores that it will go down to. */
export const copiesOf = (spec: Spec): number =>
  Option.getOrUndefined(decodeReplication(configOf(spec, "pd")))?.replication["max-replicas"] ?? 3
