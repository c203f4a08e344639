import { Clock, Effect } from "effect"
import { on, Refusal, type Rule } from "../Rule.js"
import { listingOf, textOf } from "../Xml.js"

export const delayMillis = 300

const resources = [
  { create: "CreateVpc", describe: "DescribeVpcs", id: "vpcId", absent: "InvalidVpcID.NotFound" },
  {
    create: "CreateInternetGateway",
    describe: "DescribeInternetGateways",
    id: "internetGatewayId",
    absent: "InvalidInternetGatewayID.NotFound",
  },
  {
    create: "CreateDhcpOptions",
    describe: "DescribeDhcpOptions",
    id: "dhcpOptionsId",
    absent: "InvalidDhcpOptionID.NotFound",
  },
]

/** Eventual consistency: for a moment, describes do not know of what was just created. */
export const makeRules = (): ReadonlyArray<Rule> =>
  resources.flatMap(({ create, describe, id, absent }) => {
    const visibleAt = new Map<string | undefined, number>()

    const hide: Rule = (_, next) =>
      Effect.tap(next, ({ status, body }) =>
        Effect.map(
          Clock.currentTimeMillis,
          (now) => status === 200 && visibleAt.set(textOf(body, id), now + delayMillis),
        ),
      )

    const omit: Rule = ({ params }, next) =>
      Effect.gen(function* () {
        const { items, withItems } = listingOf(yield* next)
        const now = yield* Clock.currentTimeMillis
        for (const [key, time] of visibleAt) if (time <= now) visibleAt.delete(key)
        const named = [...params].find(([field, value]) => /^\w+Id\.\d+$/.test(field) && visibleAt.has(value))
        if (named) return yield* new Refusal({ code: absent, message: `The ID '${named[1]}' does not exist` })
        return withItems(items.filter((item) => !visibleAt.has(textOf(item, id))))
      })

    return [on([`ec2:${create}`], hide), on([`ec2:${describe}`], omit)]
  })
