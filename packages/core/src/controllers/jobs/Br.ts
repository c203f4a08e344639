import { posix } from "node:path"
import { Effect, Redacted, Schema } from "effect"
import { managed } from "../../api/Names.js"
import { secretValue } from "../../kube/Builtin.js"
import type { JsonObject } from "../../kube/Json.js"
import * as Kind from "../../kube/Kind.js"
import type { Reads } from "../../kube/Kube.js"
import { maybe } from "../../kube/Maybe.js"
import { hasEnded } from "../../kube/Pods.js"
import type { Owner } from "../../ports/Owner.js"
import { Waiting } from "../../runtime/Outcome.js"
import { OwnSecret } from "../cluster/Kinds.js"
import { serviceAccounts, tidbName } from "../cluster/Layout.js"
import type { Shape } from "../cluster/nodes/Shape.js"
import { configOf } from "../cluster/Scene.js"
import { shapeOf, type Target, type Task } from "./Target.js"

// TiDB Operator's Backup and Restore, which run BR.

const others = { key: Schema.String, value: Schema.Unknown }

const Condition = Schema.Struct({
  type: Schema.String,
  status: Schema.String,
  reason: maybe(Schema.String),
  message: maybe(Schema.String),
})
export type Condition = typeof Condition.Type

const Body = Schema.Struct({
  spec: Schema.Record(others),
  status: maybe(
    Schema.Struct(
      {
        conditions: maybe(Schema.Array(Condition)),
        commitTs: maybe(Schema.String),
        backupSize: maybe(Schema.Number),
        backupSizeReadable: maybe(Schema.String),
        logCheckpointTs: maybe(Schema.String),
        logSuccessTruncateUntil: maybe(Schema.String),
        progresses: maybe(Schema.Array(Schema.Struct({ step: maybe(Schema.String), progress: maybe(Schema.Number) }))),
      },
      others,
    ),
  ),
})

const kindOf = (kind: string) =>
  Kind.withLabels(
    Kind.make({ apiVersion: "pingcap.com/v1alpha1", kind, statusSubresource: false, schema: Body }),
    managed,
  )

export const BrBackup = kindOf("Backup")
export const BrRestore = kindOf("Restore")
export type BrObject = Kind.Type<typeof BrBackup>

/** `status.phase` is only the last condition that was written, even a false one, so it is never read. */
export const holding = ({ status }: BrObject, ...types: ReadonlyArray<string>): Condition | undefined =>
  status?.conditions?.find(({ type, status }) => types.includes(type) && status === "True")

const decodeIdentity = Schema.decodeUnknownSync(
  Schema.Struct({
    env: Schema.optional(Schema.Array(Schema.Struct({ name: Schema.String, value: Schema.optional(Schema.String) }))),
    additionalVolumes: Schema.optional(Schema.Unknown),
    additionalVolumeMounts: Schema.optional(
      Schema.Array(Schema.Struct({ name: Schema.String, mountPath: Schema.String }, others)),
    ),
  }),
)

/** The operator's image unsets this variable unless there is a file at this very path. */
const google = { variable: "GOOGLE_APPLICATION_CREDENTIALS", path: "/tmp/google-credentials.json" }

const identityOf = ({ tikv }: Shape): JsonObject => {
  const identity = decodeIdentity(tikv.pod)
  const { env, additionalVolumeMounts: mounts = [] } = identity
  const file = env?.find(({ name }) => name === google.variable)?.value ?? ""
  const mount = mounts.find(({ mountPath }) => mountPath === posix.dirname(file))
  const again = mount && { ...mount, mountPath: google.path, subPath: posix.basename(file) }
  return again ? { ...identity, additionalVolumeMounts: [...mounts, again] } : identity
}

/**
 * The fields that every BR object has. BR and TiKV reach the storage with the keys in `secretName`, if there is one, and
 * else both take on the Cluster's identity, in the way that TiKV's pods were told to.
 */
export const specOf = (
  target: Target,
  wanted: {
    readonly job?: "backup" | "restore"
    readonly secretName: string | undefined
    readonly options?: ReadonlyArray<string>
  },
): Task<JsonObject> =>
  Effect.gen(function* () {
    const { job = "backup", secretName, options } = wanted
    const shape = yield* shapeOf(target)
    const { images, jobs } = yield* configOf(target, shape.version)
    return {
      toolImage: `${images.br}:${shape.version}`,
      serviceAccount: serviceAccounts.jobs,
      resources: { requests: jobs[job] },
      ...(secretName ? {} : identityOf(shape)),
      br: { cluster: tidbName, clusterNamespace: target.namespace, sendCredToTikv: secretName !== undefined, options },
    }
  })

/** A storage block, such as `{ s3: { bucket } }`, that names the Secret with its keys. */
export const withSecret = (block: JsonObject, secretName: string | undefined): JsonObject =>
  Object.fromEntries(Object.entries(block).map(([store, fields]) => [store, Object.assign({ secretName }, fields)]))

const JobStatus = Schema.Struct({ conditions: maybe(Schema.Array(Condition)) })
export const BatchJob = Kind.make({
  apiVersion: "batch/v1",
  kind: "Job",
  schema: Schema.Struct({ status: maybe(JobStatus) }),
})

const Pod = Kind.make({
  apiVersion: "v1",
  kind: "Pod",
  schema: Schema.Struct({ status: maybe(Schema.Struct({ phase: maybe(Schema.String) })) }),
})

export const jobNameOf = (kind: Kind.Resource, name: string): string => `${kind.kind.toLowerCase()}-${name}`

/** Deletes a snapshot's Backup or a Restore, and succeeds when none of its pods can write any more. */
export const remove = ({ plane, namespace }: Target, kind: typeof BrBackup, name: string): Task =>
  Effect.gen(function* () {
    const jobRef = { namespace, name: jobNameOf(kind, name) }
    const found = yield* plane.live.get(kind, { namespace, name })
    // With the finalizer, the operator would wait for a Job that may never end. We never ask for it, but people may have.
    if (found?.metadata.finalizers?.length) yield* plane.patch(kind, found, { metadata: { finalizers: null } })
    if (found) yield* plane.delete(kind, found)
    const job = yield* plane.live.get(BatchJob, jobRef)
    if (job?.metadata.ownerReferences?.some((owner) => owner.name === name)) yield* plane.delete(BatchJob, job)
    const pods = yield* plane.live.list(Pod, { namespace, labels: { "job-name": jobRef.name } })
    if (pods.every(hasEnded)) return
    return yield* new Waiting({
      reason: "Stopping",
      message: `Waiting for the pod of ${jobRef.name} to end`,
      recheck: "2 seconds",
    })
  })

/** Short enough for the operator to put a word before it, and for Kubernetes a suffix after. */
export const nameOf = ({ name, id }: Owner): string =>
  `${name
    .slice(0, 24)
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/-$/, "")}-${id.slice(0, 16)}`

/** The keys that the Cluster signs in with, if it has any. */
export const clusterSecretsOf = ({ plane, namespace, cluster }: Target): Task<ReadonlyArray<Redacted.Redacted>> =>
  secretsIn(plane, { namespace, name: cluster.status.storageAccess?.secretName })

export const secretsIn = (
  plane: Reads,
  { namespace, name }: { readonly namespace: string; readonly name: string | undefined },
): Task<ReadonlyArray<Redacted.Redacted>> =>
  Effect.map(name ? plane.get(OwnSecret, { namespace, name }) : Effect.succeed(undefined), (secret) =>
    Object.keys(secret?.data ?? {}).map((key) => Redacted.make(secretValue(secret, key) ?? "")),
  )
