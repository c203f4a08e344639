import { expect, test } from "vitest"
import { classify, hasCode } from "../src/Errors.js"

const failure = (name, httpStatusCode, message = "no") =>
  Object.assign(new Error(message), { name, $metadata: { httpStatusCode } })

test.each([
  ["TimeoutError", undefined, "Unavailable"],
  ["InternalError", 500, "Unavailable"],
  ["RequestLimitExceeded", 503, "Throttled"],
  ["LimitExceededException", 409, "Quota"],
  ["VpcLimitExceeded", 400, "Quota"],
  ["InvalidVpcID.NotFound", 400, "Unsettled"],
  ["DependencyViolation", 400, "InUse"],
  ["BucketNotEmpty", 409, "NotEmpty"],
  ["UnauthorizedOperation", 403, "Denied"],
  ["CredentialsProviderError", undefined, "Denied"],
  ["BucketAlreadyExists", 409, "Invalid"],
])("%s with status %s is %s", (name, status, kind) => expect(classify("a:B", failure(name, status)).kind).toBe(kind))

test("codes match whatever their case and suffix", () => {
  expect(hasCode(classify("a:B", failure("NoSuchEntityException", 404)), ["NoSuchEntity"])).toBe(true)
  expect(hasCode(classify("a:B", failure("InvalidVpcId.NotFound", 400)), ["InvalidVpcID.NotFound"])).toBe(true)
  expect(hasCode(classify("a:B", failure("AccessDenied", 403)), ["NoSuchEntity"])).toBe(false)
})

test("a quoted request stays out of the message", () => {
  const { message } = classify(
    "iam:GetRole",
    failure("SignatureDoesNotMatch", 403, "Bad signature.\nx-amz-security-token:secret"),
  )
  expect(message).toBe("iam:GetRole failed: SignatureDoesNotMatch: Bad signature.")
})
