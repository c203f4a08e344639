import { Effect } from "effect"
import type { Call } from "../Call.js"
import type { Moto } from "../Moto.js"
import { guard, Refusal, type Rule } from "../Rule.js"
import * as Sdk from "../Sdk.js"

const vpcOf = (call: Call): string => call.params.get("VpcId") ?? ""

const gatewaysOf = (call: Call, moto: Moto) =>
  Sdk.ec2(moto.as(call), (ec2) => ec2.describeInternetGateways(Sdk.where("attachment.vpc-id", vpcOf(call)))).pipe(
    Effect.map(({ InternetGateways = [] }) => InternetGateways),
  )

const inUse = (what: string, id: string) =>
  new Refusal({ code: "DependencyViolation", message: `The ${what} '${id}' has dependencies and cannot be deleted.` })

const vpcInUse = guard(["ec2:DeleteVpc"], (call, moto) =>
  Effect.gen(function* () {
    const { SecurityGroups = [] } = yield* Sdk.ec2(moto.as(call), (ec2) =>
      ec2.describeSecurityGroups(Sdk.where("vpc-id", vpcOf(call))),
    )
    const hasGroup = SecurityGroups.some(({ GroupName }) => GroupName !== "default")
    if (hasGroup || (yield* gatewaysOf(call, moto)).length > 0) return yield* inUse("vpc", vpcOf(call))
  }),
)

const optionsInUse = guard(["ec2:DeleteDhcpOptions"], (call, moto) =>
  Effect.gen(function* () {
    const id = call.params.get("DhcpOptionsId") ?? ""
    const { Vpcs = [] } = yield* Sdk.ec2(moto.as(call), (ec2) => ec2.describeVpcs({}))
    if (Vpcs.some(({ DhcpOptionsId }) => DhcpOptionsId === id)) return yield* inUse("dhcpOptions", id)
  }),
)

const oneGateway = guard(["ec2:AttachInternetGateway"], (call, moto) =>
  Effect.flatMap(gatewaysOf(call, moto), (attached) =>
    attached.some(({ InternetGatewayId }) => InternetGatewayId !== call.params.get("InternetGatewayId"))
      ? new Refusal({
          code: "InvalidParameterValue",
          message: `Network ${vpcOf(call)} already has an internet gateway attached`,
        })
      : Effect.void,
  ),
)

/** What may be attached to a VPC, and what must go before it. */
export const rules: ReadonlyArray<Rule> = [vpcInUse, optionsInUse, oneGateway]
