import { paginateListRoles } from "@aws-sdk/client-iam"
import { Effect } from "effect"
import { guard, Refusal, type Rule } from "../Rule.js"
import * as Sdk from "../Sdk.js"

const limit = (action: string, field: string, pattern: RegExp): Rule =>
  guard([action], ({ params }) => {
    const value = params.get(field)
    return value === null || pattern.test(value)
      ? Effect.void
      : new Refusal({ code: "ValidationError", message: `The value of ${field} must match ${pattern.source}` })
  })

const roleNamesIgnoreCase = guard(["iam:CreateRole"], (call, moto) =>
  Effect.gen(function* () {
    const name = call.params.get("RoleName")
    const taken = yield* Sdk.iam(moto.as(call), async (client) => {
      for await (const { Roles = [] } of paginateListRoles({ client }, {})) {
        if (Roles.some(({ RoleName }) => RoleName?.toLowerCase() === name?.toLowerCase())) return true
      }
      return false
    })
    if (taken) return yield* new Refusal({ status: 409, code: "EntityAlreadyExists", message: `Role ${name} exists.` })
  }),
)

/** The limits on tags in the query APIs, whose fields end in `Tag.1.Key` or `Tags.member.1.Key`. */
const tagLimits: Rule = ({ params, service }, next) => {
  const parts = (part: string) =>
    [...params].filter(([field]) => new RegExp(`\\b(Tag|Tags\\.member)\\.\\d+\\.${part}$`).test(field))
  const keys = parts("Key")
  const fits =
    keys.length <= 50 &&
    keys.every(([, key]) => key.length <= 128) &&
    parts("Value").every(([, value]) => value.length <= 256)
  const code = service === "ec2" ? "InvalidParameterValue" : "ValidationError"
  return fits ? next : new Refusal({ code, message: "At most 50 tags, with keys of 128 and values of 256 characters." })
}

/** The limits on names and tags. */
export const rules: ReadonlyArray<Rule> = [
  limit("iam:CreateRole", "RoleName", /^[\w+=,.@-]{1,64}$/),
  limit("iam:PutRolePolicy", "PolicyName", /^[\w+=,.@-]{1,128}$/),
  limit("iam:CreateUser", "UserName", /^[\w+=,.@-]{1,64}$/),
  limit("iam:PutUserPolicy", "PolicyName", /^[\w+=,.@-]{1,128}$/),
  limit("elasticloadbalancing:CreateLoadBalancer", "Name", /^(?!internal-|-)[A-Za-z0-9-]{1,32}(?<!-)$/),
  limit("sts:AssumeRole", "RoleSessionName", /^[\w+=,.@-]{2,64}$/),
  limit("sts:AssumeRole", "ExternalId", /^[\w+=,.@:/-]{2,1224}$/),
  roleNamesIgnoreCase,
  tagLimits,
]
