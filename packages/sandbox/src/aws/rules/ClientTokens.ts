import { Effect } from "effect"
import type { Reply } from "../../system/Http.js"
import { Refusal, type Rule } from "../Rule.js"

/** EC2 answers a repeated `ClientToken` as it did the first time, even when what it made has since been deleted. */
export const makeRules = (): ReadonlyArray<Rule> => {
  const answered = new Map<string, { readonly form: string; readonly reply: Reply }>()

  const once: Rule = (call, next, moto) =>
    Effect.gen(function* () {
      const token = call.params.get("ClientToken")
      if (call.service !== "ec2" || !token) return yield* next
      if (token.length > 64) {
        return yield* new Refusal({
          code: "InvalidParameterValue",
          message: "A ClientToken has at most 64 characters.",
        })
      }
      const key = [(yield* moto.principalOf(call.accessKey)).account, call.region, call.action, token].join("/")
      const form = call.params.toString()
      const first = answered.get(key)
      if (!first) return yield* Effect.tap(next, (reply) => reply.status === 200 && answered.set(key, { form, reply }))
      if (first.form === form) return first.reply
      const message = `The client token ${token} was used before with other arguments.`
      return yield* new Refusal({ code: "IdempotentParameterMismatch", message })
    })

  return [once]
}
