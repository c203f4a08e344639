import { Effect } from "effect"
import { listOf } from "../Call.js"
import * as Filters from "../Filters.js"
import { guard, on, Refusal, type Rule } from "../Rule.js"
import * as Sdk from "../Sdk.js"
import { contentsOf, listingOf, textOf, unescaped } from "../Xml.js"

const onlyNetworkBalancers = guard(
  ["ec2:CreateVpcEndpointServiceConfiguration", "ec2:ModifyVpcEndpointServiceConfiguration"],
  (call, moto) =>
    Effect.forEach([...listOf(call, "NetworkLoadBalancerArn"), ...listOf(call, "AddNetworkLoadBalancerArn")], (arn) =>
      Sdk.elb(moto.as(call), (elb) => elb.describeLoadBalancers({ LoadBalancerArns: [arn] })).pipe(
        Sdk.absentOn("LoadBalancerNotFoundException"),
        Effect.filterOrFail(
          (found) => found?.LoadBalancers?.[0]?.Type === "network",
          () => new Refusal({ code: "InvalidParameter", message: `${arn} is not an existing network load balancer` }),
        ),
      ),
    ),
)

const validPrincipals = guard(["ec2:ModifyVpcEndpointServicePermissions"], (call) => {
  const pattern = /^(\*|arn:[\w-]+:iam::\d{12}:(root|(user|role)\/.+))$/
  const invalid = listOf(call, "AddAllowedPrincipals").find((principal) => !pattern.test(principal))
  return invalid ? new Refusal({ code: "InvalidPrincipal", message: `Invalid Principal: '${invalid}'` }) : Effect.void
})

const textsOf = (item: string, name: string) => contentsOf(item, name).map(unescaped)

const fields: Filters.Fields<string> = {
  "service-id": (item) => [textOf(item, "serviceId")],
  "service-name": (item) => [textOf(item, "serviceName")],
  "service-state": (item) => [textOf(item, "serviceState")],
  "tag-key": (item) => textsOf(item, "key"),
  tag: (item) =>
    textsOf(item, "key").map((key, i) => `${key}=${textsOf(contentsOf(item, "tagSet").join(), "value")[i]}`),
}

const filters = on(["ec2:DescribeVpcEndpointServiceConfigurations"], (call, next) =>
  Effect.gen(function* () {
    const { items, withItems } = listingOf(yield* next)
    return withItems(yield* Filters.apply(call, items, fields))
  }),
)

/** What an endpoint service can be made of, and how one is found. */
export const rules: ReadonlyArray<Rule> = [onlyNetworkBalancers, validPrincipals, filters]
