import { expect, test } from "vitest"
import { classify, hasCode } from "../src/Errors.js"

const failure = (name, httpStatusCode, message = "no") =>
  Object.assign(new Error(message), { name, $metadata: { httpStatusCode } })

test.each([
  ["TimeoutError", undefined, "Unavailable"],
  ["InternalError", 500, "Unavailable"],
  ["RequestLimitExceeded", 503, "Throttled"],
  ["VpcLimitExceeded", 400, "Quota"],
  ["InvalidVpcID.NotFound", 400, "Unsettled"],
  ["DependencyViolation", 400, "InUse"],
  ["BucketNotEmpty", 409, "NotEmpty"],
  ["UnauthorizedOperation", 403, "Denied"],
  ["CredentialsProviderError", undefined, "Denied"],
  ["BucketAlreadyExists", 409, "Invalid"],
])("%s with status %s is %s", (name, status, kind) => expect(classify("a:B", failure(name, status)).kind).toBe(kind))

test.each([
  ["iam:CreateRole", "LimitExceededException", "Quota"],
  ["kms:CreateGrant", "LimitExceededException", "Quota"],
  ["tag:GetResources", "LimitExceededException", "Throttled"],
  ["tag:GetResources", "ThrottledException", "Throttled"],
  ["kms:CreateGrant", "InvalidArnException", "Unsettled"],
  ["kms:DescribeKey", "InvalidArnException", "Invalid"],
  ["kms:DescribeKey", "AccessDeniedException", "Denied"],
  ["kms:CreateKey", "KMSInternalException", "Unavailable"],
  ["iam:CreateRole", "MalformedPolicyDocumentException", "Unsettled"],
  ["iam:PutRolePolicy", "MalformedPolicyDocumentException", "Invalid"],
  ["route53:CreateHostedZone", "TooManyHostedZones", "Quota"],
  ["route53:CreateHostedZone", "ConflictingDomainExists", "Invalid"],
  ["route53:AssociateVPCWithHostedZone", "LimitsExceeded", "Quota"],
  ["route53:ChangeResourceRecordSets", "PriorRequestNotComplete", "Throttled"],
  ["route53:DeleteHostedZone", "HostedZoneNotEmpty", "InUse"],
  ["ec2:DeleteVpcEndpointServiceConfigurations", "ExistingVpcEndpointConnections", "InUse"],
])("%s failing with %s is %s", (action, name, kind) => expect(classify(action, failure(name, 400)).kind).toBe(kind))

test("a quota is named, with its code where that is known", () => {
  expect(classify("ec2:CreateVpc", failure("VpcLimitExceeded", 400)).message).toContain(
    "VPCs per region (vpc L-F678F1CE)",
  )
  expect(classify("iam:CreateRole", failure("LimitExceededException", 409)).message).toContain("roles per account")
})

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
