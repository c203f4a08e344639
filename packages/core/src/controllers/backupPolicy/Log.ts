import { Clock, Effect } from "effect"
import { Backup } from "../../api/Backup.js"
import type { ClusterLog } from "../../api/BackupPolicy.js"
import { Cluster } from "../../api/Cluster.js"
import * as Tso from "../../api/Tso.js"
import { Kube } from "../../kube/Kube.js"
import { timestamp } from "../../kube/Meta.js"
import * as Owner from "../../ports/Owner.js"
import * as Controller from "../../runtime/Controller.js"
import { Waiting } from "../../runtime/Outcome.js"
import * as Rbac from "../../runtime/Rbac.js"
import { conditionOf } from "../../runtime/Status.js"
import { isRestored } from "../Conventions.js"
import * as JobOptions from "../jobs/Options.js"
import {
  awaitHealthy,
  awaitServing,
  isGoing,
  placeOf,
  reach,
  type Services,
  type Target,
  type Task,
} from "../jobs/Target.js"
import { storeOf } from "../storage/Store.js"
import { beginStream } from "../turns/Turn.js"
import { backupsOf, restoresOf, retentionOf } from "./Backups.js"
import { heldBack, isNews, linkOf, recoverableOf, replayedFrom, trimOf } from "./Coverage.js"
import { handOver, isOpen, relink, sealLost } from "./Links.js"
import * as LogTask from "./LogTask.js"
import * as Report from "./Report.js"
import { stampOf } from "./Schedule.js"

// A log is on record before its task is made, and until that has stopped. It goes one way: Starting, Running, Stopping.

interface Scene extends Target {
  readonly report: Report.Report
  readonly run: Controller.PlainRun
  readonly now: number
}

const minute = 60_000

/** TiKV flushes every three minutes, and the operator asks once a minute. */
const longestLagMillis = 30 * minute

const failed = "LogFailed"

const isWanted = ({ spec }: Cluster): boolean => spec.backup?.pointInTime === true

/** A failure stays on show until a log can be restored again, and so also tells for how long logs have been failing. */
const shown = (report: Report.Report, verdict: Report.Verdict) =>
  verdict.status === "Unknown" && isWanted(report.cluster()) && report.condition()?.reason === failed
    ? undefined
    : verdict

const starting = (hitch?: string, recheck?: number) =>
  new Waiting({
    reason: "Starting",
    message: `Waiting for TiDB Operator to start the log${hitch ? `: ${hitch}` : ""}`,
    recheck,
  })

const down = () => new Waiting({ reason: "ClusterNotReady", message: "Waiting for the Cluster to be up" })

const start = (scene: Scene, claimed: ClusterLog | undefined): Task =>
  Effect.gen(function* () {
    const { cluster, report, now } = scene
    const retract = report.save({ log: undefined })
    const home = cluster.status.storageAccess?.prefix
    // A claim that cannot be followed up must not rule out a Restore or a pause.
    const store = yield* storeOf(scene.site).pipe(
      Effect.tap(() => Effect.mapError(home ? awaitServing(cluster) : down(), down)),
      Effect.tap(() => awaitHealthy(scene)),
      Effect.tapError(() => retract),
    )
    const log = claimed ?? { prefix: `${home}/log/${stampOf(now)}`, state: "Starting" as const }
    yield* beginStream([{ cluster, type: "LogBackup" }], { claim: report.save({ log }), retract })
    // A stale copy of the Cluster could be from before this log has run and stopped.
    const live = yield* (yield* Kube).live.get(Cluster, cluster.metadata)
    const current = live && !isGoing(live) ? live.status.backup?.log : undefined
    if (current?.prefix === log.prefix && current.state === "Starting") yield* LogTask.create(scene, store, log.prefix)
    return yield* starting()
  })

const finish = (scene: Scene, log: ClusterLog, task: LogTask.LogTask | undefined): Task =>
  Effect.gen(function* () {
    const { cluster, report, run, now } = scene
    yield* report.save({ log: { ...log, state: "Stopping" }, recoverable: undefined })
    if (task) yield* LogTask.stop(scene, task, now, run)
    yield* handOver(scene, log)
    yield* report.save({ log: undefined }, isWanted(cluster) ? undefined : null)
    yield* run.recheck(0)
  })

