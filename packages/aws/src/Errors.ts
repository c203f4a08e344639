import { CloudError } from "@infra/core"
import { messageOf } from "@infra/core/internal"
import { Option, Schema } from "effect"
import { quotaOf } from "./quotas/Names.js"

const decodeFailure = Schema.decodeUnknownOption(
  Schema.Struct({
    name: Schema.String,
    $metadata: Schema.optional(Schema.Struct({ httpStatusCode: Schema.optional(Schema.Number) })),
  }),
)

/** The code on the wire. The SDK adds a suffix for some services, and AWS spells `Id` both ways. */
const codeOf = (name: string): string => name.replace(/Exception$/, "").toLowerCase()

/** The first match counts. A third item limits a row to some actions, where the code means other things elsewhere. */
const kinds: ReadonlyArray<readonly [code: RegExp, kind: CloudError["kind"], action?: RegExp]> = [
  [/^limitexceeded$/, "Quota", /^(iam|kms):/],
  // A principal that was made a moment ago is taken for a malformed one.
  [/^invalidarn$/, "Unsettled", /^kms:CreateGrant$/],
  [/^malformedpolicydocument$/, "Unsettled", /^iam:(CreateRole|UpdateAssumeRolePolicy)$/],
  // A key's state is read before it is used, so these mean that a change of state has not spread yet.
  [/^(disabled|kmsinvalidstate)$/, "Unsettled", /^kms:/],
  [/^(invalidstate|incorrectstate)$/, "Unsettled", /^ec2:(Accept|Reject)VpcEndpointConnections$/],
  [/^((request)?(limitexceeded|throttled)|throttling|toomanyrequests|slowdown|priorrequestnotcomplete)$/, "Throttled"],
  [/limits?exceeded$|^toomany/, "Quota"],
  [/^(dependencyviolation|deleteconflict|resourceinuse|hostedzonenotempty|existingvpcendpointconnections)$/, "InUse"],
  [/^bucketnotempty$/, "NotEmpty"],
  [/notfound$|^nosuch|^(bucketalreadyownedbyyou|entityalreadyexists|resource\.alreadyassociated)$/, "Unsettled"],
  [/^(operationaborted|concurrentmodification|entitytemporarilyunmodifiable|invalidvpcid)$/, "Unsettled"],
  [/^(accessdenied|unauthorizedoperation|notauthorized|optinrequired)/, "Denied"],
  [/^(authfailure|invalidclienttokenid|unrecognizedclient|expiredtoken)/, "Denied"],
  [/^(kmsinternal|dependencytimeout)$/, "Unavailable"],
]

const kindOf = (action: string, code: string, status: number | undefined): CloudError["kind"] => {
  if (code === "credentialsprovidererror") return "Denied"
  // A reset or a timeout has no status: the call may or may not have been carried out.
  if (status === undefined) return "Unavailable"
  const known = kinds.find(([pattern, , only]) => pattern.test(code) && (only?.test(action) ?? true))?.[1]
  if (known) return known
  if (status === 429) return "Throttled"
  if (status === 401 || status === 403) return "Denied"
  return status >= 400 && status < 500 && status !== 408 ? "Invalid" : "Unavailable"
}

/** The SDK assumes a role in the middle of some other call, which must not get the blame. */
export class RoleNotAssumed extends Error {
  constructor(
    readonly role: string,
    cause: unknown,
  ) {
    super(`Could not assume ${role}`, { cause })
  }
}

/** `action` is named as in IAM, such as `ec2:CreateVpc`, so that a denial says what to allow. */
export const classify = (action: string, cause: unknown): CloudError => {
  if (cause instanceof RoleNotAssumed) {
    const { kind, message } = classify(`sts:AssumeRole of ${cause.role}`, cause.cause)
    return new CloudError({ kind, message, cause })
  }
  const { name = "Error", $metadata } = Option.getOrUndefined(decodeFailure(cause)) ?? {}
  // A parser's complaint quotes the answer, which can hold a new secret key.
  if ($metadata?.httpStatusCode === 200) {
    return new CloudError({ kind: "Unavailable", message: `${action} gave an answer that could not be read` })
  }
  const kind = kindOf(action, codeOf(name), $metadata?.httpStatusCode)
  const quota = kind === "Quota" ? quotaOf(action, name) : undefined
  // Further lines can quote the signed request, session token and all.
  const [summary = ""] = messageOf(cause).split(/\n| Encoded authorization failure message/)
  const message = `${action} failed${quota ? ` at the quota of ${quota}` : ""}: ${name}: ${summary.slice(0, 400)}`
  return new CloudError({ kind, message, cause })
}

/** The same for an error that another program met, of which we have only the text. */
export const refusalIn = (complaint: string): CloudError | undefined =>
  (complaint.match(/\b[A-Z][a-z]+[A-Z][A-Za-z]+(?=:)/g) ?? [])
    .map((name) => Object.assign(new Error(complaint), { name, $metadata: { httpStatusCode: 400 } }))
    .map((cause) => classify("The data plane's cloud controller", cause))
    .find(({ kind }) => kind === "Quota" || kind === "Denied")

export const hasCode = (error: unknown, codes: ReadonlyArray<string>): boolean => {
  const failure = error instanceof CloudError ? Option.getOrUndefined(decodeFailure(error.cause)) : undefined
  return failure !== undefined && codes.some((code) => codeOf(code) === codeOf(failure.name))
}
