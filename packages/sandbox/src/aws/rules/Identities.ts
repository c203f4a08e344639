import { Effect } from "effect"
import * as Arn from "../Arn.js"
import * as Policy from "../Policy.js"
import { guard, on, Refusal, type Rule } from "../Rule.js"
import * as Sdk from "../Sdk.js"
import { edited } from "../Xml.js"

/** moto takes all the keys that it did not issue for one user. */
const ownPrincipal = on(["sts:GetCallerIdentity"], (call, next, moto) =>
  Effect.zipWith(next, moto.principalOf(call.accessKey), (reply, { arn }) =>
    edited(reply, (xml) =>
      xml.replace(/<Arn>[^<]*/, () => `<Arn>${arn}`).replace("AKIAIOSFODNN7EXAMPLE", () => call.accessKey),
    ),
  ),
)

/** A role that does not exist can be assumed: that is the only way into another account. */
const externalId = guard(["sts:AssumeRole"], (call, moto) =>
  Effect.gen(function* () {
    const arn = Arn.parse(call.params.get("RoleArn") ?? "")
    if (!arn) return
    const found = yield* Sdk.iam(yield* moto.enter(arn.account, call.region), (iam) =>
      iam.getRole({ RoleName: Arn.nameOf(arn) }),
    ).pipe(Sdk.absentOn("NoSuchEntityException"))
    if (!found) return
    const trusted = Policy.allowing(decodeURIComponent(found.Role?.AssumeRolePolicyDocument ?? ""), "sts:AssumeRole")
    const given = call.params.get("ExternalId")
    if (trusted.some((statement) => Policy.demanded(statement, "sts:ExternalId")?.includes(given) ?? true)) return
    const caller = yield* moto.principalOf(call.accessKey)
    const message = `User: ${caller.arn} is not authorized to perform: sts:AssumeRole on resource: ${found.Role?.Arn}`
    return yield* new Refusal({ status: 403, code: "AccessDenied", message })
  }),
)

const userWithKeys = guard(["iam:DeleteUser"], (call, moto) =>
  Effect.gen(function* () {
    const UserName = call.params.get("UserName") ?? ""
    const keys = yield* Sdk.iam(moto.as(call), (iam) => iam.listAccessKeys({ UserName })).pipe(
      Sdk.absentOn("NoSuchEntityException"),
    )
    if (!keys?.AccessKeyMetadata?.length) return
    const message = "Cannot delete entity, must delete access keys first."
    return yield* new Refusal({ status: 409, code: "DeleteConflict", message })
  }),
)

/** Who a caller is and may become, and what must go before a user. */
export const rules: ReadonlyArray<Rule> = [ownPrincipal, externalId, userWithKeys]
