import { Effect } from "effect"
import { on, type Rule } from "../Rule.js"
import * as Sdk from "../Sdk.js"
import { escaped, textOf } from "../Xml.js"

/** moto leaves stray text between the configurations, and the SDK then reads none of them. */
const withoutStrayText = on(["ec2:CreateDhcpOptions", "ec2:DescribeDhcpOptions"], (_, next) =>
  Effect.map(next, (reply) => ({
    ...reply,
    body: Buffer.from(reply.body.toString().replace(/(<dhcpConfigurationSet>|<\/item>)[^<]+/g, "$1")),
  })),
)

/** moto drops the tags that are given at creation. */
const tagsAtCreation = on(["ec2:CreateDhcpOptions"], (call, next, moto) =>
  Effect.gen(function* () {
    const reply = yield* next
    const id = textOf(reply.body, "dhcpOptionsId")
    const Tags = [...call.params]
      .filter(([field]) => /^TagSpecification\.\d+\.Tag\.\d+\.Key$/.test(field))
      .map(([field, Key]) => ({ Key, Value: call.params.get(field.replace(/Key$/, "Value")) ?? "" }))
    if (!id || Tags.length === 0) return reply
    yield* Sdk.ec2(moto.as(call), (ec2) => ec2.createTags({ Resources: [id], Tags }))
    const items = Tags.map(
      ({ Key, Value }) => `<item><key>${escaped(Key)}</key><value>${escaped(Value)}</value></item>`,
    )
    const tagSet = () => `<tagSet>${items.join("")}</tagSet>`
    return { ...reply, body: Buffer.from(reply.body.toString().replace(/<tagSet>.*<\/tagSet>/s, tagSet)) }
  }),
)

/** moto deletes a VPC's options together with it, which would hide a leak. */
const outliveTheirVpc = on(["ec2:DeleteVpc"], (call, next, moto) =>
  Effect.gen(function* () {
    const VpcId = call.params.get("VpcId") ?? ""
    const { Vpcs } = yield* Sdk.ec2(moto.as(call), (ec2) => ec2.describeVpcs(Sdk.where("vpc-id", VpcId)))
    const options = Vpcs?.[0]?.DhcpOptionsId
    if (!options) return yield* next
    const associate = (DhcpOptionsId: string) =>
      Sdk.ec2(moto.as(call), (ec2) => ec2.associateDhcpOptions({ VpcId, DhcpOptionsId }))
    yield* associate("default")
    const reply = yield* next
    if (reply.status !== 200) yield* associate(options)
    return reply
  }),
)

/** Puts right what moto gets wrong about DHCP options. */
export const rules: ReadonlyArray<Rule> = [withoutStrayText, tagsAtCreation, outliveTheirVpc]
