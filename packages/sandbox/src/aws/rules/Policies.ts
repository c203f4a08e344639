import { Effect, Option, Schema } from "effect"
import { guard, Refusal, type Rule } from "../Rule.js"

const Statement = Schema.Struct({ Effect: Schema.Literal("Allow", "Deny") })
const decode = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Struct({ Statement: Schema.Union(Statement, Schema.NonEmptyArray(Statement)) })),
)

const check = (document: string | null, code: string) =>
  Option.isSome(decode(document))
    ? Effect.void
    : new Refusal({ code, message: "A policy must be JSON with at least one statement." })

/** Policy documents must be well formed. What they allow is not evaluated. */
export const rules: ReadonlyArray<Rule> = [
  guard(["s3:PutBucketPolicy"], ({ body }) => check(body.toString(), "MalformedPolicy")),
  guard(["iam:CreateRole"], ({ params }) => check(params.get("AssumeRolePolicyDocument"), "MalformedPolicyDocument")),
  guard(["iam:UpdateAssumeRolePolicy", "iam:PutRolePolicy"], ({ params }) =>
    check(params.get("PolicyDocument"), "MalformedPolicyDocument"),
  ),
]
