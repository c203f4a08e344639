import { expect, test } from "vitest"
import { documentOf, federatedTrust, folderAccess, says } from "../src/Policies.js"

const provider = "arn:aws:iam::123456789012:oidc-provider/issuer.example/shoots/a"
const fromIam = (statements) => encodeURIComponent(documentOf(statements))

test("a folder's policy reaches and lists nothing beside the folder", () => {
  expect(folderAccess("aws", { bucket: "b", prefix: "clusters/shop" })).toMatchObject([
    { Action: "s3:GetBucketLocation", Resource: "arn:aws:s3:::b" },
    { Action: "s3:ListBucket", Condition: { StringLike: { "s3:prefix": "clusters/shop/*" } } },
    { Resource: "arn:aws:s3:::b/clusters/shop/*" },
  ])
})

test("wildcards and variables in a prefix stay text", () => {
  expect(folderAccess("aws", { bucket: "b", prefix: "*?$" })[2]).toMatchObject({
    Resource: `arn:aws:s3:::b/\${*}\${?}\${$}/*`,
  })
})

test("a federated role trusts exactly its subjects, with tokens meant for STS", () => {
  expect(federatedTrust(provider, ["a", "b", "a"])).toEqual([
    {
      Effect: "Allow",
      Principal: { Federated: provider },
      Action: "sts:AssumeRoleWithWebIdentity",
      Condition: {
        StringEquals: { "issuer.example/shoots/a:aud": "sts.amazonaws.com", "issuer.example/shoots/a:sub": ["a", "b"] },
      },
    },
  ])
})

test("IAM's own layout of a policy is no drift, but anything more is", () => {
  const wanted = [{ Action: ["a", "b"], Resource: ["r"] }]
  expect(says(fromIam([{ Resource: "r", Action: ["b", "a"] }]), wanted)).toBe(true)
  expect(says(fromIam([{ Resource: "r", Action: ["a", "b", "c"] }]), wanted)).toBe(false)
  expect(says(fromIam([...wanted, { Action: "*" }]), wanted)).toBe(false)
  expect(says("%7Bbroken", wanted)).toBe(false)
  expect(says(undefined, wanted)).toBe(false)
})
