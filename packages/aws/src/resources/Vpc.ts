import type { Vpc } from "@aws-sdk/client-ec2"
import type { CloudResource, Found, Update } from "@infra/core"
import { Effect } from "effect"
import { createdId, tolerate } from "../Service.js"
import type { Session } from "../Session.js"
import { ownerTagOf, tagsOf } from "../Tags.js"
import * as DhcpOptions from "./DhcpOptions.js"
import { search, traitsOf } from "./Ec2.js"

export const purpose = "vpc"

/** Gardener needs both. Host names can be turned on only after DNS support. */
const attributes = [
  ["enableDnsSupport", "EnableDnsSupport"],
  ["enableDnsHostnames", "EnableDnsHostnames"],
] as const

export const make = (session: Session, region: string, cidr: string): CloudResource => {
  const ec2 = session.ec2(region)

  const updates = ({ VpcId, DhcpOptionsId: current }: Vpc, DhcpOptionsId: string) =>
    Effect.gen(function* () {
      const needed: Array<Update> = []
      for (const [Attribute, field] of attributes) {
        const answer = yield* ec2.read("DescribeVpcAttribute", (client, abort) =>
          client.describeVpcAttribute({ VpcId, Attribute }, abort),
        )
        if (answer[field]?.Value) continue
        const apply = ec2.change("ModifyVpcAttribute", (client, abort) =>
          client.modifyVpcAttribute({ VpcId, [field]: { Value: true } }, abort),
        )
        needed.push({ description: `turn on ${Attribute}`, apply })
      }
      if (current !== DhcpOptionsId) {
        const apply = ec2.change("AssociateDhcpOptions", (client, abort) =>
          client.associateDhcpOptions({ VpcId, DhcpOptionsId }, abort),
        )
        needed.push({ description: `associate ${DhcpOptionsId}`, apply })
      }
      return needed
    })

  const found = (vpc: Vpc): Found => ({
    id: vpc.VpcId ?? "",
    tag: ownerTagOf(vpc.Tags),
    updates: (idOf) => updates(vpc, idOf(DhcpOptions.purpose)),
    delete: ec2
      .change("DeleteVpc", (client, abort) => client.deleteVpc({ VpcId: vpc.VpcId }, abort))
      .pipe(tolerate("InvalidVpcID.NotFound"), Effect.asVoid),
  })

  return {
    purpose,
    noun: "VPC",
    wanted: cidr,
    ...traitsOf(session),
    observe: (claim, id) =>
      search(
        claim,
        { filter: "vpc-id", id },
        (query) => ec2.read("DescribeVpcs", (client, abort) => client.describeVpcs(query, abort)),
        (page) => page.Vpcs?.map(found),
      ),
    create: (claim) =>
      ec2
        .change("CreateVpc", (client, abort) =>
          client.createVpc(
            { CidrBlock: cidr, TagSpecifications: [{ ResourceType: "vpc", Tags: tagsOf(claim) }] },
            abort,
          ),
        )
        .pipe(Effect.flatMap(({ Vpc }) => createdId(Vpc?.VpcId))),
  }
}
