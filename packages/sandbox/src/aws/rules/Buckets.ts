import { Effect } from "effect"
import { guard, on, Refusal, type Rule } from "../Rule.js"
import * as Sdk from "../Sdk.js"

const isBucketName = (name: string): boolean =>
  /^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/.test(name) && !name.includes("..") && !/^\d+(\.\d+){3}$/.test(name)

const validName = guard(["s3:CreateBucket"], ({ bucket = "" }) =>
  isBucketName(bucket) ? Effect.void : new Refusal({ code: "InvalidBucketName", message: "The bucket is not valid." }),
)

const tagsAtCreation = on(["s3:CreateBucket"], (call, next, moto) =>
  Effect.gen(function* () {
    const tags = /<Tags>(.+)<\/Tags>/s.exec(call.body.toString())?.[1]
    if (!tags) return yield* next
    // In us-east-1, creating a bucket that exists succeeds too, and must not hand its tags to the second caller.
    const existed = (yield* moto.send({ ...call, method: "HEAD", body: Buffer.alloc(0) })).status !== 404
    // With the tags alone in it, moto would take the configuration for a malformed one.
    const reply = yield* call.body.includes("<LocationConstraint>")
      ? next
      : moto.send({ ...call, body: Buffer.alloc(0) })
    if (reply.status !== 200 || existed) return reply
    const body = Buffer.from(`<Tagging><TagSet>${tags}</TagSet></Tagging>`)
    const tagged = yield* moto.send({ ...call, url: `/${call.bucket}?tagging`, body })
    if (tagged.status < 300) return reply
    yield* Sdk.s3(moto.as(call), (s3) => s3.deleteBucket({ Bucket: call.bucket }))
    return tagged
  }),
)

const expectedOwner: Rule = (call, next, moto) =>
  Effect.gen(function* () {
    const expected = call.headers["x-amz-expected-bucket-owner"]
    if (!expected || !call.bucket) return yield* next
    const asExpected = { ...call.headers, "x-moto-account-id": expected }
    const read = (method: string, url: string) => moto.send({ method, url, headers: asExpected, body: Buffer.alloc(0) })
    const owned = (yield* read("GET", "/")).body.includes(`<Name>${call.bucket}</Name>`)
    if (owned || (yield* read("HEAD", `/${call.bucket}`)).status === 404) return yield* next
    return yield* new Refusal({ status: 403, code: "AccessDenied", message: "Access Denied" })
  })

/** Bucket names, tags given at creation, and `ExpectedBucketOwner`. */
export const rules: ReadonlyArray<Rule> = [validName, expectedOwner, tagsAtCreation]
