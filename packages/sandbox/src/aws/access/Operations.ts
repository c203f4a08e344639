/** What IAM asks of each API operation, after AWS's Service Authorization Reference. */

import { type Call, listOf } from "../Call.js"
import { contentsOf, textOf, unescaped } from "../Xml.js"

export type Context = Readonly<Record<string, string | ReadonlyArray<string> | undefined>>

/** One action that a call needs, on each of some resources. */
interface Need {
  readonly action: string
  /** ARNs, or `*`. None if this call does not need the action. */
  readonly on: (call: Call, account: string) => ReadonlyArray<string>
  /** The values of the action's own condition keys, by their names in lower case. */
  readonly context?: (call: Call) => Context
}

type Resources = Need["on"]
type Entries = ReadonlyArray<readonly [string, ReadonlyArray<Need>]>

const field = ({ params }: Call, name: string) => params.get(name) ?? ""
const anything: Resources = () => ["*"]
const words = (text: string) => text.trim().split(/\s+/)

/** The tags that a call puts on what it makes. */
export const requestTagsOf = (call: Call): ReadonlyArray<readonly [string, string]> => {
  const { service, params, body } = call
  if (service === "s3" && call.action === "CreateBucket")
    return contentsOf(body, "Tag").map((tag) => [textOf(tag, "Key") ?? "", textOf(tag, "Value") ?? ""])
  if (service === "kms") {
    const tags: ReadonlyArray<{ TagKey: string; TagValue: string }> = JSON.parse(params.get("Tags") ?? "[]")
    return tags.map(({ TagKey, TagValue }) => [TagKey, TagValue])
  }
  return [...params]
    .filter(([name]) => /^(TagSpecification\.\d+\.Tag|Tags\.member)\.\d+\.Key$/.test(name))
    .map(([name, key]) => [key, field(call, name.replace(/Key$/, "Value"))])
}

const ifTagged =
  (on: Resources): Resources =>
  (call, account) =>
    requestTagsOf(call).length > 0 ? on(call, account) : []

/** Operations that need the action of their own name, and perhaps more. */
const plain = (service: string, names: string, on: Resources, ...more: ReadonlyArray<Need>): Entries =>
  words(names).map((name) => [`${service}:${name}`, [{ action: `${service}:${name}`, on }, ...more]])

const withContext = (entries: Entries, context: Need["context"]): Entries =>
  entries.map(([name, needs]) => [name, needs.map((need) => ({ ...need, context }))])

/** A type of resource and the field with its ids, or the type alone for one that the call makes. */
type Ec2Resource = readonly [type: string, field?: string]

const ec2 =
  (...resources: ReadonlyArray<Ec2Resource>): Resources =>
  (call, account) =>
    resources.flatMap(([type, name]) =>
      (name ? listOf(call, name) : ["*"]).map((id) => `arn:aws:ec2:${call.region}:${account}:${type}/${id}`),
    )

const ec2Create = (name: string, type: string, ...others: ReadonlyArray<Ec2Resource>) =>
  plain("ec2", name, ec2([type], ...others), {
    action: "ec2:CreateTags",
    on: ifTagged(ec2([type])),
    context: () => ({ "ec2:createaction": name }),
  })

const vpc = ["vpc", "VpcId"] as const
const gateway = ["internet-gateway", "InternetGatewayId"] as const
const options = ["dhcp-options", "DhcpOptionsId"] as const

