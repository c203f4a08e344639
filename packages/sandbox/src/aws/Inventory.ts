import { paginateListRoles } from "@aws-sdk/client-iam"
import { Array as Arrays, Effect } from "effect"
import type { CloudResource } from "../control/Protocol.js"
import type { SandboxError } from "../SandboxError.js"
import * as Sdk from "./Sdk.js"

/** An account and region that some call has reached. */
export interface Place extends Sdk.Target {
  readonly account: string
}

type Tags = ReadonlyArray<{ readonly Key?: string | undefined; readonly Value?: string | undefined }> | undefined

const resourceOf = (
  { account, region }: Pick<Place, "account" | "region">,
  type: string,
  id = "",
  tags: Tags = [],
): CloudResource => ({
  cloud: "aws",
  account,
  region,
  type,
  id,
  tags: Object.fromEntries(tags.map(({ Key = "", Value = "" }) => [Key, Value])),
})

const inEc2 = (place: Place) =>
  Sdk.ec2(place, async (ec2) => {
    const { Vpcs = [] } = await ec2.describeVpcs({})
    const { Subnets = [] } = await ec2.describeSubnets({})
    const { InternetGateways = [] } = await ec2.describeInternetGateways({})
    const { DhcpOptions = [] } = await ec2.describeDhcpOptions({})
    const { SecurityGroups = [] } = await ec2.describeSecurityGroups({})
    const { RouteTables = [] } = await ec2.describeRouteTables({})
    const { Volumes = [] } = await ec2.describeVolumes({})
    const all = <A extends { Tags?: Tags }>(type: string, items: Array<A>, idOf: (item: A) => string | undefined) =>
      items.map((item) => resourceOf(place, type, idOf(item), item.Tags))
    const vpcs = Vpcs.filter(({ IsDefault }) => !IsDefault)
    const subnets = Subnets.filter(({ DefaultForAz }) => !DefaultForAz)
    const groups = SecurityGroups.filter(({ GroupName }) => GroupName !== "default")
    const tables = RouteTables.filter(({ Associations }) => !Associations?.some(({ Main }) => Main))
    return [
      ...all("vpc", vpcs, ({ VpcId }) => VpcId),
      ...all("subnet", subnets, ({ SubnetId }) => SubnetId),
      ...all("internet-gateway", InternetGateways, ({ InternetGatewayId }) => InternetGatewayId),
      ...all("dhcp-options", DhcpOptions, ({ DhcpOptionsId }) => DhcpOptionsId),
      ...all("security-group", groups, ({ GroupId }) => GroupId),
      ...all("route-table", tables, ({ RouteTableId }) => RouteTableId),
      ...all("volume", Volumes, ({ VolumeId }) => VolumeId),
    ]
  })

const buckets = (place: Place) =>
  Effect.gen(function* () {
    const { Buckets = [] } = yield* Sdk.s3(place, (s3) => s3.listBuckets({}))
    return yield* Effect.forEach(Buckets, ({ Name: Bucket }) =>
      Effect.gen(function* () {
        const { LocationConstraint } = yield* Sdk.s3(place, (s3) => s3.getBucketLocation({ Bucket }))
        const tags = yield* Sdk.s3(place, (s3) => s3.getBucketTagging({ Bucket })).pipe(Sdk.absentOn("NoSuchTagSet"))
        return resourceOf({ ...place, region: LocationConstraint || "us-east-1" }, "bucket", Bucket, tags?.TagSet)
      }),
    )
  })

const roles = (place: Place) =>
  Sdk.iam(place, async (client) => {
    const found: Array<CloudResource> = []
    for await (const { Roles = [] } of paginateListRoles({ client }, {})) {
      for (const { RoleName } of Roles) {
        const { Tags } = await client.listRoleTags({ RoleName })
        found.push(resourceOf({ ...place, region: "global" }, "role", RoleName, Tags))
      }
    }
    return found
  })

/** All that exists in these places, less what every account starts with. */
export const list = (places: ReadonlyArray<Place>): Effect.Effect<ReadonlyArray<CloudResource>, SandboxError> => {
  const accounts = Arrays.dedupeWith(places, (a, b) => a.account === b.account)
  return Effect.map(
    Effect.all([...places.map(inEc2), ...accounts.map(buckets), ...accounts.map(roles)]),
    Arrays.flatten,
  )
}
