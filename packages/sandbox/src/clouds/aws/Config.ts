import type { StringMap } from "@infra/core/kube"
import { Either, Schema } from "effect"
import * as Networks from "../../gardener/admission/Networks.js"
import { type Denied, decode, isUnique, type Problems, unless } from "../../gardener/admission/Problems.js"
import { appendOnly } from "../../gardener/admission/Updates.js"
import type { ShootSpec } from "../../gardener/Kinds.js"
import * as Cidr from "../../system/Cidr.js"
import type { Extension } from "../Cloud.js"

export const apiVersion = "aws.provider.extensions.gardener.cloud/v1alpha1"

const Zone = Schema.Struct({
  name: Schema.String,
  workers: Schema.String,
  public: Schema.String,
  internal: Schema.String,
})
type Zone = typeof Zone.Type

/** An InfrastructureConfig in the one form that the stand-in builds: subnets of its own in a VPC that exists. */
const Infrastructure = Schema.Struct({
  networks: Schema.Struct({
    vpc: Schema.Struct({ id: Schema.String, cidr: Schema.optional(Schema.String) }),
    zones: Schema.NonEmptyArray(Zone),
  }),
})
export type Layout = (typeof Infrastructure.Type)["networks"]

const field = "spec.provider.infrastructureConfig"

export const layoutOf = ({ provider }: ShootSpec): Either.Either<Layout, Denied> =>
  Either.map(decode(Infrastructure, provider.infrastructureConfig, field), ({ networks }) => networks)

export const rangesOf = (zone: Zone): ReadonlyArray<string> => [zone.workers, zone.public, zone.internal]

export const secretProblems = (values: StringMap): Problems => [
  ...unless(/^[A-Z0-9]{20}$/.test(values.accessKeyID ?? ""), "accessKeyID: must be 20 capitals or digits"),
  ...unless(/^[A-Za-z0-9/+=]{40}$/.test(values.secretAccessKey ?? ""), "secretAccessKey: must be 40 base64 characters"),
  ...Object.keys(values).flatMap((key) =>
    unless(["accessKeyID", "secretAccessKey", "region"].includes(key), `${key}: is not a key of an AWS Secret`),
  ),
]

export const defaults: Extension["defaults"] = ({ provider }, isNew) => ({
  infrastructureConfig: isNew ? { enableMTUCustomizer: false } : {},
  controlPlaneConfig: {
    ...(provider.controlPlaneConfig ? {} : { apiVersion, kind: "ControlPlaneConfig" }),
    cloudControllerManager: { useCustomRouteController: true },
  },
})

const layoutProblems = (spec: ShootSpec, { vpc, zones }: Layout): Problems => {
  const names = zones.map(({ name }) => name)
  return [
    ...Networks.subnetProblems(`${field}.networks.zones`, zones.flatMap(rangesOf), spec),
    ...unless(/^vpc-[a-z0-9]+$/.test(vpc.id), `${field}.networks.vpc.id: is no VPC id`),
    ...unless(vpc.cidr === undefined, `${field}.networks.vpc: give id or cidr, not both`),
    ...unless(isUnique(names), `${field}.networks.zones: names must be unique`),
    ...zones.flatMap(({ name, workers }) =>
      unless(
        Cidr.covers(spec.networking.nodes, workers),
        `${field}.networks.zones[${name}].workers: lies outside nodes`,
      ),
    ),
    ...spec.provider.workers.flatMap((pool) =>
      (pool.zones ?? []).flatMap((zone) =>
        unless(names.includes(zone), `spec.provider.workers[${pool.name}].zones: ${zone} is not in networks.zones`),
      ),
    ),
  ]
}

export const problems: Extension["problems"] = (spec, old = spec) =>
  Either.map(Either.all([layoutOf(spec), layoutOf(old)]), ([now, before]) => [
    ...layoutProblems(spec, now),
    ...unless(now.vpc.id === before.vpc.id, `${field}.networks.vpc.id: is immutable`),
    ...appendOnly("infrastructureConfig.networks.zones", now.zones, before.zones),
  ])