const ofEc2: Entries = [
  ...plain(
    "ec2",
    `DescribeAvailabilityZones DescribeDhcpOptions DescribeInternetGateways DescribeRouteTables DescribeSnapshots
    DescribeSubnets DescribeVolumes DescribeVpcEndpointConnections DescribeVpcEndpointServiceConfigurations
    DescribeVpcPeeringConnections DescribeVpcs DescribeAddresses DescribeInstances DescribeNatGateways`,
    anything,
  ),
  ...ec2Create("CreateVpc", "vpc"),
  ...ec2Create("CreateDhcpOptions", "dhcp-options"),
  ...ec2Create("CreateInternetGateway", "internet-gateway"),
  ...ec2Create("CreateVpcEndpointServiceConfiguration", "vpc-endpoint-service"),
  ...ec2Create("CreateVpcPeeringConnection", "vpc-peering-connection", vpc),
  ...plain("ec2", "DescribeVpcAttribute ModifyVpcAttribute DeleteVpc", ec2(vpc)),
  ...plain("ec2", "AssociateDhcpOptions", ec2(options, vpc)),
  ...plain("ec2", "DeleteDhcpOptions", ec2(options)),
  ...plain("ec2", "AttachInternetGateway DetachInternetGateway", ec2(gateway, vpc)),
  ...plain("ec2", "DeleteInternetGateway", ec2(gateway)),
  ...plain(
    "ec2",
    `DescribeVpcEndpointServicePermissions ModifyVpcEndpointServicePermissions ModifyVpcEndpointServiceConfiguration
    DeleteVpcEndpointServiceConfigurations AcceptVpcEndpointConnections RejectVpcEndpointConnections`,
    ec2(["vpc-endpoint-service", "ServiceId"]),
  ),
  // An acceptance also needs the accepter's VPC, which only the connection can tell. See `Resources.resolve`.
  ...plain(
    "ec2",
    "AcceptVpcPeeringConnection DeleteVpcPeeringConnection",
    ec2(["vpc-peering-connection", "VpcPeeringConnectionId"]),
  ),
  ...plain("ec2", "CreateRoute DeleteRoute", ec2(["route-table", "RouteTableId"])),
]

const named =
  (name: string): Resources =>
  (call) => [field(call, name)]

const ofElb: Entries = [
  ...plain("elasticloadbalancing", "DescribeListeners DescribeLoadBalancers DescribeTags", anything),
  ...plain("elasticloadbalancing", "DeleteLoadBalancer", named("LoadBalancerArn")),
  ...plain("elasticloadbalancing", "DeleteTargetGroup", named("TargetGroupArn")),
]

const iam =
  (type: string, name: string): Resources =>
  (call, account) => [
    `arn:aws:iam::${account}:${type}${call.params.get("Path") ?? "/"}${field(call, name).replace("https://", "")}`,
  ]

const [role, user, provider] = [iam("role", "RoleName"), iam("user", "UserName"), iam("oidc-provider", "Url")]

const iamCreate = (noun: string, on: Resources) =>
  withContext(plain("iam", `Create${noun}`, on, { action: `iam:Tag${noun}`, on: ifTagged(on) }), ({ params }) => ({
    "iam:permissionsboundary": params.get("PermissionsBoundary") ?? undefined,
  }))

const ofIam: Entries = [
  ...plain("iam", "ListOpenIDConnectProviders ListRoles ListUsers", anything),
  ...iamCreate("Role", role),
  ...iamCreate("User", user),
  ...iamCreate("OpenIDConnectProvider", provider),
  ...plain(
    "iam",
    `GetRole DeleteRole UpdateAssumeRolePolicy ListRolePolicies GetRolePolicy PutRolePolicy DeleteRolePolicy
    ListAttachedRolePolicies DetachRolePolicy`,
    role,
  ),
  ...plain(
    "iam",
    `GetUser DeleteUser ListUserPolicies GetUserPolicy PutUserPolicy DeleteUserPolicy ListAttachedUserPolicies
    DetachUserPolicy ListGroupsForUser ListAccessKeys CreateAccessKey DeleteAccessKey`,
    user,
  ),
  ...plain("iam", "RemoveUserFromGroup", iam("group", "GroupName")),
  ...plain(
    "iam",
    "GetOpenIDConnectProvider DeleteOpenIDConnectProvider AddClientIDToOpenIDConnectProvider",
    named("OpenIDConnectProviderArn"),
  ),
]

const key: Resources = (call, account) => {
  const id = field(call, "KeyId")
  return [id.includes(":key/") ? id : `arn:aws:kms:${call.region}:${account}:key/${id}`]
}

const ofKms: Entries = [
  ...plain("kms", "CreateKey", anything, { action: "kms:TagResource", on: ifTagged(anything) }),
  ...plain(
    "kms",
    `DescribeKey ListResourceTags GetKeyRotationStatus EnableKeyRotation EnableKey CancelKeyDeletion ListGrants
    CreateGrant RevokeGrant`,
    key,
  ),
  ...withContext(plain("kms", "ScheduleKeyDeletion", key), ({ params }) => ({
    "kms:schedulekeydeletionpendingwindowindays": params.get("PendingWindowInDays") ?? "30",
  })),
]

