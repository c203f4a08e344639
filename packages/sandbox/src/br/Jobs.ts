/** The Jobs that the operator makes for a Backup or a Restore. Kubernetes' own controller makes their pods. */

import { Kind, Kube, type KubeError, Secret } from "@infra/core/kube"
import { Waiting } from "@infra/core/runtime"
import { Data, Effect, Schema } from "effect"
import { imageOf } from "../tidb/Members.js"
import { TidbCluster } from "../tidb/TidbCluster.js"
import { clusterRefOf, type Request, serviceAccountOf } from "./Kinds.js"
import type { Reporter } from "./Reports.js"

const { Array: List, Int, String: Text, Struct, Unknown, optional } = Schema

const Job = Kind.make({
  apiVersion: "batch/v1",
  kind: "Job",
  schema: Struct({
    spec: Struct({ backoffLimit: optional(Int), template: Unknown }),
    status: optional(
      Struct({ conditions: optional(List(Struct({ type: Text, status: Text, reason: optional(Text) }))) }),
    ),
  }),
})
type Job = Kind.Type<typeof Job>

/** What each Job's container runs. */
export const command = "/tidb-backup-manager"

/** What keeps the operator from making a Job. It says so in a `RetryFailed` condition, and tries for ever. */
class Obstacle extends Data.TaggedError("Obstacle")<{ readonly reason: string; readonly message: string }> {}

export const retrying =
  (report: Reporter) =>
  <A, R>(step: Effect.Effect<A, Obstacle | Waiting | KubeError, R>): Effect.Effect<A, Waiting | KubeError, R | Kube> =>
    Effect.catchTag(step, "Obstacle", ({ reason, message }) =>
      Effect.zipRight(
        report({ type: "RetryFailed", reason, message }),
        new Waiting({ reason: "RetryFailed", message, recheck: "2 seconds" }),
      ),
    )

export const clusterOf = (request: Request): Effect.Effect<TidbCluster, Obstacle | KubeError, Kube> =>
  Effect.gen(function* () {
    const { namespace, name } = clusterRefOf(request)
    const cluster = name ? yield* (yield* Kube).get(TidbCluster, { namespace, name }) : undefined
    const reason = `failed to fetch tidbcluster ${namespace}/${name}`
    return cluster ?? (yield* new Obstacle({ reason, message: `tidbcluster.pingcap.com "${name}" not found` }))
  })

const tagOf = (image: string) => /:([^:/]+)$/.exec(image)?.[1]

export const versionOf = (cluster: TidbCluster): string =>
  tagOf(imageOf({ cluster, role: "tikv", spec: cluster.spec.tikv })) ?? ""

export const brVersionOf = ({ spec }: Request, cluster: TidbCluster): string =>
  tagOf(spec.toolImage ?? "") ?? versionOf(cluster)

const secretKeys = {
  s3: { AWS_ACCESS_KEY_ID: "access_key", AWS_SECRET_ACCESS_KEY: "secret_key" },
  gcs: { GCS_SERVICE_ACCOUNT_JSON_KEY: "credentials" },
}

/** Only the top-level storage gives credentials, so a restore to a point in time reads its snapshot with them too. */
const storageEnvOf = Effect.fnUntraced(function* ({ metadata: { namespace }, spec }: Request) {
  if (!spec.s3 && !spec.gcs) {
    return yield* new Obstacle({ reason: "UnsupportedStorageType", message: "unsupported storage type unknown" })
  }
  const type = spec.s3 ? "s3" : "gcs"
  const name = spec[type]?.secretName
  const region = spec.s3 ? [{ name: "AWS_REGION", value: spec.s3.region }] : []
  if (!name) return region
  const secret = yield* (yield* Kube).get(Secret, { namespace, name })
  if (!secret) {
    const message = `get ${type} secret ${namespace}/${name} failed, err: secret "${name}" not found`
    return yield* new Obstacle({ reason: spec.s3 ? "GetS3SecretFailed" : "GetGcsSecretFailed", message })
  }
  const keys = Object.entries(secretKeys[type])
  const missing = keys.flatMap(([, key]) => (secret.data?.[key] === undefined ? [key] : []))
  if (missing.length > 0) {
    const message = `${type} secret ${namespace}/${name} missing some keys ${missing.join()}`
    return yield* new Obstacle({ reason: `${type}KeyNotExist`, message })
  }
  return [...region, ...keys.map(([variable, key]) => ({ name: variable, valueFrom: { secretKeyRef: { name, key } } }))]
})

export const envOf = (request: Request): Effect.Effect<ReadonlyArray<unknown>, Obstacle | KubeError, Kube> =>
  Effect.map(storageEnvOf(request), (storage) => [...storage, ...(request.spec.env ?? [])])

interface Order {
  readonly kind: Kind.Resource
  readonly request: Request
  readonly name: string
  readonly task: "backup" | "restore" | "clean"
  readonly subcommand?: string | undefined
  /** The reason that is given if the API server refuses the Job, as it does a name above 63 characters. */
  readonly refusal: string
}

export const launch = (order: Order): Effect.Effect<void, Obstacle | KubeError, Kube> =>
  Effect.gen(function* () {
    const { kind, request, name, task, subcommand } = order
    const { metadata, spec } = request
    const noun = kind.kind.toLowerCase()
    const cluster = task === "clean" ? undefined : yield* clusterOf(request)
    const labels = {
      ...metadata.labels,
      "app.kubernetes.io/name": noun,
      "app.kubernetes.io/managed-by": `${noun}-operator`,
      "app.kubernetes.io/component": task,
      [`tidb.pingcap.com/${noun}`]: metadata.name,
    }
    const container = {
      name: task,
      image: "pingcap/tidb-backup-manager:v1.6.6",
      command: [command],
      args: [task, `--name=${metadata.name}`, ...(subcommand ? [`--subcommand=${subcommand}`] : [])],
      env: yield* envOf(request),
      resources: spec.resources,
      volumeMounts: spec.additionalVolumeMounts,
    }
    const client = { name: "cluster-client-tls", secret: { secretName: `${spec.br?.cluster}-cluster-client-secret` } }
    const pod = {
      serviceAccountName: serviceAccountOf(request),
      restartPolicy: "Never",
      containers: [container],
      volumes: [...(cluster?.spec.tlsCluster?.enabled ? [client] : []), ...(spec.additionalVolumes ?? [])],
      tolerations: spec.tolerations,
      affinity: spec.affinity,
    }
    const ownerReferences = [Kind.controllerReference(kind, request)]
    const draft = {
      metadata: { name, namespace: metadata.namespace, labels, ownerReferences },
      spec: { backoffLimit: 0, template: { metadata: { labels, annotations: metadata.annotations }, spec: pod } },
    }
    yield* Effect.catchTag((yield* Kube).create(Job, draft), "ApiError", (error) => {
      const message = `create ${noun} ${metadata.namespace}/${metadata.name} job ${name} failed, err: ${error.message}`
      return new Obstacle({ reason: order.refusal, message })
    })
  })

export interface Found {
  readonly state: "Active" | "Complete" | "Failed"
  readonly remove: Effect.Effect<void, KubeError>
}

export const find = ({ metadata }: Request, name: string): Effect.Effect<Found | undefined, KubeError, Kube> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const job: Job | undefined = yield* kube.get(Job, { namespace: metadata.namespace, name })
    const is = (state: string) =>
      job?.status?.conditions?.some(({ type, status }) => type === state && status === "True")
    return job && { state: (["Complete", "Failed"] as const).find(is) ?? "Active", remove: kube.delete(Job, job) }
  })
