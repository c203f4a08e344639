import type { CloudResource, Found } from "@infra/core"
import { Effect } from "effect"
import { createdId, tolerate } from "../Service.js"
import type { Session } from "../Session.js"
import { ownerTagOf, tagsOf } from "../Tags.js"
import { search, traitsOf } from "./Ec2.js"

export const purpose = "dhcp-options"

/** Gardener's nodes join only under EC2's own domain name, and an account's default options may say otherwise. */
export const make = (session: Session, region: string): CloudResource => {
  const ec2 = session.ec2(region)
  const domain = region === "us-east-1" ? "ec2.internal" : `${region}.compute.internal`
  const DhcpConfigurations = [
    { Key: "domain-name", Values: [domain] },
    { Key: "domain-name-servers", Values: ["AmazonProvidedDNS"] },
  ]

  const found = (id: string, tag: string | undefined): Found => ({
    id,
    tag,
    // EC2 does not let a set of options be edited, so it cannot drift.
    updates: () => Effect.succeed([]),
    delete: ec2
      .change("DeleteDhcpOptions", (client, abort) => client.deleteDhcpOptions({ DhcpOptionsId: id }, abort))
      .pipe(tolerate("InvalidDhcpOptionID.NotFound", "InvalidDhcpOptionsID.NotFound"), Effect.asVoid),
  })

  return {
    purpose,
    noun: "DHCP option set",
    wanted: DhcpConfigurations,
    ...traitsOf(session),
    observe: (claim, id) =>
      search(
        claim,
        { filter: "dhcp-options-id", id },
        (query) => ec2.read("DescribeDhcpOptions", (client, abort) => client.describeDhcpOptions(query, abort)),
        (page) => page.DhcpOptions?.map(({ DhcpOptionsId = "", Tags }) => found(DhcpOptionsId, ownerTagOf(Tags))),
      ),
    create: (claim) =>
      ec2
        .change("CreateDhcpOptions", (client, abort) =>
          client.createDhcpOptions(
            { DhcpConfigurations, TagSpecifications: [{ ResourceType: "dhcp-options", Tags: tagsOf(claim) }] },
            abort,
          ),
        )
        .pipe(Effect.flatMap(({ DhcpOptions }) => createdId(DhcpOptions?.DhcpOptionsId))),
  }
}
