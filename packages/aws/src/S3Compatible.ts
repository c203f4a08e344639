import { createHash } from "node:crypto"
import { Agent as HttpAgent } from "node:http"
import { Agent as HttpsAgent } from "node:https"
import type { S3 } from "@aws-sdk/client-s3"
import { CloudError, type ObjectStoreAccess, ObjectStores, type ObjectStoresPort } from "@infra/core"
import { CloudTelemetry, Driver } from "@infra/core/internal"
import { Effect, Layer, Predicate, Redacted } from "effect"
import { classify } from "./Errors.js"
import * as Files from "./resources/Files.js"
import { requestIdOf, type Send, type Service } from "./Service.js"
import * as Throttle from "./Throttle.js"

const connect = async ({ endpoint, region, keys, lookup }: ObjectStoreAccess) => {
  const client = new (await import("@aws-sdk/client-s3")).S3({
    endpoint,
    region,
    credentials: { accessKeyId: keys.id, secretAccessKey: Redacted.value(keys.secret) },
    // Otherwise the bucket's name would become part of a host name that nobody has checked.
    forcePathStyle: true,
    maxAttempts: 1,
    defaultsMode: "standard",
    requestHandler: { httpAgent: new HttpAgent({ lookup }), httpsAgent: new HttpsAgent({ lookup }) },
  })
  // Many stores refuse to delete several files without this checksum, which the SDK no longer sends.
  client.middlewareStack.add(
    (next) => (call) => {
      const { request } = call
      if (Predicate.isRecord(request) && Predicate.isString(request.body) && Predicate.isRecord(request.headers))
        request.headers["content-md5"] = createHash("md5").update(request.body).digest("base64")
      return next(call)
    },
    { step: "build" },
  )
  return client
}

/** Each call has a connection of its own, so that each is checked against the allow-list. */
const serviceOf = (access: ObjectStoreAccess): Service<S3> => {
  const attempt = <A>(action: string, send: Send<S3, A>) =>
    Driver.within(
      "20 seconds",
      `s3:${action}`,
      Effect.tryPromise({
        try: async (abortSignal) => {
          const client = await connect(access)
          return send(client, { abortSignal }).finally(() => client.destroy())
        },
        catch: (cause) => classify(`s3:${action}`, cause),
      }),
    ).pipe(
      Effect.mapError(
        ({ kind, message, cause }) =>
          // We never make this bucket, so one that is missing is not about to show.
          new CloudError({
            kind: kind === "Unsettled" ? "Invalid" : kind,
            message: `The backup store ${access.bucket}: ${message}`,
            cause,
          }),
      ),
    )
  const throttle = Throttle.shared()(access.bucket, "s3", access.region)
  const calls = Driver.calls({ cloud: "none", service: "s3", separator: ":", throttle, requestIdOf })
  const load = Effect.promise(() => import("@aws-sdk/client-s3"))
  return {
    // One try, since a tenant's store that hangs would hold the run three times as long.
    read: (action, send) =>
      CloudTelemetry.counted({ cloud: "none", service: "s3", operation: action })(attempt(action, send)),
    change: (action, send) => calls.change(action, load, attempt(action, send)),
  }
}

const port: ObjectStoresPort = {
  check: (access) =>
    Effect.asVoid(
      serviceOf(access).read("ListBucket", (client, abort) =>
        client.listObjectsV2({ Bucket: access.bucket, MaxKeys: 1 }, abort),
      ),
    ),
  filesOf: (access) => Files.of(serviceOf(access), { Bucket: access.bucket }),
}

/** S3-compatible stores, for Networks on existing clusters. It uses the tenant's keys, and never the host's. */
export const layer: Layer.Layer<ObjectStores> = Layer.succeed(ObjectStores, port)
