import { Option, Schema } from "effect"
import type { RawObject } from "../../kube/Api.js"
import { Secret } from "../../kube/Builtin.js"
import { controllerReference, type Resource } from "../../kube/Kind.js"
import { keyOf } from "../../kube/Meta.js"
import { BrBackup, BrRestore, Job, RoleBinding, TidbCluster } from "./Builtins.js"
import * as MemoryDatabase from "./MemoryDatabase.js"
import { filesIn, may, putFile } from "./MemoryFiles.js"
import * as MemoryLog from "./MemoryLog.js"
import type { Surroundings } from "./MemoryWorkloads.js"

// A stand-in for TiDB Operator's snapshot Backups and its Restores, and for BR. Each takes two passes.

const { Array: List, String: Text, Struct, optional } = Schema

const Block = Struct({ bucket: Text, prefix: Text, secretName: optional(Text) })
const Storage = Struct({ s3: optional(Block), gcs: optional(Block) })
const Env = optional(List(Struct({ name: Text, value: optional(Text) })))
const Conditions = optional(List(Struct({ type: Text, status: Text })))

const decode = Schema.decodeUnknownSync(
  Struct({
    spec: Struct({
      ...Storage.fields,
      backupMode: optional(Text),
      pitrFullBackupStorageProvider: optional(Storage),
      pitrRestoredTs: optional(Text),
      tableFilter: optional(List(Text)),
      env: Env,
      br: Struct({ cluster: Text, options: optional(List(Text)) }),
    }),
    status: optional(Struct({ conditions: Conditions })),
  }),
)
type Spec = ReturnType<typeof decode>["spec"]

const decodeCluster = Schema.decodeUnknownSync(Struct({ status: optional(Struct({ conditions: Conditions })) }))
const decodeSecret = Schema.decodeUnknownOption(
  Struct({ data: Schema.Record({ key: Text, value: Schema.StringFromBase64 }) }),
)
const Snapshot = Schema.parseJson(Struct({ takenAt: Text, databases: Schema.Record({ key: Text, value: Text }) }))

/** The last bit is set, so that a TSO which passes through a number comes out wrong. */
const has = (conditions: typeof Conditions.from.Type | undefined, ...types: ReadonlyArray<string>) =>
  conditions?.some(({ type, status }) => types.includes(type) && status === "True") ?? false

/** Why the pod may not do this, in BR's words. Keys that are not of our cloud are a customer's, and good unless `denied`. */
const refusalOf = (
  around: Surroundings,
  namespace: string,
  spec: Spec,
  block: typeof Block.Type,
  action: "read" | "write",
) => {
  const { server, cloud, now } = around
  const entries = (name: string) => Option.getOrUndefined(decodeSecret(server.find(Secret, { namespace, name })))?.data
  const keys = block.secretName ? entries(block.secretName) : undefined
  const identity = keys
    ? cloud.get(keys.access_key ?? "")?.uses[0]
    : (spec.env?.find(({ name }) => name === "IDENTITY")?.value ?? entries("db-federation")?.identity)
  const isAllowed = identity
    ? may(cloud, identity, action, block, now)
    : keys !== undefined && keys.access_key !== "denied"
  return isAllowed ? undefined : `AccessDenied: ${block.bucket}/${block.prefix}, with ${keys?.secret_key ?? "no key"}`
}

const backUp = (around: Surroundings, namespace: string, spec: Spec): string | object => {
  const { server, cloud, hazard, now } = around
  const block = spec.s3 ?? spec.gcs
  if (!block) return "no storage"
  const { databases = {}, br } = MemoryDatabase.read(server, namespace)
  const refusal = refusalOf(around, namespace, spec, block, "write")
  if (refusal) return refusal
  if (filesIn(cloud, block).has("backupmeta")) hazard(`${block.prefix} was backed up twice`)
  if (br !== "lying")
    putFile(
      cloud,
      block,
      "backupmeta",
      Schema.encodeSync(Snapshot)({ takenAt: new Date(now).toISOString(), databases }),
    )
  return { commitTs: `${MemoryLog.tsoAt(now)}`, backupSize: 1024, backupSizeReadable: "1.0 kB" }
}

