import { it } from "@effect/vitest"
import { Effect, Option, TestClock } from "effect"
import { expect } from "vitest"
import * as Call from "../src/aws/Call.js"
import { Faults } from "../src/aws/Faults.js"
import type { Moto } from "../src/aws/Moto.js"
import * as Rule from "../src/aws/Rule.js"
import { makeRules } from "../src/aws/rules/index.js"

const callOf = (service: string, method: string, url: string, body = "") => {
  const authorization = `AWS4-HMAC-SHA256 Credential=KEY/20260101/us-west-2/${service}/aws4_request, Signature=0`
  return Option.getOrThrow(
    Option.fromNullable(Call.parse({ method, url, headers: { authorization }, body: Buffer.from(body) })),
  )
}

/** The rules in front of an emulator that has this many VPCs, the first of them its latest creation. */
const strictLayer = (vpcs: number) => {
  const items = Array.from(
    { length: vpcs },
    (_, i) => `<item><tagSet><item/><item>t</item></tagSet><vpcId>vpc-${i}</vpcId></item>`,
  )
  const body = Buffer.from(`<Response><vpcSet>${items.join("")}</vpcSet></Response>`)
  const moto: Moto = {
    send: () => Effect.succeed({ status: 200, headers: {}, body }),
    as: (caller) => ({ ...caller, endpoint: "http://127.0.0.1:1" }),
    enter: () => Effect.dieMessage("There is only one account"),
    principalOf: () => Effect.succeed({ account: "123456789012", arn: "arn:aws:iam::123456789012:user/KEY" }),
  }
  const rules = makeRules()
  const send = (call: Call.Call) => Effect.map(Rule.answer(rules, call, moto), (reply) => reply.body.toString())
  return { send, ec2: (form: string) => send(callOf("ec2", "POST", "/", `Action=${form}`)) }
}

const idsIn = (xml: string) => xml.match(/vpc-\d+/g)

it.each([
  ["PUT", "/b/", "CreateBucket", true],
  ["HEAD", "/b/", "HeadBucket", false],
  ["PUT", "/b/?publicAccessBlock=", "PutPublicAccessBlock", true],
  ["GET", "/b/?versions=", "ListObjectVersions", false],
  ["POST", "/b/?delete=", "DeleteObjects", true],
  ["DELETE", "/b/some/key", "DeleteObject", true],
])("reads S3's %s %s as %s", (method, url, action, mutating) => {
  const call = callOf("s3", method, url)
  expect([call.action, Call.isMutating(call)]).toEqual([action, mutating])
})

it.each([
  ["POST", "hostedzone", "CreateHostedZone", true],
  ["POST", "hostedzone/Z1/rrset/", "ChangeResourceRecordSets", true],
  ["GET", "hostedzone/Z1/rrset?name=a", "ListResourceRecordSets", false],
  ["POST", "tags/hostedzone/Z1", "ChangeTagsForResource", true],
  ["POST", "tags/hostedzone", "ListTagsForResources", false],
])("reads Route 53's %s %s as %s", (method, path, action, mutating) => {
  const call = callOf("route53", method, `/2013-04-01/${path}`)
  expect([call.action, Call.isMutating(call)]).toEqual([action, mutating])
})

it.effect("hides a new VPC from describes for a moment", () =>
  Effect.gen(function* () {
    const { ec2 } = strictLayer(2)
    yield* ec2("CreateVpc")
    expect(idsIn(yield* ec2("DescribeVpcs"))).toEqual(["vpc-1"])
    expect(yield* Effect.flip(ec2("DescribeVpcs&VpcId.1=vpc-0"))).toMatchObject({ code: "InvalidVpcID.NotFound" })
    yield* TestClock.adjust("300 millis")
    expect(idsIn(yield* ec2("DescribeVpcs"))).toEqual(["vpc-0", "vpc-1"])
  }),
)

it.effect("cuts describes into pages", () =>
  Effect.gen(function* () {
    const { ec2 } = strictLayer(7)
    const first = yield* ec2("DescribeVpcs&MaxResults=5")
    const second = yield* ec2(`DescribeVpcs&MaxResults=5&NextToken=${/<nextToken>(.*?)</.exec(first)?.[1]}`)
    expect(idsIn(first)).toHaveLength(5)
    expect(idsIn(second)).toEqual(["vpc-5", "vpc-6"])
    expect(second).not.toContain("nextToken")
  }),
)

it.effect.each([
  { code: "InvalidBucketName", call: callOf("s3", "PUT", "/Bad_Name/") },
  { code: "MalformedPolicy", call: callOf("s3", "PUT", "/bucket/?policy=", "{") },
  { code: "ValidationError", call: callOf("iam", "POST", "/", `Action=CreateRole&RoleName=${"r".repeat(65)}`) },
  { code: "MalformedPolicyDocument", call: callOf("iam", "POST", "/", "Action=PutRolePolicy&PolicyDocument={}") },
])("answers $code where moto would not", ({ code, call }) =>
  Effect.map(Effect.flip(strictLayer(0).send(call)), (refusal) => expect(refusal).toMatchObject({ code })),
)

it("spends faults in order, each on its own action", () => {
  const faults = new Faults()
  faults.inject({ action: "CreateVpc", fault: "throttle", times: 2 })
  faults.inject({ action: "CreateVpc", fault: "deny" })
  const taken = ["DeleteVpc", "CreateVpc", "CreateVpc", "CreateVpc", "CreateVpc"].map((action) => faults.take(action))
  expect(taken).toEqual([undefined, "throttle", "throttle", "deny", undefined])
})

it("takes a star in a fault's action for any text, and a dot for itself", () => {
  const faults = new Faults()
  faults.inject({ action: "*.insert", fault: "throttle", times: 9 })
  const actions = ["compute.networks.insert", "reinsert", "compute.networks.insertAll"]
  expect(actions.map((action) => faults.take(action))).toEqual(["throttle", undefined, undefined])
})
