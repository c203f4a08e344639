/** By error code, or by action where one code stands for all of a service's quotas. */
const quotas: Readonly<Record<string, string>> = {
  VpcLimitExceeded: "VPCs per region (vpc L-F678F1CE)",
  InternetGatewayLimitExceeded: "internet gateways per region (vpc L-A4707A72)",
  NatGatewayLimitExceeded: "NAT gateways per zone (vpc L-FE5A380F)",
  ActiveVpcPeeringConnectionPerVpcLimitExceeded: "active peerings per VPC (vpc L-7E9ECCDB)",
  OutstandingVpcPeeringConnectionLimitExceeded: "pending peering requests (vpc L-DC9F7029)",
  RouteLimitExceeded: "routes per route table (vpc L-93826ACB)",
  RulesPerSecurityGroupLimitExceeded: "rules per security group (vpc L-0EA8095F)",
  AddressLimitExceeded: "Elastic IPs per region (ec2 L-0263D0A3)",
  VcpuLimitExceeded: "standard on-demand vCPUs (ec2 L-1216C47A)",
  TooManyLoadBalancers: "network load balancers per region (elasticloadbalancing L-69A177A2)",
  TooManyBuckets: "buckets per account",
  "ec2:CreateVpcEndpointServiceConfiguration": "endpoint services per region",
  "iam:CreateAccessKey": "access keys per user",
  "iam:CreateOpenIDConnectProvider": "OpenID Connect providers per account",
  "iam:CreateRole": "roles per account",
  "iam:CreateUser": "users per account",
  "kms:CreateGrant": "grants per KMS key",
  "kms:CreateKey": "KMS keys per region",
  "route53:AssociateVPCWithHostedZone": "VPCs per hosted zone",
  "route53:CreateVPCAssociationAuthorization": "authorizations per hosted zone",
  "route53:CreateHostedZone": "hosted zones per account",
}

/** The quota that a call ran into, with its code in Service Quotas where that is known. */
export const quotaOf = (action: string, errorName: string): string | undefined =>
  quotas[errorName.replace(/Exception$/, "")] ?? quotas[action]