const restore = (around: Surroundings, namespace: string, spec: Spec): string | object => {
  const { server, cloud } = around
  const { s3, gcs } = spec.pitrFullBackupStorageProvider ?? spec
  const [block, log] = [s3 ?? gcs, spec.pitrFullBackupStorageProvider && (spec.s3 ?? spec.gcs)]
  if (!block) return "no storage"
  const refusal =
    refusalOf(around, namespace, spec, block, "read") ?? (log && refusalOf(around, namespace, spec, log, "write"))
  if (refusal) return refusal
  const text = filesIn(cloud, block).get("backupmeta")
  if (text === undefined) return "NoSuchKey: backupmeta"
  // A keyspace's rows are not kept, and those of the cluster itself are not touched.
  if (spec.br.options?.some((option) => option.startsWith("--keyspace-name="))) return {}
  const { takenAt, databases: snapshot } = Schema.decodeSync(Snapshot)(text)
  if (log) {
    const { from = 1n, until = 0n } = MemoryLog.rangeOf(cloud, log) ?? {}
    const [taken, wanted] = [MemoryLog.tsoAt(Date.parse(takenAt)), BigInt(spec.pitrRestoredTs ?? 0)]
    if (taken < from || wanted < taken || until < wanted) return "restore log from and to are outside the log's range"
  }
  const { databases = {}, administrators } = MemoryDatabase.read(server, namespace)
  const clash = Object.keys(databases).find((name) => !spec.tableFilter || name in snapshot)
  if (clash) return `ErrRestoreNotFreshCluster: ${clash}`
  MemoryDatabase.write(server, namespace, {
    databases: { ...databases, ...snapshot },
    password: "the source's",
    administrators: spec.br.options?.includes("--fast-load-sys-tables=false") ? administrators : undefined,
  })
  return {}
}

const advance = (around: Surroundings, kind: Resource, object: RawObject) => {
  const { server, cloud, hazard } = around
  const { metadata } = object
  const { namespace = "", name } = metadata
  const { spec, status: { conditions = [] } = {} } = decode(object)
  if (spec.backupMode === "log" || has(conditions, "Complete", "Failed")) return
  const enter = (type: string, more: object = {}, message?: string) =>
    void server.patch(kind, metadata, {
      status: { ...more, conditions: [...conditions, { type, status: "True", message }] },
    })
  const cluster = server.find(TidbCluster, { namespace, name: spec.br.cluster })
  const isReady = cluster !== undefined && has(decodeCluster(cluster).status?.conditions, "Ready")
  const { br } = MemoryDatabase.read(server, namespace)
  const job = { namespace, name: `${kind.kind.toLowerCase()}-${name}` }
  if (!has(conditions, "Running")) {
    if (isReady && !server.find(Job, job))
      server.create(Job, { metadata: { ...job, ownerReferences: [controllerReference(kind, object)] } })
    if (!isReady || br === "stuck" || server.list(RoleBinding, { namespace }).length === 0)
      return has(conditions, "Scheduled") ? undefined : enter("Scheduled")
    const block = kind === BrBackup ? (spec.s3 ?? spec.gcs) : undefined
    if (block && !refusalOf(around, namespace, spec, block, "write")) putFile(cloud, block, "backup.lock")
    return enter("Running", kind === BrRestore ? { progresses: [{ step: "Full Restore", progress: 40.5 }] } : {})
  }
  if (!isReady) hazard(`the cluster stopped under the ${kind.kind} ${keyOf(metadata)}`)
  if (br === "killed" && server.find(Job, job))
    server.patch(
      Job,
      job,
      { status: { conditions: [{ type: "Failed", status: "True", reason: "BackoffLimitExceeded" }] } },
      "status",
    )
  if (br === "slow" || br === "killed") return
  const result =
    br === "failing" ? "checksum mismatch" : (kind === BrBackup ? backUp : restore)(around, namespace, spec)
  return typeof result === "string" ? enter("Failed", {}, result) : enter("Complete", result)
}

export const run = (around: Surroundings): void => {
  for (const kind of [BrBackup, BrRestore]) {
    for (const object of around.server.list(kind)) if (object.metadata.labels) advance(around, kind, object)
  }
  MemoryLog.run(around, (object) => {
    const { spec } = decode(object)
    const block = spec.s3 ?? spec.gcs
    return block && refusalOf(around, object.metadata.namespace ?? "", spec, block, "write")
  })
}
