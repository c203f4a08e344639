import { CloudError } from "@infra/core"
import { messageOf } from "@infra/core/internal"
import { Option, Schema } from "effect"

const decodeFailure = Schema.decodeUnknownOption(
  Schema.Struct({
    name: Schema.String,
    $metadata: Schema.optional(Schema.Struct({ httpStatusCode: Schema.optional(Schema.Number) })),
  }),
)

/** The code on the wire. The SDK adds a suffix for some services, and AWS spells `Id` both ways. */
const codeOf = (name: string): string => name.replace(/Exception$/, "").toLowerCase()

const kinds: ReadonlyArray<readonly [RegExp, CloudError["kind"]]> = [
  [
    /^(requestlimitexceeded|throttling|toomanyrequests|slowdown|requestthrottled|priorrequestnotcomplete)$/,
    "Throttled",
  ],
  [/limitexceeded$|^toomanybuckets$/, "Quota"],
  [/^(dependencyviolation|deleteconflict|resourceinuse)$/, "InUse"],
  [/^bucketnotempty$/, "NotEmpty"],
  [/notfound$|^nosuch|^(bucketalreadyownedbyyou|entityalreadyexists|resource\.alreadyassociated)$/, "Unsettled"],
  [/^(operationaborted|concurrentmodification)$/, "Unsettled"],
  [/^(accessdenied|unauthorizedoperation|authfailure|invalidclienttokenid|expiredtoken|optinrequired)/, "Denied"],
]

const kindOf = (code: string, status: number | undefined): CloudError["kind"] => {
  if (code === "credentialsprovidererror") return "Denied"
  // A reset or a timeout has no status: the call may or may not have been carried out.
  if (status === undefined) return "Unavailable"
  const known = kinds.find(([pattern]) => pattern.test(code))?.[1]
  if (known) return known
  if (status === 429) return "Throttled"
  if (status === 401 || status === 403) return "Denied"
  return status >= 400 && status < 500 && status !== 408 ? "Invalid" : "Unavailable"
}

/** `action` is named as in IAM, such as `ec2:CreateVpc`, so that a denial says what to allow. */
export const classify = (action: string, cause: unknown): CloudError => {
  const failure = Option.getOrUndefined(decodeFailure(cause))
  // Further lines can quote the signed request, session token and all.
  const [summary = ""] = messageOf(cause).split(/\n| Encoded authorization failure message/)
  return new CloudError({
    kind: kindOf(codeOf(failure?.name ?? ""), failure?.$metadata?.httpStatusCode),
    message: `${action} failed: ${failure?.name ?? "Error"}: ${summary.slice(0, 400)}`,
    cause,
  })
}

export const hasCode = (error: unknown, codes: ReadonlyArray<string>): boolean => {
  const failure = error instanceof CloudError ? Option.getOrUndefined(decodeFailure(error.cause)) : undefined
  return failure !== undefined && codes.some((code) => codeOf(code) === codeOf(failure.name))
}
