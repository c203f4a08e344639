import { Effect, Schema } from "effect"
import { Backup, BackupStatus } from "../../api/Backup.js"
import * as Rules from "../../api/rules/index.js"
import * as Tso from "../../api/Tso.js"
import { labelsOf } from "../../ports/Owner.js"
import { Waiting } from "../../runtime/Outcome.js"
import { refuse } from "../Conventions.js"
import * as Br from "../jobs/Br.js"
import { awaitComplete } from "../jobs/BrProgress.js"
import { onCluster } from "../jobs/OnCluster.js"
import { awaitServing, type Place } from "../jobs/Target.js"
import { Failure, type Work } from "../jobs/Work.js"
import { type Store, storeOf } from "../storage/Store.js"
import { filesOf, manifest, prefixOf } from "./Files.js"

type Status = typeof BackupStatus.Type

interface Plan {
  readonly place: Place
  readonly store: Store
  readonly prefix: string
}

const isTso = Schema.is(Tso.Tso)

/** Nobody's word, not even BR's, makes a Backup good while its files are not in the bucket. */
const checkFiles = (backup: Backup) =>
  Effect.gen(function* () {
    const files = yield* filesOf(backup)
    if (files && (yield* files.store.has(files.prefix, manifest))) return
    const message = `There is no ${manifest} in ${backup.status.location?.uri}, so nothing can be restored from it`
    return yield* new Failure({ reason: "FilesMissing", message })
  })

/** A snapshot, taken by BR into a folder of its own. */
export const snapshot: Work<Backup, Status, Plan, Br.BrObject> = {
  kind: Backup,
  status: BackupStatus,
  venue: onCluster(() => "Backup"),

  admit: Effect.fnUntraced(function* ({ job, owner }, place) {
    yield* refuse(Rules.backup.check(job))
    const store = yield* storeOf(place.site)
    const folder = place.cluster.status.storageAccess?.prefix
    if (folder) return { place, store, prefix: prefixOf(folder, owner) }
    yield* awaitServing(place.cluster)
    const message = `Waiting for Cluster ${job.spec.clusterName} to get access to its bucket`
    return yield* new Waiting({ reason: "ClusterNotReady", message })
  }),

  describe: ({ place: { cluster }, store, prefix }) => ({
    version: cluster.status.version,
    network: cluster.spec.network,
    location: { uri: store.uriOf(prefix), bucket: store.bucket, prefix },
  }),

  launch: Effect.fnUntraced(function* ({ owner, target }, { store, prefix }) {
    const secretName = target.cluster.status.storageAccess?.secretName
    return yield* target.plane.create(Br.BrBackup, {
      metadata: { namespace: target.namespace, name: Br.nameOf(owner), labels: labelsOf(owner) },
      spec: {
        backupMode: "snapshot",
        backupType: "full",
        // The operator's own clean-up is a Job, which needs a namespace that may be gone by then.
        cleanPolicy: "Retain",
        ...(yield* Br.specOf(target, { secretName })),
        ...Br.withSecret(store.blockOf(prefix), secretName),
      },
    })
  }),

  find: ({ owner, target: { namespace } }, reads) => reads.get(Br.BrBackup, { namespace, name: Br.nameOf(owner) }),

  follow: Effect.fnUntraced(function* (scene, worker) {
    const { job, target, run } = scene
    yield* awaitComplete(scene, { kind: Br.BrBackup, worker, secrets: yield* Br.clusterSecretsOf(target) })
    const { commitTs, backupSize, backupSizeReadable } = worker.status ?? {}
    if (!isTso(commitTs) || BigInt(commitTs) === 0n)
      return yield* new Failure({ reason: "BrFailed", message: "BR did not say which moment the snapshot holds" })
    yield* checkFiles({ ...job, status: { ...job.status, ...run.status() } })
    yield* run.report({
      snapshotTs: commitTs,
      snapshotTime: Tso.timeOf(commitTs),
      sizeBytes: backupSize ?? undefined,
      size: backupSizeReadable ?? undefined,
    })
  }),

  stop: ({ owner, target }) => Br.remove(target, Br.BrBackup, Br.nameOf(owner)),

  confirm: ({ job }, recorded) =>
    recorded.result === "Succeeded" && !job.metadata.deletionTimestamp
      ? checkFiles({ ...job, status: { ...job.status, ...recorded } })
      : Effect.void,
}
