import { Effect, Redacted } from "effect"
import { isMigrated } from "../../api/JobStatus.js"
import { Restore, RestoreStatus } from "../../api/Restore.js"
import * as Tso from "../../api/Tso.js"
import { isOlder } from "../../api/Version.js"
import { Database } from "../../ports/Database.js"
import { labelsOf } from "../../ports/Owner.js"
import * as Controller from "../../runtime/Controller.js"
import * as BackupPolicy from "../backupPolicy/index.js"
import { independently } from "../Conventions.js"
import * as Br from "../jobs/Br.js"
import { awaitComplete } from "../jobs/BrProgress.js"
import * as Lifecycle from "../jobs/Lifecycle.js"
import { onCluster } from "../jobs/OnCluster.js"
import * as JobOptions from "../jobs/Options.js"
import { instanceOf, isGoing, rootPasswordOf, type Services, type Target, type Task } from "../jobs/Target.js"
import { Failure, type Scene, type Work } from "../jobs/Work.js"
import { titlesOf } from "../turns/Table.js"
import * as Access from "./Access.js"
import * as Keeper from "./Keeper.js"
import { type Source, sourceOf } from "./Source.js"

const checkEmpty = (target: Target) =>
  Effect.gen(function* () {
    const found = yield* (yield* Database).userDatabases(yield* instanceOf(target), yield* rootPasswordOf(target))
    if (!found) return yield* Keeper.rootRefused
    if (found.length === 0) return
    const names = titlesOf(found.map((name) => ({ title: JSON.stringify(name) })))
    const message = `Cluster ${target.cluster.metadata.name} holds data, in ${names}. Restore into a new Cluster, or create a Restore with spec.allowExistingData`
    return yield* new Failure({ reason: "ClusterNotEmpty", message })
  })

const options = [
  // A Restore is never resumed. BR would keep its checkpoints in the Backup's folder, or leave them in the Cluster.
  { since: "v7.1.0", flag: "--use-checkpoint=false" },
  // BR would swap the account tables as a whole, and so take the keeper with them.
  { since: "v8.5.5", flag: "--fast-load-sys-tables=false" },
]

const optionsFor = ({ cluster }: Target) =>
  options.filter(({ since }) => !isOlder(cluster.status.version ?? "", since)).map(({ flag }) => flag)

const accountTables = [
  "user",
  "db",
  "tables_priv",
  "columns_priv",
  "global_priv",
  "global_grants",
  "default_roles",
  "role_edges",
]

/** What BR restores unasked. It insists on an empty cluster unless it is given a filter. */
const everything = [
  "*.*",
  ...["__TiDB_BR_Temporary_*", "mysql", "sys", "information_schema", "performance_schema", "metrics_schema"].map(
    (schema) => `!${schema}.*`,
  ),
  ...[...accountTables, "bind_info"].map((table) => `mysql.${table}`),
]

const progressOf = ({ status }: Br.BrObject): string | undefined => {
  const last = status?.progresses?.at(-1)
  return last ? `${last.step ?? "Restore"} ${Math.floor(last.progress ?? 0)}%` : undefined
}

const rootLost = new Failure({
  reason: "PasswordLost",
  message:
    "The data is restored, but root has the source's password and could not be given its own again. Log in with the source's, and set the connection Secret's with ALTER USER",
})

const settleAccounts = ({ owner, target, run }: Scene<Restore, typeof RestoreStatus.Type>) =>
  Effect.gen(function* () {
    const keeper = yield* Keeper.find(owner, target)
    if (!keeper) return
    const databaseRuns = !isGoing(target.cluster)
    // One that failed or was cancelled may have got as far as the accounts.
    if (databaseRuns && run.status().result !== "Succeeded") yield* Keeper.reinstateRoot(owner, target, keeper)
    if (yield* Keeper.dismiss(owner, target, keeper, databaseRuns)) return
    const message =
      "Root could not log in to make sure that this Restore's account infra_restore_... is gone; drop it by hand"
    yield* run.event({ type: "Warning", reason: "AccountLeft", message })
  })

