import { Effect } from "effect"
import * as Policy from "../Policy.js"
import { guard, Refusal, type Rule } from "../Rule.js"

const check = (document: string | null, code: string) =>
  Policy.statementsOf(document).length > 0
    ? Effect.void
    : new Refusal({ code, message: "A policy must be JSON with at least one statement." })

/** Policy documents must be well formed. */
export const rules: ReadonlyArray<Rule> = [
  guard(["s3:PutBucketPolicy"], ({ body }) => check(body.toString(), "MalformedPolicy")),
  guard(["iam:CreateRole"], ({ params }) => check(params.get("AssumeRolePolicyDocument"), "MalformedPolicyDocument")),
  guard(["iam:UpdateAssumeRolePolicy", "iam:PutRolePolicy", "iam:PutUserPolicy"], ({ params }) =>
    check(params.get("PolicyDocument"), "MalformedPolicyDocument"),
  ),
]
