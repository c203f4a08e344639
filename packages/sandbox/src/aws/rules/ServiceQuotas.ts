import { Effect } from "effect"
import { json } from "../../system/Http.js"
import { on, Refusal, type Rule } from "../Rule.js"

/** AWS's defaults, by service and code. Storage is in TiB. Nothing here enforces them. */
const defaults: Readonly<Record<string, number>> = {
  "vpc L-F678F1CE": 5,
  "vpc L-FE5A380F": 5,
  "vpc L-7E9ECCDB": 50,
  "ec2 L-0263D0A3": 5,
  "ec2 L-1216C47A": 5,
  "elasticloadbalancing L-69A177A2": 50,
  "ebs L-7A658B76": 50,
  "ebs L-D18FCD1D": 50,
  "ebs L-FD252861": 50,
  "ebs L-09BD8365": 20,
}

/** As in an account that has asked for more. */
const applied: typeof defaults = { "vpc L-F678F1CE": 20, "ec2 L-0263D0A3": 50, "ec2 L-1216C47A": 1024 }

const answerFrom = (action: string, values: typeof defaults) =>
  on([`servicequotas:${action}`], ({ params }) => {
    const [ServiceCode, QuotaCode] = [params.get("ServiceCode"), params.get("QuotaCode")]
    const Value = values[`${ServiceCode} ${QuotaCode}`]
    return Value === undefined
      ? new Refusal({ code: "NoSuchResourceException", message: "The specified resource does not exist." })
      : Effect.succeed(json(200, { Quota: { ServiceCode, QuotaCode, Value } }))
  })

/** moto knows only VPC's quotas, and cannot be asked for one default. */
export const rules: ReadonlyArray<Rule> = [
  answerFrom("GetServiceQuota", applied),
  answerFrom("GetAWSDefaultServiceQuota", defaults),
]
