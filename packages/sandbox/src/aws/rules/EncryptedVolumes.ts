import { Effect } from "effect"
import { withFields } from "../Call.js"
import * as Key from "../Key.js"
import * as Policy from "../Policy.js"
import { on, Refusal, type Rule } from "../Rule.js"
import * as Sdk from "../Sdk.js"

/** What EBS does with a key in the caller's name. */
const operations = ["CreateGrant", "Decrypt", "GenerateDataKeyWithoutPlaintext"]

/**
 * AWS accepts the call and then drops the volume; here the refusal comes at once. A policy that names a whole account
 * leaves the decision to IAM, and no caller is taken to have a right to any key there.
 */
const usableKey: Rule = (call, next, moto) =>
  Effect.gen(function* () {
    const id = call.params.get("KmsKeyId")
    if (!id || id === "alias/aws/ebs") return yield* next
    const refuse = (code: string, why: string) => new Refusal({ code, message: `The KMS key ${id} ${why}.` })
    const key = yield* Key.find(call, moto, id)
    if (!key) return yield* refuse("InvalidKMSKey.NotFound", "does not exist")
    if (key.state !== "Enabled") return yield* refuse("InvalidKMSKey.InvalidState", `is in the state ${key.state}`)
    const caller = yield* moto.principalOf(call.accessKey)
    const allowed =
      (yield* Key.allows(key, operations, (name) => Policy.names(name, caller))) ||
      (yield* Sdk.kms(moto.as(call), Key.managedByAws)).includes(key.id)
    if (!allowed) return yield* refuse("AuthFailure", `does not grant ${operations.join(", ")} to ${caller.arn}`)
    // A volume names its key by ARN, however it was given.
    return yield* moto.send(withFields(call, { KmsKeyId: key.arn }))
  })

/** A volume is made only with a key that its maker may use. */
export const rules: ReadonlyArray<Rule> = [on(["ec2:CreateVolume"], usableKey)]