const restore: Work<Restore, typeof RestoreStatus.Type, Source, Br.BrObject> = {
  kind: Restore,
  status: RestoreStatus,
  venue: onCluster(() => "Restore"),

  admit: ({ job, run }, place) => sourceOf(job, place, run.status().startedAt !== undefined),

  describe: ({ backup, restoredTs, loan }) => ({
    restoredTs,
    restoredTime: restoredTs && Tso.timeOf(restoredTs),
    sourceCluster: isMigrated(backup)
      ? undefined
      : { name: backup.spec.clusterName, instance: backup.status.clusterInstance },
    loan,
  }),

  prepare: Effect.fnUntraced(function* (scene, source) {
    const { job, owner, target } = scene
    yield* source.check
    if (!job.spec.allowExistingData) yield* checkEmpty(target)
    yield* Access.grant(scene, source)
    yield* Keeper.appoint(owner, target)
  }),

  launch: Effect.fnUntraced(function* ({ job, owner, target }, { snapshot, log, restoredTs, credentials }) {
    const secretName = credentials
      ? Access.credentialsRef(owner, target).name
      : target.cluster.status.storageAccess?.secretName
    // The operator passes on the two keys, but no session token.
    const token = { name: "AWS_SESSION_TOKEN", valueFrom: { secretKeyRef: { name: secretName, key: "session_token" } } }
    const from = Br.withSecret(snapshot, secretName)
    return yield* target.plane.create(Br.BrRestore, {
      metadata: { namespace: target.namespace, name: Br.nameOf(owner), labels: labelsOf(owner) },
      spec: {
        ...(yield* Br.specOf(target, { job: "restore", secretName, options: optionsFor(target) })),
        ...(credentials && "session_token" in Redacted.value(credentials) && { env: [token] }),
        ...(job.spec.allowExistingData && { tableFilter: everything }),
        ...(log
          ? {
              restoreMode: "pitr",
              pitrRestoredTs: restoredTs,
              pitrFullBackupStorageProvider: from,
              ...Br.withSecret(log, secretName),
            }
          : { restoreMode: "snapshot", ...from }),
      },
    })
  }),

  find: ({ owner, target: { namespace } }, reads) => reads.get(Br.BrRestore, { namespace, name: Br.nameOf(owner) }),

  follow: Effect.fnUntraced(function* (scene, worker) {
    const { owner, target, run } = scene
    const secrets = [
      ...(yield* Br.clusterSecretsOf(target)),
      ...(yield* Br.secretsIn(target.plane, Access.credentialsRef(owner, target))),
    ]
    yield* run.report({ progress: progressOf(worker) })
    yield* awaitComplete(scene, { kind: Br.BrRestore, worker, secrets })
    yield* run.report({ progress: undefined })
    if (!(yield* Keeper.reinstateRoot(owner, target, yield* Keeper.find(owner, target)))) return yield* rootLost
  }),

  stop: Effect.fnUntraced(function* (scene) {
    const { owner, target, run } = scene
    yield* Br.remove(target, Br.BrRestore, Br.nameOf(owner))
    // A database that is down, which may be why BR failed, is no reason to leave the source open.
    const parts: ReadonlyArray<Task> = [
      Access.removeCredentials(scene),
      Access.revokeLoan(scene),
      settleAccounts(scene),
    ]
    yield* independently(run, parts)
  }),

  release: Access.revokeLoan,
}

const { perform, cancel } = Lifecycle.make(restore)

/** A Restore loads a Backup, and perhaps its log, into a Cluster. Deleting it stops that, and undoes nothing. */
export const controller: Controller.Controller<Services> = Controller.make(Restore, {
  ...JobOptions.conventions,
  permissions: [...JobOptions.permissions, ...BackupPolicy.permissions],
  apply: Effect.fn("Restore.apply")(perform),
  cleanup: Effect.fn("Restore.cleanup")(cancel),
})
