import type { Instance } from "@aws-sdk/client-ec2"
import type { CloudCall } from "@infra/core"
import { Driver } from "@infra/core/internal"
import { Array as Arrays, Effect, Number as Numbers } from "effect"
import { filtered } from "../resources/Ec2.js"
import type { Session } from "../Session.js"

// AWS tells only the limits. These count all that an account has in a region, ours or not.

export type Usage = (session: Session, region: string) => CloudCall<number>

const countOf = <A>(list: CloudCall<ReadonlyArray<A>>) => Effect.map(list, ({ length }) => length)

/** How often the commonest value is there. */
const mostOf = (values: ReadonlyArray<string>): number =>
  Math.max(0, ...Object.values(Arrays.groupBy(values, (value) => value)).map(({ length }) => length))

const inState = (Name: string, ...Values: Array<string>) => ({ Name, Values })

export const vpcs: Usage = ({ ec2 }, region) =>
  countOf(
    filtered(
      inState("state", "pending", "available"),
      (query) => ec2(region).read("DescribeVpcs", (client, abort) => client.describeVpcs(query, abort)),
      (page) => page.Vpcs,
    ),
  )

/** Addresses from a customer's own pool do not count. */
export const addresses: Usage = ({ ec2 }, region) =>
  Effect.map(
    ec2(region).read("DescribeAddresses", (client, abort) => client.describeAddresses({}, abort)),
    ({ Addresses = [] }) => Addresses.filter(({ PublicIpv4Pool }) => (PublicIpv4Pool || "amazon") === "amazon").length,
  )

/** In the zone that has most. */
export const natGateways: Usage = ({ ec2 }, region) =>
  Effect.gen(function* () {
    const gateways = yield* filtered(
      inState("state", "pending", "available", "deleting"),
      ({ Filters: Filter, NextToken }) =>
        ec2(region).read("DescribeNatGateways", (client, abort) =>
          client.describeNatGateways({ Filter, NextToken }, abort),
        ),
      (page) => page.NatGateways,
    )
    if (gateways.length === 0) return 0
    const subnets = yield* filtered(
      inState("state", "available"),
      (query) => ec2(region).read("DescribeSubnets", (client, abort) => client.describeSubnets(query, abort)),
      (page) => page.Subnets,
    )
    const zones = new Map(subnets.map(({ SubnetId, AvailabilityZone }) => [SubnetId, AvailabilityZone]))
    return mostOf(gateways.flatMap(({ SubnetId }) => zones.get(SubnetId) ?? []))
  })

export const networkLoadBalancers: Usage = ({ elb }, region) =>
  countOf(
    Driver.allPages(
      (Marker: string | undefined) =>
        elb(region).read("DescribeLoadBalancers", (client, abort) => client.describeLoadBalancers({ Marker }, abort)),
      (page) => page.NextMarker,
      (page) => page.LoadBalancers?.filter(({ Type }) => Type === "network"),
    ),
  )

/** Families such as `inf` and `mac` begin with the same letters, and have quotas of their own. So have Spot instances. */
const isStandard = ({
  InstanceType = "",
  InstanceLifecycle,
}: Omit<Instance, "InstanceType"> & { InstanceType?: string }) =>
  /^([acdhimrtz]|i[ms])\d/.test(InstanceType) && !InstanceLifecycle

export const standardVcpus: Usage = ({ ec2 }, region) =>
  filtered(
    inState("instance-state-name", "pending", "running"),
    (query) => ec2(region).read("DescribeInstances", (client, abort) => client.describeInstances(query, abort)),
    (page) => page.Reservations?.flatMap(({ Instances = [] }) => Instances.filter(isStandard)),
  ).pipe(
    Effect.map((all) =>
      Numbers.sumAll(all.map(({ CpuOptions: cpu }) => (cpu?.CoreCount ?? 0) * (cpu?.ThreadsPerCore ?? 1))),
    ),
  )

/** In GiB. */
export const volumes =
  (type: string): Usage =>
  ({ ec2 }, region) =>
    filtered(
      { Name: "volume-type", Values: [type] },
      (query) => ec2(region).read("DescribeVolumes", (client, abort) => client.describeVolumes(query, abort)),
      (page) => page.Volumes?.map(({ Size = 0, VolumeType }) => (VolumeType === type ? Size : 0)),
    ).pipe(Effect.map(Numbers.sumAll))

/** Of the account's VPC in this region that has most. */
export const peerings: Usage = ({ ec2, accountId }, region) =>
  filtered(
    inState("status-code", "active"),
    (query) =>
      ec2(region).read("DescribeVpcPeeringConnections", (client, abort) =>
        client.describeVpcPeeringConnections(query, abort),
      ),
    (page) =>
      page.VpcPeeringConnections?.filter(({ Status }) => Status?.Code === "active")
        .flatMap(({ RequesterVpcInfo, AccepterVpcInfo }) => [RequesterVpcInfo, AccepterVpcInfo])
        .flatMap((end) => (end?.OwnerId === accountId && (end.Region ?? region) === region ? (end.VpcId ?? []) : [])),
  ).pipe(Effect.map(mostOf))
