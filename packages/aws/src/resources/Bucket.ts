import type { BucketLocationConstraint } from "@aws-sdk/client-s3"
import { type CloudResource, type Found, Json, type Update } from "@infra/core"
import { Effect } from "effect"
import { hasCode } from "../Errors.js"
import { tolerate } from "../Service.js"
import type { Session } from "../Session.js"
import { ownerTagOf, tagsOf } from "../Tags.js"

export const purpose = "backups"

const PublicAccessBlockConfiguration = {
  BlockPublicAcls: true,
  IgnorePublicAcls: true,
  BlockPublicPolicy: true,
  RestrictPublicBuckets: true,
}

const ServerSideEncryptionConfiguration = {
  Rules: [{ ApplyServerSideEncryptionByDefault: { SSEAlgorithm: "AES256" as const } }],
}

export const make = (session: Session, region: string): CloudResource => {
  const s3 = session.s3(region)
  // Bucket names are global, so every call says whose bucket it must be.
  const at = (Bucket: string) => ({ Bucket, ExpectedBucketOwner: session.accountId })

  const makePrivate = (name: string) =>
    Effect.gen(function* () {
      const current = yield* s3
        .read("GetBucketPublicAccessBlock", (client, abort) => client.getPublicAccessBlock(at(name), abort))
        .pipe(tolerate("NoSuchPublicAccessBlockConfiguration"))
      if (Json.contains(current, { PublicAccessBlockConfiguration })) return []
      const apply = s3.change("PutBucketPublicAccessBlock", (client, abort) =>
        client.putPublicAccessBlock({ ...at(name), PublicAccessBlockConfiguration }, abort),
      )
      return [{ description: "block public access", apply }]
    })

  const encrypt = (name: string) =>
    Effect.gen(function* () {
      const current = yield* s3
        .read("GetEncryptionConfiguration", (client, abort) => client.getBucketEncryption(at(name), abort))
        .pipe(tolerate("ServerSideEncryptionConfigurationNotFoundError"))
      // Any default encryption will do: an account's policy may insist on a key of its own.
      if (current?.ServerSideEncryptionConfiguration?.Rules?.some((rule) => rule.ApplyServerSideEncryptionByDefault))
        return []
      const apply = s3.change("PutEncryptionConfiguration", (client, abort) =>
        client.putBucketEncryption({ ...at(name), ServerSideEncryptionConfiguration }, abort),
      )
      return [{ description: "turn on encryption", apply }]
    })

  const found = (name: string, tag: string | undefined): Found => ({
    id: name,
    tag,
    updates: () => Effect.zipWith(makePrivate(name), encrypt(name), (a, b): Array<Update> => [...a, ...b]),
    // It is never emptied: S3 refuses to delete a bucket that holds files, and then it stays.
    delete: s3
      .change("DeleteBucket", (client, abort) => client.deleteBucket(at(name), abort))
      .pipe(tolerate("NoSuchBucket"), Effect.asVoid),
  })

  return {
    purpose,
    noun: "bucket",
    wanted: [PublicAccessBlockConfiguration, ServerSideEncryptionConfiguration],
    consistencyWindow: session.consistencyWindow,
    uniqueName: true,
    holdsData: true,
    observe: ({ name }) =>
      s3
        .read("GetBucketTagging", (client, abort) => client.getBucketTagging(at(name), abort))
        .pipe(
          tolerate("NoSuchTagSet"),
          Effect.map((answer) => [found(name, ownerTagOf(answer?.TagSet))]),
          Effect.catchIf(
            (error) => hasCode(error, ["NoSuchBucket"]),
            () => Effect.succeed([]),
          ),
        ),
    create: (claim) => {
      // S3 refuses to be told the one region that needs no telling.
      const LocationConstraint = region === "us-east-1" ? undefined : (region as BucketLocationConstraint)
      const request = { Bucket: claim.name, CreateBucketConfiguration: { LocationConstraint, Tags: tagsOf(claim) } }
      return Effect.as(
        s3.change("CreateBucket", (client, abort) => client.createBucket(request, abort)),
        claim.name,
      )
    },
  }
}
