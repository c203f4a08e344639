import type { CloudCall, CloudResource, Holding } from "@infra/core"
import { Driver } from "@infra/core/internal"
import { Effect, Schema } from "effect"
import { markInDescription, markInPeeringName, tagInDescription } from "../Marks.js"
import * as Half from "../peering/Half.js"
import { pathOf } from "../resources/Compute.js"
import * as Firewall from "../resources/Firewall.js"
import * as NatSubnet from "../resources/NatSubnet.js"
import * as Network from "../resources/Network.js"
import * as Router from "../resources/Router.js"
import * as ServiceAttachment from "../resources/ServiceAttachment.js"
import { decoded, pageOf } from "../Service.js"
import type { Session } from "../Session.js"

const { Array: List, String: Text, Struct, optional } = Schema

const Item = Struct({
  name: Text,
  description: optional(Text),
  region: optional(Text),
  network: optional(Text),
  peerings: optional(List(Struct({ name: Text, network: Text }))),
})
type Item = typeof Item.Type

const Items = optional(List(Item))
const Page = Struct({ items: Items, nextPageToken: optional(Text) })
const Scope = Struct({ routers: Items, subnetworks: Items, serviceAttachments: Items })
const Scopes = Struct({ items: optional(Schema.Record({ key: Text, value: Scope })), nextPageToken: optional(Text) })

const lastOf = (reference = "") => reference.split("/").at(-1) ?? ""

const read = (session: Session, scope: string, collection: string, token: string | undefined) =>
  session.rest.compute.read(`${collection}.list`, (send) =>
    send("GET", pageOf(`projects/${session.project}/${scope}/${collection}`, token)),
  )

const global = (session: Session, collection: "networks" | "firewalls") =>
  Driver.allPages(
    (token: string | undefined) => decoded(Page)(read(session, "global", collection, token)),
    (page) => page.nextPageToken,
    (page) => page.items,
  )

/** How many peerings each of the project's networks has. */
export const peeringCounts = (session: Session): CloudCall<ReadonlyArray<number>> =>
  Effect.map(global(session, "networks"), (networks) => networks.map(({ peerings = [] }) => peerings.length))

/** Those of every region. Without `returnPartialSuccess`, it fails when one can't be reached. */
const regional = (session: Session, collection: keyof typeof Scope.Type) =>
  Driver.allPages(
    (token: string | undefined) => decoded(Scopes)(read(session, "aggregated", collection, token)),
    (page) => page.nextPageToken,
    (page) => Object.values(page.items ?? {}).flatMap((scope) => scope[collection] ?? []),
  )

/** Nothing runs in a network without a subnet, and ours only translate addresses. */
const occupantsOf = (session: Session, network: string) =>
  Effect.map(regional(session, "subnetworks"), (subnets) =>
    subnets
      .filter((subnet) => lastOf(subnet.network) === network && !tagInDescription(subnet.description))
      .map(({ name }) => `the subnet ${name}`),
  )

/** A network's halves of peerings. The other installation's may be there too, under a name with its own mark. */
const halvesIn = (session: Session, installation: string, { name: networkId, peerings = [] }: Item, within: string) =>
  peerings.flatMap(({ name, network }): Array<Holding> => {
    const mark = markInPeeringName(name, installation)
    if (!mark) return []
    const end = { region: "", cidr: "" }
    const resource = Half.make(session, {
      role: mark.tag.endsWith("-source-peering") ? "source" : "target",
      near: { ...end, account: session.project, networkId },
      far: { ...end, account: pathOf(network).split("/")[1] ?? "", networkId: lastOf(network) },
    })
    return [{ ...mark, id: name, place: `in ${networkId}`, resource, uses: [within] }]
  })

/** Networks, and what we put in them. */
export const networking = (session: Session, installation: string): CloudCall<ReadonlyArray<Holding>> =>
  Effect.gen(function* () {
    const networks = yield* global(session, "networks")
    const tagOf = (network: string | undefined) =>
      networks.flatMap(({ name, description }) => (name === lastOf(network) && tagInDescription(description)) || [])
    const held = (item: Item, make: (region: string, purpose: string) => CloudResource): Array<Holding> => {
      const mark = markInDescription(item.description, installation)
      const [region, purpose = ""] = [lastOf(item.region), Driver.parseTag(mark?.tag)?.purpose]
      const resource = Driver.named(item.name, make(region, purpose))
      if (!mark || resource.purpose !== purpose) return []
      return [{ ...mark, id: item.name, region: region || undefined, resource, uses: tagOf(item.network) }]
    }
    const rule = (_: string, purpose: string) =>
      Firewall.make(session, { purpose, network: () => "", sourceRanges: [], allowed: [] })
    const subnet = (region: string) => NatSubnet.make(session, region, { id: "", cidr: "" })
    const attachment = (region: string) =>
      ServiceAttachment.make(session, { region, loadBalancer: "", allowedAccounts: [] })
    return [
      ...networks.flatMap((network) =>
        held(network, () => Network.make(session)).flatMap((own) => [
          { ...own, occupants: occupantsOf(session, own.id) },
          ...halvesIn(session, installation, network, own.tag),
        ]),
      ),
      ...(yield* global(session, "firewalls")).flatMap((item) => held(item, rule)),
      ...(yield* regional(session, "routers")).flatMap((item) => held(item, (region) => Router.make(session, region))),
      ...(yield* regional(session, "subnetworks")).flatMap((item) => held(item, subnet)),
      ...(yield* regional(session, "serviceAttachments"))
        .flatMap((item) => held(item, attachment))
        .map((own) => ({ ...own, uses: [Driver.siblingOf(own.tag, NatSubnet.purpose)] })),
    ]
  })
