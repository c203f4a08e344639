import { Json } from "@infra/core/kube"
import type { Infrastructure } from "../AwsConfig.js"
import type { ShootSpec } from "../Kinds.js"
import { type Problems, unless } from "./Problems.js"
import * as Versions from "./Versions.js"

interface Version {
  readonly spec: ShootSpec
  readonly infrastructure: Infrastructure
}

const immutable: Readonly<Record<string, (version: Version) => unknown>> = {
  region: ({ spec }) => spec.region,
  seedName: ({ spec }) => spec.seedName,
  schedulerName: ({ spec }) => spec.schedulerName,
  "dns.domain": ({ spec }) => spec.dns?.domain,
  "networking.type": ({ spec }) => spec.networking.type,
  "networking.pods": ({ spec }) => spec.networking.pods,
  "networking.services": ({ spec }) => spec.networking.services,
  "provider.type": ({ spec }) => spec.provider.type,
  "provider.infrastructureConfig.networks.vpc.id": ({ infrastructure }) => infrastructure.networks.vpc.id,
}

const appendOnly = (field: string, now: ReadonlyArray<unknown> = [], before: ReadonlyArray<unknown> = []) =>
  unless(Json.equals(now.slice(0, before.length), before), `spec.provider.${field}: may only be appended to`)

/** What an update changes that may not change. */
export const problems = (now: Version, old: Version): Problems => {
  const [to, from] = [now.spec.kubernetes.version, old.spec.kubernetes.version]
  return [
    ...Object.entries(immutable).flatMap(([field, of]) => unless(of(now) === of(old), `spec.${field}: is immutable`)),
    ...unless(Versions.compare(to, from) >= 0, `spec.kubernetes.version: may not go down from ${from}`),
    ...unless(Versions.minorOf(to) - Versions.minorOf(from) <= 1, "spec.kubernetes.version: may not skip a minor"),
    ...appendOnly(
      "infrastructureConfig.networks.zones",
      now.infrastructure.networks.zones,
      old.infrastructure.networks.zones,
    ),
    ...now.spec.provider.workers.flatMap(({ name, zones }) =>
      appendOnly(`workers[${name}].zones`, zones, old.spec.provider.workers.find((pool) => pool.name === name)?.zones),
    ),
  ]
}
