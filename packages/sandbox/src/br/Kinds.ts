/** TiDB Operator's Backup and Restore, with the fields that the stand-ins use. */

import { Kind } from "@infra/core/kube"
import { Schema } from "effect"
import type * as Crds from "../kubernetes/Crds.js"

const { Array: List, Boolean: Flag, Int, String: Text, Struct, Unknown, optional } = Schema

const place = { bucket: optional(Text), prefix: optional(Text), secretName: optional(Text) }

const Provider = Struct({
  s3: optional(Struct({ ...place, provider: optional(Text), region: optional(Text), endpoint: optional(Text) })),
  gcs: optional(Struct({ ...place, projectId: optional(Text) })),
})
export type Provider = typeof Provider.Type

const Common = Struct({
  ...Provider.fields,
  br: optional(
    Struct({
      cluster: Text,
      clusterNamespace: optional(Text),
      sendCredToTikv: optional(Flag),
      checkRequirements: optional(Flag),
      options: optional(List(Text)),
    }),
  ),
  tableFilter: optional(List(Text)),
  toolImage: optional(Text),
  serviceAccount: optional(Text),
  env: optional(List(Unknown)),
  resources: optional(Unknown),
  tolerations: optional(List(Unknown)),
  affinity: optional(Unknown),
  additionalVolumes: optional(List(Unknown)),
  additionalVolumeMounts: optional(List(Unknown)),
})

const Condition = Struct({
  type: Text,
  status: Text,
  reason: optional(Text),
  message: optional(Text),
  lastTransitionTime: optional(Text),
})

const Course = Struct({
  phase: optional(Text),
  conditions: optional(List(Condition)),
  timeStarted: optional(Text),
  timeCompleted: optional(Text),
})
export type Course = typeof Course.Type

const CommandStatus = Struct({ ...Course.fields, command: optional(Text), logTruncatingUntil: optional(Text) })
export type CommandStatus = typeof CommandStatus.Type

/** Of both kinds. Each is given only its own fields. */
const Status = Struct({
  ...Course.fields,
  timeTaken: optional(Text),
  commitTs: optional(Text),
  backupPath: optional(Text),
  backupSize: optional(Int),
  backupSizeReadable: optional(Text),
  backoffRetryStatus: optional(List(Struct({ retryNum: Int, retryReason: optional(Text) }))),
  logCheckpointTs: optional(Text),
  logSuccessTruncateUntil: optional(Text),
  logSubCommandStatuses: optional(Schema.Record({ key: Text, value: CommandStatus })),
  progresses: optional(List(Struct({ step: Text, progress: Schema.Number }))),
})
export type Status = typeof Status.Type

const base = { apiVersion: "pingcap.com/v1alpha1", statusSubresource: false } as const

export const Backup = Kind.make({
  ...base,
  kind: "Backup",
  schema: Struct({
    spec: Struct({
      ...Common.fields,
      backupMode: optional(Text),
      cleanPolicy: optional(Text),
      commitTs: optional(Text),
      logSubcommand: optional(Text),
      logStop: optional(Flag),
      logTruncateUntil: optional(Text),
      backoffRetryPolicy: optional(Struct({ maxRetryTimes: optional(Int) })),
    }),
    status: optional(Status),
  }),
})
export type Backup = Kind.Type<typeof Backup>

export const Restore = Kind.make({
  ...base,
  kind: "Restore",
  schema: Struct({
    spec: Struct({
      ...Common.fields,
      restoreMode: optional(Text),
      pitrRestoredTs: optional(Text),
      logRestoreStartTs: optional(Text),
      pitrFullBackupStorageProvider: optional(Provider),
    }),
    status: optional(Status),
  }),
})
export type Restore = Kind.Type<typeof Restore>

/** What a Backup and a Restore have in common. */
export type Request = Kind.Stored<{ readonly spec: typeof Common.Type; readonly status?: Status | undefined }>

export const crds: ReadonlyArray<Crds.Foreign> = [Backup, Restore].map((resource) => ({
  project: "tidb-operator",
  resource,
}))

export const isLog = ({ spec }: Backup): boolean => spec.backupMode === "log"

export const clusterRefOf = ({ metadata, spec }: Request): { namespace: string | undefined; name: string } => ({
  namespace: spec.br?.clusterNamespace || metadata.namespace,
  name: spec.br?.cluster ?? "",
})

export const serviceAccountOf = ({ spec }: Request): string => spec.serviceAccount || "tidb-backup-manager"
