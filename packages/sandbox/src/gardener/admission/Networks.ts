import * as Cidr from "../../system/Cidr.js"
import { type Infrastructure, rangesOf } from "../AwsConfig.js"
import type { ShootSpec } from "../Kinds.js"
import { isUnique, type Problems, unless } from "./Problems.js"

const config = "spec.provider.infrastructureConfig.networks"
const reserved = [240, 241, 242, 243, 244].map((first) => `${first}.0.0.0/8`)

const clusterRanges = ({ networking: { nodes, pods = "", services = "" } }: ShootSpec) => [nodes, pods, services]

const overlaps = (field: string, ranges: ReadonlyArray<string>, others: ReadonlyArray<string>): Problems =>
  ranges.flatMap((range, i) =>
    [...ranges.slice(i + 1), ...others].flatMap((other) =>
      unless(!Cidr.overlap(range, other), `${field}: ${range} overlaps ${other}`),
    ),
  )

/** Overlaps among nodes, pods, services and the ranges that Gardener keeps for itself. */
export const conflicts = (spec: ShootSpec): Problems => overlaps("spec.networking", clusterRanges(spec), reserved)

/** What is wrong with the ranges and zones in themselves. */
export const problems = (spec: ShootSpec, { networks: { vpc, zones } }: Infrastructure): Problems => {
  const canonical = (field: string) => (range: string) =>
    unless(Cidr.isCanonical(range), `${field}: "${range}" must be a CIDR with no host bits`)
  const names = zones.map(({ name }) => name)
  return [
    ...clusterRanges(spec).flatMap(canonical("spec.networking")),
    ...zones.flatMap(rangesOf).flatMap(canonical(`${config}.zones`)),
    ...unless(/^vpc-[a-z0-9]+$/.test(vpc.id), `${config}.vpc.id: is no VPC id`),
    ...unless(vpc.cidr === undefined, `${config}.vpc: give id or cidr, not both`),
    ...unless(isUnique(names), `${config}.zones: names must be unique`),
    ...overlaps(`${config}.zones`, zones.flatMap(rangesOf), clusterRanges(spec).slice(1)),
    ...zones.flatMap(({ name, workers }) =>
      unless(Cidr.covers(spec.networking.nodes, workers), `${config}.zones[${name}].workers: lies outside nodes`),
    ),
    ...spec.provider.workers.flatMap((pool) =>
      (pool.zones ?? []).flatMap((zone) =>
        unless(names.includes(zone), `spec.provider.workers[${pool.name}].zones: ${zone} is not in ${config}.zones`),
      ),
    ),
  ]
}
