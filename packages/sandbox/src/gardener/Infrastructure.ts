import type { EC2, Vpc } from "@aws-sdk/client-ec2"
import { Data, Effect } from "effect"
import { delayMillis } from "../aws/rules/Visibility.js"
import * as Sdk from "../aws/Sdk.js"
import type { SandboxError } from "../SandboxError.js"
import * as Nlb from "../shoot/Nlb.js"
import * as Cidr from "../system/Cidr.js"
import { type Infrastructure, rangesOf } from "./AwsConfig.js"
import { type Problems, unless } from "./admission/Problems.js"

/** An operation that Gardener gives up at once, because somebody must fix its cause. */
export class Hopeless extends Data.TaggedError("Hopeless")<{ readonly code: string; readonly message: string }> {}

/** One Shoot's place in the cloud. */
export interface Site {
  readonly target: Sdk.Target
  readonly technicalId: string
  readonly config: Infrastructure
}

const domainOf = async (ec2: EC2, { DhcpOptionsId }: Vpc) => {
  const { DhcpOptions = [] } = await ec2.describeDhcpOptions({})
  const options = DhcpOptions.find((candidate) => candidate.DhcpOptionsId === DhcpOptionsId)
  return options?.DhcpConfigurations?.find(({ Key }) => Key === "domain-name")?.Values?.[0]?.Value
}

const vpcProblems = ({ target, config: { networks } }: Site) =>
  Sdk.ec2(target, async (ec2): Promise<Problems> => {
    const VpcId = networks.vpc.id
    const vpc = (await ec2.describeVpcs(Sdk.where("vpc-id", VpcId))).Vpcs?.[0]
    if (!vpc) return ["it does not exist"]
    const support = await ec2.describeVpcAttribute({ VpcId, Attribute: "enableDnsSupport" })
    const hostnames = await ec2.describeVpcAttribute({ VpcId, Attribute: "enableDnsHostnames" })
    const gateways = await ec2.describeInternetGateways(Sdk.where("attachment.vpc-id", VpcId))
    const domain = target.region === "us-east-1" ? "ec2.internal" : `${target.region}.compute.internal`
    const isCovered = (range: string) =>
      vpc.CidrBlockAssociationSet?.some(({ CidrBlock = "" }) => Cidr.covers(CidrBlock, range))
    return [
      ...unless(support.EnableDnsSupport?.Value, "enableDnsSupport is off"),
      ...unless(hostnames.EnableDnsHostnames?.Value, "enableDnsHostnames is off"),
      ...unless(gateways.InternetGateways?.length, "no internet gateway is attached"),
      ...unless((await domainOf(ec2, vpc)) === domain, `its DHCP options lack the domain-name ${domain}`),
      ...networks.zones.flatMap(rangesOf).flatMap((range) => unless(isCovered(range), `${range} lies outside it`)),
    ]
  })

const subnetsOf = async (ec2: EC2, site: Site) => {
  const { Subnets = [] } = await ec2.describeSubnets(Sdk.where("vpc-id", site.config.networks.vpc.id))
  return Subnets.filter(({ Tags }) => Tags?.some(({ Key }) => Key === Nlb.ownerTag(site)))
}

const createSubnets = (site: Site) =>
  Sdk.ec2(site.target, async (ec2) => {
    const { vpc, zones } = site.config.networks
    const existing = await subnetsOf(ec2, site)
    for (const [i, zone] of zones.entries()) {
      const subnets = [
        { purpose: "nodes", CidrBlock: zone.workers, role: undefined },
        { purpose: "public-utility", CidrBlock: zone.public, role: Nlb.subnetRoles.public },
        { purpose: "private-utility", CidrBlock: zone.internal, role: Nlb.subnetRoles.internal },
      ]
      for (const { purpose, CidrBlock, role } of subnets) {
        if (existing.some((subnet) => subnet.CidrBlock === CidrBlock)) continue
        const Tags = Sdk.tagList({
          Name: `${site.technicalId}-${purpose}-z${i}`,
          [Nlb.ownerTag(site)]: "1",
          ...(role && { [role]: "1" }),
        })
        const TagSpecifications = [{ ResourceType: "subnet" as const, Tags }]
        await ec2.createSubnet({ VpcId: vpc.id, AvailabilityZone: zone.name, CidrBlock, TagSpecifications })
      }
    }
  })

/** Checks that the VPC is as the AWS extension needs it, and makes the Shoot's subnets there. */
export const reconcile = (site: Site): Effect.Effect<void, Hopeless | SandboxError> =>
  Effect.gen(function* () {
    // Gardener takes far longer than this to get here, so it never meets a VPC that is too new to be seen.
    yield* Effect.sleep(delayMillis)
    const problems = yield* vpcProblems(site)
    if (problems.length === 0) return yield* createSubnets(site)
    const message = `The VPC ${site.config.networks.vpc.id} cannot be used: ${problems.join("; ")}`
    return yield* new Hopeless({ code: "ERR_CONFIGURATION_PROBLEM", message })
  })

/** Removes the Shoot's load balancers and what `reconcile` made. The VPC stays. */
export const destroy = (site: Site): Effect.Effect<void, SandboxError> =>
  Effect.zipRight(
    Nlb.sweep(site, site.config.networks.vpc.id),
    Sdk.ec2(site.target, async (ec2) => {
      for (const { SubnetId } of await subnetsOf(ec2, site)) await ec2.deleteSubnet({ SubnetId })
    }),
  )
