import { Effect } from "effect"
import { json } from "../../system/Http.js"
import * as Arn from "../Arn.js"
import type { Call } from "../Call.js"
import * as Key from "../Key.js"
import * as Policy from "../Policy.js"
import { guard, on, Refusal, type Rule } from "../Rule.js"

const inKms = (actions: ReadonlyArray<string>) => actions.map((action) => `kms:${action}`)
const keyIdOf = ({ params }: Call) => params.get("KeyId") ?? ""

const uses = ["CreateGrant", "Encrypt", "Decrypt", "GenerateDataKey", "GenerateDataKeyWithoutPlaintext"]
const changes = ["ScheduleKeyDeletion", "EnableKey", "DisableKey", "TagResource", "UpdateKeyDescription"]
const rotation = ["EnableKeyRotation", "DisableKeyRotation"]
const acrossAccounts = [...uses, "DescribeKey", "ListGrants", "RevokeGrant", "RetireGrant", "GetKeyRotationStatus"]

const deletionWindow = guard(["kms:ScheduleKeyDeletion"], ({ params }) => {
  const days = Number(params.get("PendingWindowInDays") ?? 30)
  return days >= 7 && days <= 30
    ? Effect.void
    : new Refusal({ code: "ValidationException", message: "PendingWindowInDays must be between 7 and 30" })
})

/** KMS does not tell a stranger whether a key exists. */
const access: Rule = (call, next, moto) =>
  Effect.gen(function* () {
    const arn = call.service === "kms" ? Arn.parse(keyIdOf(call)) : undefined
    if (!arn) return yield* next
    if (arn.region !== call.region) {
      return yield* new Refusal({ code: "NotFoundException", message: `Invalid arn ${arn.region}` })
    }
    const caller = yield* moto.principalOf(call.accessKey)
    if (arn.account === caller.account) return yield* next
    const key = acrossAccounts.includes(call.action) ? yield* Key.find(call, moto, keyIdOf(call)) : undefined
    if (key && (yield* Key.allows(key, [call.action], (name) => Policy.includes(name, caller)))) return yield* next
    const message =
      `User: ${caller.arn} is not authorized to perform: kms:${call.action} on this resource ` +
      "because the resource does not exist in this Region, or no resource-based policies allow access"
    return yield* new Refusal({ code: "AccessDeniedException", message })
  })

const state = guard(inKms([...uses, ...changes, ...rotation, "CancelKeyDeletion"]), (call, moto) =>
  Effect.gen(function* () {
    const key = call.params.has("KeyId") ? yield* Key.find(call, moto, keyIdOf(call)) : undefined
    if (!key) return
    const pending = key.state === "PendingDeletion"
    if (pending !== (call.action === "CancelKeyDeletion")) {
      const message = `${key.arn} is ${pending ? "" : "not "}pending deletion.`
      return yield* new Refusal({ code: "KMSInvalidStateException", message })
    }
    if (key.state === "Disabled" && !changes.includes(call.action)) {
      return yield* new Refusal({ code: "DisabledException", message: `${key.arn} is disabled.` })
    }
  }),
)

/** Only a repeat in every respect gives the same grant: the name alone is not unique. */
const namedGrants = on(["kms:CreateGrant"], (call, next, moto) =>
  Effect.gen(function* () {
    const key = call.params.has("Name") ? yield* Key.find(call, moto, keyIdOf(call)) : undefined
    const fields = ["Name", "GranteePrincipal", "RetiringPrincipal", "Operations", "Constraints"] as const
    const textOf = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value) ?? null))
    const same = (key ? yield* Key.grantsOf(key) : []).find((grant) =>
      fields.every((field) => textOf(grant[field]) === call.params.get(field)),
    )
    return same ? json(200, { GrantId: same.GrantId, GrantToken: same.GrantId }) : yield* next
  }),
)

/** moto looks for a key in the caller's account, whatever its ARN says, and some of its actions take only an id. */
const inTheKeysAccount: Rule = (call, next, moto) => {
  const arn = call.service === "kms" ? Arn.parse(keyIdOf(call)) : undefined
  if (!arn) return next
  const body = Buffer.from(call.body.toString().replace(keyIdOf(call), () => arn.resource.replace(/^key\//, "")))
  return moto.send({ ...call, body, headers: { ...call.headers, "x-moto-account-id": arn.account } })
}

/** What a key's state allows, repeatable grants, and keys in other accounts. */
export const rules: ReadonlyArray<Rule> = [deletionWindow, access, state, namedGrants, inTheKeysAccount]
