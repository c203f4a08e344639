import { Data, Effect } from "effect"
import type { SandboxError } from "../SandboxError.js"
import { json, type Reply } from "../system/Http.js"
import type { Call } from "./Call.js"
import type { Moto } from "./Moto.js"
import { escaped } from "./Xml.js"

/** An error that AWS would answer with. */
export class Refusal extends Data.TaggedError("Refusal")<{
  readonly code: string
  readonly message: string
  /** Default: 400. */
  readonly status?: number
}> {}

type Answer = Effect.Effect<Reply, Refusal | SandboxError>

/** One way in which AWS is stricter than moto. It refuses the call, or runs `next` and may change the reply. */
export type Rule = (call: Call, next: Answer, moto: Moto) => Answer

/** Limits a rule to calls such as `ec2:DeleteVpc`. */
export const on =
  (actions: ReadonlyArray<string>, rule: Rule): Rule =>
  (call, next, moto) =>
    actions.includes(`${call.service}:${call.action}`) ? rule(call, next, moto) : next

/** A rule that only looks before the call, and lets it through unless `check` fails. */
export const guard = (
  actions: ReadonlyArray<string>,
  check: (call: Call, moto: Moto) => Effect.Effect<void, Refusal | SandboxError>,
): Rule => on(actions, (call, next, moto) => Effect.zipRight(check(call, moto), next))

/** Passes a call through each rule, the first outermost, and then to moto. */
export const answer = (rules: ReadonlyArray<Rule>, call: Call, moto: Moto): Answer =>
  rules.reduceRight<Answer>((next, rule) => Effect.suspend(() => rule(call, next, moto)), moto.send(call))

export const speaksJson = (service: string): boolean => ["kms", "tagging", "servicequotas"].includes(service)

/** A refusal in the form that the service's SDK expects. */
export const replyOf = (service: string, { code, message, status = 400 }: Refusal): Reply => {
  if (speaksJson(service)) return json(status, { __type: code, message })
  const error = `<Error><Code>${code}</Code><Message>${escaped(message)}</Message></Error>`
  const forms: Readonly<Record<string, string>> = { s3: error, ec2: `<Response><Errors>${error}</Errors></Response>` }
  const body = Buffer.from(forms[service] ?? `<ErrorResponse>${error}</ErrorResponse>`)
  return { status, headers: { "content-type": "text/xml" }, body }
}
