import { Json } from "@infra/core/kube"
import { Either, Option, Schema } from "effect"
import * as Cidr from "../system/Cidr.js"
import * as Config from "./Config.js"
import type { ComponentSpec, Role, Spec } from "./TidbCluster.js"

/** The configs that the operator could not decode. */
export const unreadable = (spec: Spec): ReadonlyArray<string> =>
  Object.entries({
    "pd.config": spec.pd.config,
    "tiflash.config.config": spec.tiflash?.config?.config,
    "tiflash.config.proxy": spec.tiflash?.config?.proxy,
    "tikv.config": spec.tikv.config,
    "tidb.config": spec.tidb.config,
  }).flatMap(([field, config]) =>
    Option.toArray(Either.getLeft(Config.parse(config))).map((why) => `spec.${field}: ${why}`),
  )

/** What the operator's own checks refuse, although the API server took it. */
export const problems = (spec: Spec): ReadonlyArray<string> => [
  ...(["pd", "tikv"] as const)
    .filter((role) => spec[role].requests?.storage === undefined)
    .map((role) => `spec.${role}.requests.storage: is required`),
  ...(spec.tiflash && !spec.tiflash.storageClaims?.length ? ["spec.tiflash.storageClaims: needs an entry"] : []),
  ...(spec.pd.replicas === 0 ? ["spec.pd.replicas: may not be 0 while there are other components"] : []),
  ...(spec.tidb.service?.loadBalancerSourceRanges ?? [])
    .filter((range) => !Cidr.isValid(range))
    .map((range) => `spec.tidb.service.loadBalancerSourceRanges: ${range} is no CIDR`),
]

const settingsOf = (config: Config.Config | undefined): Json.JsonObject =>
  Either.getOrElse(Config.parse(config), () => ({}))

const respelt = (config: Config.Config | undefined, additions: Json.JsonObject = {}) =>
  config === undefined ? undefined : Config.render(Json.merge(additions, settingsOf(config)) as Json.JsonObject)

const defaultsOf = (role: Role, { baseImage = `pingcap/${role}`, maxFailoverCount = 3 }: ComponentSpec) => ({
  baseImage,
  maxFailoverCount,
})

const tiflashOf = ({ tiflash }: Spec) =>
  tiflash && {
    ...defaultsOf("tiflash", tiflash),
    config: tiflash.config && { config: respelt(tiflash.config.config), proxy: respelt(tiflash.config.proxy) },
  }

/** The fields that the operator writes back: its defaults, and each config as it would spell it. */
export const writtenBack = (spec: Spec): Json.MergePatch<Spec> => ({
  timezone: spec.timezone ?? "UTC",
  imagePullPolicy: spec.imagePullPolicy ?? "IfNotPresent",
  pvReclaimPolicy: spec.pvReclaimPolicy ?? "Retain",
  pd: { ...defaultsOf("pd", spec.pd), config: respelt(spec.pd.config) },
  tiflash: tiflashOf(spec),
  tikv: { ...defaultsOf("tikv", spec.tikv), config: respelt(spec.tikv.config) },
  tidb: {
    ...defaultsOf("tidb", spec.tidb),
    config: respelt(spec.tidb.config, { log: { file: { "max-backups": 3 } } }),
  },
})

const decodeReplication = Schema.decodeUnknownOption(
  Schema.Struct({ replication: Schema.Struct({ "max-replicas": Schema.Number }) }),
)

/** How many copies PD keeps of each region, which is the fewest stores that it will go down to. */
export const copiesOf = (spec: Spec): number =>
  Option.getOrUndefined(decodeReplication(settingsOf(spec.pd.config)))?.replication["max-replicas"] ?? 3
