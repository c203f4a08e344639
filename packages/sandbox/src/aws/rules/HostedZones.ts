import type { VPCRegion } from "@aws-sdk/client-route-53"
import { Array as Arrays, Effect, Order } from "effect"
import type { Call } from "../Call.js"
import * as Domain from "../Domain.js"
import type { Moto } from "../Moto.js"
import { guard, on, Refusal, type Rule } from "../Rule.js"
import * as Sdk from "../Sdk.js"
import { contentsOf, edited, elements, replyTo, textOf } from "../Xml.js"

const zoneOf = (call: Call, moto: Moto) =>
  Sdk.route53(moto.as(call), (route53) => route53.getHostedZone({ Id: call.params.get("Id") ?? "" })).pipe(
    Sdk.absentOn("NoSuchHostedZone"),
  )

/** A reference stays spent after its zone is deleted. */
const callerReferences = () => {
  const spent = new Set<string>()
  return on(["route53:CreateHostedZone"], (call, next, moto) =>
    Effect.gen(function* () {
      const reference = textOf(call.body, "CallerReference") ?? ""
      if (reference.length < 1 || reference.length > 128) {
        return yield* new Refusal({ code: "InvalidInput", message: "A CallerReference has 1 to 128 characters." })
      }
      const key = `${(yield* moto.principalOf(call.accessKey)).account}/${reference}`
      if (!spent.has(key)) return yield* Effect.tap(next, ({ status }) => status < 300 && spent.add(key))
      const message = "A hosted zone has already been created with the specified caller reference."
      return yield* new Refusal({ status: 409, code: "HostedZoneAlreadyExists", message })
    }),
  )
}

/** The VPC must exist, and have no zone of this name yet. */
const association = guard(["route53:CreateHostedZone", "route53:AssociateVPCWithHostedZone"], (call, moto) =>
  Effect.gen(function* () {
    const VPCId = textOf(call.body, "VPCId")
    if (!VPCId) {
      if (textOf(call.body, "PrivateZone") !== "true") return
      return yield* new Refusal({ code: "InvalidVPCId", message: "A private hosted zone needs a VPC." })
    }
    const region = textOf(call.body, "VPCRegion") ?? call.region
    const { Vpcs } = yield* Sdk.ec2(moto.as({ ...call, region }), (ec2) => ec2.describeVpcs(Sdk.where("vpc-id", VPCId)))
    if (!Vpcs?.length) return yield* new Refusal({ code: "InvalidVPCId", message: `The VPC ${VPCId} is invalid.` })
    const name = Domain.canonical(textOf(call.body, "Name") ?? (yield* zoneOf(call, moto))?.HostedZone?.Name ?? "")
    const { HostedZoneSummaries } = yield* Sdk.route53(moto.as(call), (route53) =>
      // EC2 has just answered for this region.
      route53.listHostedZonesByVPC({ VPCId, VPCRegion: region as VPCRegion }),
    )
    if (!HostedZoneSummaries?.some(({ Name = "" }) => Domain.canonical(Name) === name)) return
    const message = `The VPC ${VPCId} has already been associated with a hosted zone named ${name}`
    return yield* new Refusal({ code: "ConflictingDomainExists", message })
  }),
)

/** moto fails on a configuration without a comment, ignores the VPC without a configuration, and never echoes it. */
const optionalConfiguration = on(["route53:CreateHostedZone"], (call, _, moto) => {
  const configuration = elements({ HostedZoneConfig: elements({ Comment: textOf(call.body, "Comment") ?? "" }) })
  const request = call.body
    .toString()
    .replace(/<HostedZoneConfig>.*<\/HostedZoneConfig>|<HostedZoneConfig\/>/s, "")
    .replace("</CreateHostedZoneRequest>", (closing) => configuration + closing)
  return Effect.map(moto.send({ ...call, body: Buffer.from(request) }), (reply) =>
    edited(reply, (xml) => xml.replace(/<VPC>.*<\/VPC>/s, () => elements({ VPC: contentsOf(request, "VPC")[0] }))),
  )
})

/** The name is where the list starts: zones with other names follow. */
const byName = on(["route53:ListHostedZonesByName"], (call, _, moto) =>
  Effect.gen(function* () {
    const all = yield* moto.send({ ...call, url: call.url.replace(/\?.*/, "") })
    const zones = contentsOf(all.body, "HostedZone").map((xml) => ({
      xml,
      name: textOf(xml, "Name") ?? "",
      id: textOf(xml, "Id")?.replace("/hostedzone/", "") ?? "",
    }))
    const positionOf = ({ name, id }: { name: string; id: string }) => `${Domain.sortKey(name)} ${id}`
    const start = positionOf({ name: call.params.get("dnsname") ?? "", id: call.params.get("hostedzoneid") ?? "" })
    const rest = Arrays.sortWith(zones, positionOf, Order.string).filter((zone) => positionOf(zone) >= start)
    const size = Math.min(Number(call.params.get("maxitems") ?? 100), 100)
    return replyTo(call.action, {
      HostedZones: rest
        .slice(0, size)
        .map(({ xml }) => elements({ HostedZone: xml }))
        .join(""),
      IsTruncated: String(rest.length > size),
      NextDNSName: rest[size]?.name,
      NextHostedZoneId: rest[size]?.id,
      MaxItems: String(size),
    })
  }),
)

/** moto still gives the tags of a zone that was deleted. */
const tagsOfAbsentZone = guard(["route53:ListTagsForResource"], (call, moto) =>
  Effect.filterOrFail(
    zoneOf(call, moto),
    (zone) => zone !== undefined,
    () => new Refusal({ status: 404, code: "NoSuchHostedZone", message: `No hosted zone ${call.params.get("Id")}` }),
  ),
)

/** How Route 53's zones are made and found. */
export const makeRules = (): ReadonlyArray<Rule> => [
  callerReferences(),
  association,
  optionalConfiguration,
  byName,
  tagsOfAbsentZone,
]
