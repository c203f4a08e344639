import type { InternetGateway } from "@aws-sdk/client-ec2"
import type { CloudResource, Found, Update } from "@infra/core"
import { Effect } from "effect"
import { createdId, tolerate } from "../Service.js"
import type { Session } from "../Session.js"
import { ownerTagOf, tagsOf } from "../Tags.js"
import { search, traitsOf } from "./Ec2.js"
import * as Vpc from "./Vpc.js"

const gone = "InvalidInternetGatewayID.NotFound"

/** Gardener's NAT gateways need one, and Gardener does not add it to a VPC that it did not make. */
export const make = (session: Session, region: string): CloudResource => {
  const ec2 = session.ec2(region)

  const found = ({ InternetGatewayId = "", Attachments = [], Tags }: InternetGateway): Found => {
    const attach = (VpcId: string): Update => ({
      description: `attach it to ${VpcId}`,
      apply: ec2.change("AttachInternetGateway", (client, abort) =>
        client.attachInternetGateway({ InternetGatewayId, VpcId }, abort),
      ),
    })
    const detachAll = Effect.forEach(Attachments, ({ VpcId }) =>
      ec2
        .change("DetachInternetGateway", (client, abort) =>
          client.detachInternetGateway({ InternetGatewayId, VpcId }, abort),
        )
        .pipe(tolerate("Gateway.NotAttached", gone)),
    )
    const remove = ec2
      .change("DeleteInternetGateway", (client, abort) => client.deleteInternetGateway({ InternetGatewayId }, abort))
      .pipe(tolerate(gone))
    return {
      id: InternetGatewayId,
      tag: ownerTagOf(Tags),
      updates: (idOf) => {
        const vpc = idOf(Vpc.purpose)
        return Effect.succeed(Attachments.some(({ VpcId }) => VpcId === vpc) ? [] : [attach(vpc)])
      },
      delete: Effect.asVoid(Effect.zipRight(detachAll, remove)),
    }
  }

  return {
    purpose: "internet-gateway",
    noun: "internet gateway",
    wanted: {},
    ...traitsOf(session),
    observe: (claim, id) =>
      search(
        claim,
        { filter: "internet-gateway-id", id },
        (query) =>
          ec2.read("DescribeInternetGateways", (client, abort) => client.describeInternetGateways(query, abort)),
        (page) => page.InternetGateways?.map(found),
      ),
    create: (claim) =>
      ec2
        .change("CreateInternetGateway", (client, abort) =>
          client.createInternetGateway(
            { TagSpecifications: [{ ResourceType: "internet-gateway", Tags: tagsOf(claim) }] },
            abort,
          ),
        )
        .pipe(Effect.flatMap(({ InternetGateway }) => createdId(InternetGateway?.InternetGatewayId))),
  }
}