const zone: Resources = (call) => [`arn:aws:route53:::hostedzone/${field(call, "Id")}`]
/** The reference lists only the zone, but Route 53's refusals can name the VPC. */
const zoneAndVpc: Resources = (call, account) => [
  ...zone(call, account),
  `arn:aws:ec2:${textOf(call.body, "VPCRegion")}:${account}:vpc/${textOf(call.body, "VPCId")}`,
]
/** Route 53 looks the VPC up in the caller's name. */
const vpcLookUp: Need = { action: "ec2:DescribeVpcs", on: anything }

const ofRoute53: Entries = [
  ...plain("route53", "ListHostedZones ListHostedZonesByName", anything),
  ...plain("route53", "ListHostedZonesByVPC", anything, vpcLookUp),
  ...plain("route53", "CreateHostedZone", anything, vpcLookUp, { action: "ec2:DescribeRegions", on: anything }),
  ...plain("route53", "AssociateVPCWithHostedZone DisassociateVPCFromHostedZone", zoneAndVpc, vpcLookUp),
  ...plain(
    "route53",
    `GetHostedZone DeleteHostedZone ListResourceRecordSets ListTagsForResource ChangeTagsForResource
    ListVPCAssociationAuthorizations CreateVPCAssociationAuthorization DeleteVPCAssociationAuthorization`,
    zone,
  ),
  ...withContext(plain("route53", "ChangeResourceRecordSets", zone), ({ body }) => ({
    "route53:changeresourcerecordsetsnormalizedrecordnames": contentsOf(body, "Name").map((name) =>
      name.toLowerCase().replace(/\.$/, ""),
    ),
  })),
]

const bucket: Resources = (call) => [`arn:aws:s3:::${call.bucket}`]
const object: Resources = ({ url }) => [`arn:aws:s3:::${decodeURIComponent(url.slice(1).replace(/\?.*/, ""))}`]

/** Those of a batch that are named with a version, or those that are not. */
const objects =
  (versioned: boolean): Resources =>
  (call) =>
    contentsOf(call.body, "Object")
      .filter((each) => each.includes("<VersionId>") === versioned)
      .map((each) => `arn:aws:s3:::${call.bucket}/${unescaped(textOf(each, "Key") ?? "")}`)

/** S3's actions are often not named after their operations. */
const s3 = (on: Resources, actions: Readonly<Record<string, string>>): Entries =>
  Object.entries(actions).map(([name, action]) => [`s3:${name}`, [{ action: `s3:${action}`, on }]])

const ofS3: Entries = [
  ...s3(anything, { ListBuckets: "ListAllMyBuckets" }),
  ...plain("s3", "CreateBucket", bucket, { action: "s3:TagResource", on: ifTagged(bucket) }),
  ...plain(
    "s3",
    "DeleteBucket GetBucketLocation GetBucketTagging GetBucketPolicy PutBucketPolicy DeleteBucketPolicy",
    bucket,
  ),
  ...s3(bucket, {
    GetPublicAccessBlock: "GetBucketPublicAccessBlock",
    PutPublicAccessBlock: "PutBucketPublicAccessBlock",
    GetBucketEncryption: "GetEncryptionConfiguration",
    PutBucketEncryption: "PutEncryptionConfiguration",
    GetBucketLifecycleConfiguration: "GetLifecycleConfiguration",
    PutBucketLifecycleConfiguration: "PutLifecycleConfiguration",
    ListObjectsV2: "ListBucket",
    ListObjectVersions: "ListBucketVersions",
    ListMultipartUploads: "ListBucketMultipartUploads",
  }),
  ...plain("s3", "AbortMultipartUpload PutObject", object),
  [
    "s3:HeadObject",
    [
      { action: "s3:GetObject", on: object },
      // Without it, a file that is missing is answered with 403.
      { action: "s3:ListBucket", on: bucket },
    ],
  ],
  [
    "s3:DeleteObjects",
    [
      { action: "s3:DeleteObject", on: objects(false) },
      { action: "s3:DeleteObjectVersion", on: objects(true) },
    ],
  ],
]

/** By the service's signing name and the operation, such as `s3:HeadObject`. */
export const operations: ReadonlyMap<string, ReadonlyArray<Need>> = new Map([
  ...ofEc2,
  ...ofElb,
  ...ofIam,
  ...ofKms,
  ...ofRoute53,
  ...ofS3,
  ...plain("servicequotas", "GetServiceQuota GetAWSDefaultServiceQuota", anything),
  ...plain("sts", "AssumeRole", named("RoleArn")),
  ["sts:GetCallerIdentity", []],
  ["tagging:GetResources", [{ action: "tag:GetResources", on: anything }]],
])