/** Replaces a log that has failed: at once if it is the first to, and then ever more slowly. */
const replace = (scene: Scene, log: ClusterLog, task: LogTask.LogTask | undefined, why: string): Task =>
  Effect.gen(function* () {
    const { report, run, now } = scene
    const message = `Log backup has failed and is started anew, which leaves a gap: ${why}`
    const backups = yield* backupsOf(yield* Kube, scene.owner)
    yield* report.save({ log, recoverable: recoverableOf(log, backups) }, Report.trouble(failed, message))
    const made = Date.parse(task?.object.metadata.creationTimestamp ?? "")
    const failingFor = made - Date.parse(report.condition()?.lastTransitionTime ?? "")
    const wait = made + Math.min(Math.max(failingFor, minute), 60 * minute) - now
    yield* wait > 0 ? run.recheck(wait) : finish(scene, log, task)
  })

const verdictOn = (log: ClusterLog, task: LogTask.LogTask, isRestorable: boolean, lag: number): Report.Verdict => {
  if (lag >= longestLagMillis) {
    const since = timestamp(Tso.millisOf(log.checkpointTs ?? log.startTs ?? 0n))
    return Report.trouble("Lagging", `The log has not got past ${since}: ${task.hitch ?? "see TiKV's log"}`)
  }
  if (!isRestorable)
    return { status: "Unknown", reason: "AwaitingBackup", message: "Waiting for the log to get past a good Backup" }
  return task.truncationFailure
    ? Report.trouble("TruncationFailed", `The log's old files could not be deleted: ${task.truncationFailure}`)
    : { status: "True", reason: "Running", message: "The moments in status.backup.recoverable can be restored" }
}

/** Only now, with the Backups before it unlinked and by the server's own word on Restores, is anything deleted. */
const truncate = (scene: Scene, log: ClusterLog, task: LogTask.LogTask, backups: ReadonlyArray<Backup>): Task =>
  Effect.gen(function* () {
    const asked = BigInt(task.truncatedTs ?? log.startTs ?? 0)
    if (!log.truncatedTs || BigInt(log.truncatedTs) <= asked) return
    const atRisk = backups.filter(({ status }) => status.snapshotTs && BigInt(status.snapshotTs) >= asked)
    const restores = yield* restoresOf((yield* Kube).live, atRisk)
    const until = heldBack(BigInt(log.truncatedTs), replayedFrom(atRisk, restores))
    if (until > asked) yield* LogTask.truncate(scene, task, until)
    if (until < BigInt(log.truncatedTs)) yield* scene.run.recheck("5 minutes")
  })

const follow = (scene: Scene, known: ClusterLog | undefined, task: LogTask.LogTask): Task =>
  Effect.gen(function* () {
    const { cluster, report, run, now } = scene
    const [kube, fresh] = [yield* Kube, LogTask.logOf(task, known)]
    const backups = yield* backupsOf(kube, scene.owner)
    const isQuiet = known !== undefined && !isNews(known, fresh.checkpointTs, backups)
    const stepped = isQuiet ? { ...fresh, checkpointTs: known.checkpointTs } : fresh
    const retention = retentionOf(cluster) ?? Number.POSITIVE_INFINITY
    const trimBy = (reads: typeof kube.live, all: ReadonlyArray<Backup>) =>
      Effect.map(restoresOf(reads, all), (restores) => trimOf(stepped, { backups: all, restores }, { retention, now }))
    const { truncatedTs, nextAt } = yield* trimBy(kube, backups)
    // What is given up is never got back, so the cache's word is not enough for that.
    const isTrimmed = truncatedTs !== stepped.truncatedTs
    const trim = isTrimmed ? yield* trimBy(kube.live, yield* backupsOf(kube.live, scene.owner)) : stepped
    const log = { ...stepped, truncatedTs: trim.truncatedTs }

    const recoverable = recoverableOf(log, backups)
    const lag = now - Tso.millisOf(fresh.checkpointTs ?? fresh.startTs ?? 0n)
    yield* report.save({ log, recoverable }, shown(report, verdictOn(fresh, task, recoverable !== undefined, lag)))
    if (lag < longestLagMillis) yield* run.recheck(longestLagMillis - lag)
    if (nextAt && Number.isFinite(nextAt)) yield* run.recheck(nextAt - now)
    yield* relink(backups, (backup) => linkOf(log, backup))
    yield* truncate(scene, log, task, backups)
  })

