import { Json, type Kind } from "@infra/core"
import { decoderOf, Rules } from "@infra/core/internal"
import { Either, Schema } from "effect"
import jsonPatch from "fast-json-patch"
import type { Verdict } from "./Webhook.js"

const RawObject = Schema.optional(Schema.NullOr(Schema.Record({ key: Schema.String, value: Schema.Unknown })))

export const Request = Schema.Struct({
  uid: Schema.String,
  operation: Schema.Literal("CREATE", "UPDATE", "DELETE", "CONNECT"),
  namespace: Schema.optional(Schema.String),
  name: Schema.optional(Schema.String),
  userInfo: Schema.optional(
    Schema.Struct({ username: Schema.optional(Schema.String), groups: Schema.optional(Schema.Array(Schema.String)) }),
  ),
  dryRun: Schema.optional(Schema.Boolean),
  object: RawObject,
  oldObject: RawObject,
})
export type Request = typeof Request.Type

const Review = Schema.Struct({
  apiVersion: Schema.Literal("admission.k8s.io/v1"),
  kind: Schema.Literal("AdmissionReview"),
  request: Request,
})

export interface Response {
  readonly allowed: boolean
  readonly status?: {
    readonly code: number
    readonly message: string
    readonly reason?: string
    readonly details?: {
      readonly group: string
      readonly kind: string
      readonly name: string
      readonly causes: ReadonlyArray<{ readonly reason: string; readonly field: string; readonly message: string }>
    }
  }
  readonly patchType?: "JSONPatch"
  readonly patch?: string
  readonly warnings?: ReadonlyArray<string> | undefined
}

export const envelope = (uid: string, response: Response): object => ({
  apiVersion: "admission.k8s.io/v1",
  kind: "AdmissionReview",
  response: { uid, ...response },
})

export const allowed: Response = { allowed: true }

export const refused = (code: number, message: string): Response => ({ allowed: false, status: { code, message } })

const decode = decoderOf(Review)

const notAReview = Either.left(refused(400, "the body is not an admission.k8s.io/v1 AdmissionReview with a request"))

/** The request in the text of a review, or the refusal of any other text. */
export const requestIn = (text: string): Either.Either<Request, Response> => {
  try {
    const review = decode(JSON.parse(text))
    return Either.isRight(review) ? Either.right(review.right.request) : notAReview
  } catch {
    return notAReview
  }
}

/** The patch is made from the object as it came, so fields that our schema does not know are never touched. */
export const patched = (raw: Json.JsonObject, defaults: object): Response => {
  const operations = jsonPatch.compare(raw, Json.merge(raw, defaults) ?? {})
  if (operations.length === 0) return allowed
  return { allowed: true, patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(operations)).toString("base64") }
}

const maxFaults = 100

export const judged = (resource: Kind.Resource, name: string, { faults: all, warnings }: Verdict): Response => {
  const faults = all.slice(0, maxFaults)
  const advice = warnings?.length ? { warnings } : {}
  if (faults.length === 0) return { allowed: true, ...advice }
  const causes = faults.map(({ field, value, problem }) => ({
    reason: "FieldValueInvalid",
    field,
    message: `Invalid value: ${JSON.stringify(value) ?? "(absent)"}: ${problem}`,
  }))
  const { group, kind } = resource
  const message = `${kind} "${name}" is invalid: ${Rules.describe(faults)}${all.length > maxFaults ? `; and ${all.length - maxFaults} more` : ""}`
  return {
    allowed: false,
    status: { code: 422, reason: "Invalid", message, details: { group, kind, name, causes } },
    ...advice,
  }
}
