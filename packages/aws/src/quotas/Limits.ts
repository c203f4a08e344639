import { CloudError, type CloudQuota } from "@infra/core"
import { Effect } from "effect"
import { tolerate } from "../Service.js"
import type { Session } from "../Session.js"
import * as Usage from "./Usage.js"

interface Known {
  readonly resource: CloudQuota["resource"]
  readonly ServiceCode: string
  readonly QuotaCode: string
  readonly usage: Usage.Usage
  /** How many of our units one of the quota's is. Default: 1. */
  readonly unit?: number
}

const disks = (type: string, QuotaCode: string): Known => ({
  resource: "disks",
  ServiceCode: "ebs",
  QuotaCode,
  usage: Usage.volumes(type),
  unit: 1024,
})

const known: ReadonlyArray<Known> = [
  { resource: "vpcs", ServiceCode: "vpc", QuotaCode: "L-F678F1CE", usage: Usage.vpcs },
  { resource: "addresses", ServiceCode: "ec2", QuotaCode: "L-0263D0A3", usage: Usage.addresses },
  { resource: "nat_gateways", ServiceCode: "vpc", QuotaCode: "L-FE5A380F", usage: Usage.natGateways },
  {
    resource: "load_balancers",
    ServiceCode: "elasticloadbalancing",
    QuotaCode: "L-69A177A2",
    usage: Usage.networkLoadBalancers,
  },
  { resource: "vcpus", ServiceCode: "ec2", QuotaCode: "L-1216C47A", usage: Usage.standardVcpus },
  disks("gp3", "L-7A658B76"),
  disks("gp2", "L-D18FCD1D"),
  disks("io1", "L-FD252861"),
  disks("io2", "L-09BD8365"),
  { resource: "peerings", ServiceCode: "vpc", QuotaCode: "L-7E9ECCDB", usage: Usage.peerings },
]

/** A quota that has no value applied to the account has AWS's default. */
const limitOf = (session: Session, region: string, { ServiceCode, QuotaCode }: Known) =>
  Effect.gen(function* () {
    const [service, asked] = [session.serviceQuotas(region), { ServiceCode, QuotaCode }]
    const applied = yield* tolerate("NoSuchResource")(
      service.read("GetServiceQuota", (client, abort) => client.getServiceQuota(asked, abort)),
    )
    const { Quota } =
      applied ??
      (yield* service.read("GetAWSDefaultServiceQuota", (client, abort) =>
        client.getAWSDefaultServiceQuota(asked, abort),
      ))
    return (
      Quota?.Value ?? (yield* new CloudError({ kind: "Unavailable", message: `AWS gave no value for ${QuotaCode}` }))
    )
  })

export const quotasOf = (session: Session, regions: ReadonlyArray<string>): ReadonlyArray<CloudQuota> =>
  regions.flatMap((region) =>
    known.map((quota) => ({
      resource: quota.resource,
      quota: `${quota.ServiceCode}/${quota.QuotaCode}`,
      region,
      read: Effect.all({
        limit: Effect.map(limitOf(session, region, quota), (value) => value * (quota.unit ?? 1)),
        usage: quota.usage(session, region),
      }),
    })),
  )