const tend = (scene: Scene, known: ClusterLog | undefined, task: LogTask.LogTask): Task =>
  Effect.gen(function* () {
    const { cluster, report, now } = scene
    const log = LogTask.logOf(task, known)
    if (!isWanted(cluster) || known?.state === "Stopping") return yield* finish(scene, log, task)
    const patience = Date.parse(task.object.metadata.creationTimestamp) + LogTask.patienceMillis - now
    if (task.failure) return yield* replace(scene, log, task, task.failure)
    if (task.isStopping) return yield* replace(scene, log, task, "it was stopped in the data plane")
    if (!LogTask.writesTo(task, yield* storeOf(scene.site)))
      return yield* replace(scene, log, task, "the Network has another backup store")
    if (task.startTs) return yield* follow(scene, known, task)
    if (patience <= 0) return yield* replace(scene, log, task, task.hitch ?? "it did not start within 30 minutes")
    yield* report.save({ log })
    return yield* starting(task.hitch, patience)
  })

const converge = (report: Report.Report, run: Controller.PlainRun): Task =>
  Effect.gen(function* () {
    const [cluster, kube, now] = [report.cluster(), yield* Kube, yield* Clock.currentTimeMillis]
    const [known, place] = [cluster.status.backup?.log, yield* placeOf(cluster)]
    const backups = yield* backupsOf(kube, place.owner)
    // No log runs on a Cluster that has paused, whose data plane may be asleep.
    if (!known && cluster.spec.paused && place.site.network.status.hibernation) {
      yield* sealLost(backups, undefined)
      return yield* report.save({}, isWanted(cluster) ? paused : null)
    }
    // Until then its Network may have no data plane, or one that does not know TiDB Operator's kinds.
    if (!known && !cluster.status.dataPlaneNamespace) return yield* down()
    const scene = { ...(yield* reach(place)), report, run, now }
    const cached = yield* LogTask.find(scene, scene.plane)
    const isAsKnown = cached !== undefined && cached.folder.prefix === known?.prefix
    const task = isAsKnown ? cached : yield* LogTask.find(scene, scene.plane.live)

    if (known && task?.folder.prefix !== known.prefix) {
      if (!isWanted(cluster) || known.state === "Stopping" || task) return yield* finish(scene, known, undefined)
      if (known.state === "Starting") return yield* start(scene, known)
      return yield* replace(scene, known, undefined, "its object in the data plane was deleted")
    }
    yield* sealLost(backups, task?.folder.prefix)
    // A task that is not on record is from before the status was lost, and is adopted.
    if (task) return yield* tend(scene, known, task)
    if (isWanted(cluster) && !cluster.spec.paused) return yield* start(scene, undefined)
    yield* report.save({}, isWanted(cluster) ? paused : null)
  })

const paused: Report.Verdict = {
  status: "Unknown",
  reason: "ClusterPaused",
  message: "No log is kept while the Cluster is paused",
}

/** A log that is out of reach keeps its checkpoint, but the Backups on it go on expiring, and its window must follow. */
const reportSetback = (report: Report.Report, verdict: Report.Verdict): Task =>
  Effect.gen(function* () {
    const cluster = report.cluster()
    const { log, recoverable } = cluster.status.backup ?? {}
    const backups = recoverable ? yield* backupsOf(yield* Kube, yield* Owner.of(Cluster, cluster)) : []
    yield* report.save({ recoverable: log && recoverableOf(log, backups) }, shown(report, verdict))
  })

/** Whether a log is wanted, or there are signs of one. Only where a status was lost may the Backups alone tell of it. */
const isConcerned = (cluster: Cluster): Task<boolean> =>
  Effect.gen(function* () {
    if (isWanted(cluster) || cluster.status.backup?.log || conditionOf(cluster.status, "LogBackup")) return true
    return isRestored(cluster) && (yield* backupsOf(yield* Kube, yield* Owner.of(Cluster, cluster))).some(isOpen)
  })

/** Runs the log that `spec.backup.pointInTime` asks for. That of a Cluster that is being deleted is left to `endLog`. */
export const controller: Controller.Controller<Services> = Controller.plain(Cluster, {
  name: "log-backup",
  permissions: [...JobOptions.permissions, Rbac.allow(Backup, ["patch"], "status")],

  reconcile: Effect.fn("Cluster.keepLog")(function* (cluster, run) {
    if (!cluster.status.conditions || isGoing(cluster) || !(yield* isConcerned(cluster))) return
    if (yield* Report.skip(cluster)) return
    const report = yield* Report.make(cluster, run, "LogBackup")
    yield* Effect.tapError(converge(report, run), (error) => {
      const verdict = Report.verdictOf(error, run)
      return verdict ? reportSetback(report, verdict) : Effect.void
    })
  }),
})
