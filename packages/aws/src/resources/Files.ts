import type { S3 } from "@aws-sdk/client-s3"
import { CloudError, type Files } from "@infra/core"
import { Effect } from "effect"
import { classify, hasCode } from "../Errors.js"
import { type Service, tolerate } from "../Service.js"

/** Each unfinished upload takes a call of its own. Files go a page at a time, which is 1,000 in one call. */
const uploadsAtOnce = 20

/** For S3 itself, and for stores that speak its protocol. */
export const of = (s3: Service<S3>, at: { readonly Bucket: string; readonly ExpectedBucketOwner?: string }): Files => {
  const versionsIn = (Prefix: string) =>
    s3
      .read("ListBucketVersions", (client, abort) => client.listObjectVersions({ ...at, Prefix }, abort))
      .pipe(
        Effect.map(({ Versions = [], DeleteMarkers = [] }) =>
          [...Versions, ...DeleteMarkers].map(({ Key, VersionId }) => ({ Key, VersionId })),
        ),
        // A store without versions may lack the call.
        Effect.catchIf(
          (error) => hasCode(error, ["NotImplemented"]),
          () =>
            Effect.map(
              s3.read("ListBucket", (client, abort) => client.listObjectsV2({ ...at, Prefix }, abort)),
              ({ Contents = [] }) => Contents.map(({ Key }) => ({ Key })),
            ),
        ),
      )

  const uploadsIn = (Prefix: string) =>
    s3
      .read("ListBucketMultipartUploads", (client, abort) =>
        client.listMultipartUploads({ ...at, Prefix, MaxUploads: uploadsAtOnce }, abort),
      )
      .pipe(
        tolerate("NotImplemented"),
        Effect.map((answer) => answer?.Uploads?.map(({ Key, UploadId }) => ({ Key, UploadId })) ?? []),
      )

  /** The call succeeds even if no file could be deleted, and lists those. */
  const deleteAll = (Objects: Array<{ Key: string | undefined }>) =>
    Effect.flatMap(
      s3.change("DeleteObject", (client, abort) =>
        client.deleteObjects({ ...at, Delete: { Objects, Quiet: true } }, abort),
      ),
      ({ Errors = [] }) => {
        const failed = Errors.find(({ Code }) => Code !== "NoSuchKey" && Code !== "NoSuchVersion")
        if (!failed) return Effect.void
        const $metadata = { httpStatusCode: failed.Code === "InternalError" ? 500 : 400 }
        const cause = Object.assign(new Error(`${failed.Key}: ${failed.Message}`), { name: failed.Code, $metadata })
        return classify("s3:DeleteObject", cause)
      },
    )

  const abort = (upload: { Key: string | undefined; UploadId: string | undefined }) =>
    s3
      .change("AbortMultipartUpload", (client, signal) => client.abortMultipartUpload({ ...at, ...upload }, signal))
      .pipe(tolerate("NoSuchUpload"))

  return {
    has: (Key) =>
      s3
        .read("GetObject", (client, signal) => client.headObject({ ...at, Key }, signal))
        .pipe(
          tolerate("NotFound", "NoSuchKey", "NoSuchBucket"),
          Effect.map((answer) => answer !== undefined),
        ),
    put: (Key, Body) =>
      Effect.asVoid(s3.change("PutObject", (client, signal) => client.putObject({ ...at, Key, Body }, signal))),
    removalIn: (prefix) =>
      Effect.gen(function* () {
        const inside = `${prefix}/`
        const [uploads, versions] = [yield* uploadsIn(inside), yield* versionsIn(inside)]
        if ([...uploads, ...versions].some(({ Key }) => !Key?.startsWith(inside))) {
          const message = `Asked for the files in ${inside}, the bucket ${at.Bucket} listed others, so none is deleted`
          return yield* new CloudError({ kind: "Invalid", message })
        }
        if (uploads.length + versions.length === 0) return undefined
        const aborted = Effect.forEach(uploads, abort, { discard: true })
        return versions.length > 0 ? Effect.zipRight(aborted, deleteAll(versions)) : aborted
      }).pipe(tolerate("NoSuchBucket")),
  }
}
