import type { CloudQuota } from "@infra/core"
import { Effect, Schema } from "effect"
import { peeringCounts } from "./inventory/Networking.js"
import { decoded } from "./Service.js"
import type { Session } from "./Session.js"

/** A project has some of these, and each region the others. Cloud NAT has no quota but that of its routers. */
const metrics: Readonly<Record<"global" | "regional", Readonly<Record<string, CloudQuota["resource"]>>>> = {
  global: { NETWORKS: "vpcs", ROUTERS: "nat_gateways", FORWARDING_RULES: "load_balancers", CPUS_ALL_REGIONS: "vcpus" },
  regional: {
    IN_USE_ADDRESSES: "addresses",
    STATIC_ADDRESSES: "addresses",
    INTERNAL_ADDRESSES: "addresses",
    REGIONAL_INTERNAL_LB_BACKEND_SERVICES: "load_balancers",
    SERVICE_ATTACHMENTS: "load_balancers",
    CPUS: "vcpus",
    N2_CPUS: "vcpus",
    N2D_CPUS: "vcpus",
    DISKS_TOTAL_GB: "disks",
    SSD_TOTAL_GB: "disks",
  },
}

/** Compute's API does not tell this limit, so it is Google's default. */
const peeringsPerNetwork = 25

const amount = Schema.optionalWith(Schema.Number, { default: () => 0 })
const Reported = Schema.Struct({
  quotas: Schema.Array(Schema.Struct({ metric: Schema.String, limit: amount, usage: amount })),
})

const quotasIn = ({ rest, project }: Session, region: string): Effect.Effect<ReadonlyArray<CloudQuota>> => {
  const [action, path, wanted] =
    region === "global"
      ? ["projects.get", `projects/${project}`, metrics.global]
      : ["regions.get", `projects/${project}/regions/${encodeURIComponent(region)}`, metrics.regional]
  return Effect.map(
    Effect.cached(decoded(Reported)(rest.compute.read(action, (send) => send("GET", path)))),
    (report) =>
      Object.entries(wanted).map(([quota, resource]) => ({
        resource,
        quota,
        region,
        read: Effect.map(report, ({ quotas }) => {
          // A limit of -1 is none.
          const found = quotas.find(({ metric, limit }) => metric === quota && limit >= 0)
          return found && { limit: found.limit, usage: found.usage }
        }),
      })),
  )
}

export const quotasOf = (session: Session, regions: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<CloudQuota>> =>
  Effect.map(
    Effect.forEach(["global", ...regions], (region) => quotasIn(session, region)),
    (reported) => [
      ...reported.flat(),
      {
        resource: "peerings",
        quota: "PEERINGS_PER_NETWORK",
        region: "global",
        read: Effect.map(peeringCounts(session), (counts) => ({
          limit: peeringsPerNetwork,
          usage: Math.max(0, ...counts),
        })),
      },
    ],
  )
