import { Clock, Effect } from "effect"
import { isMigrated, type Job, type JobStatus } from "../../api/JobStatus.js"
import { Kube } from "../../kube/Kube.js"
import { Cloud } from "../../ports/Cloud.js"
import * as Owner from "../../ports/Owner.js"
import type { Run as PlainRun } from "../../runtime/Loop.js"
import { Stalled, Waiting } from "../../runtime/Outcome.js"
import { isRestored, unlessAbandoned } from "../Conventions.js"
import * as Record from "./Record.js"
import { ensureWorker } from "./Start.js"
import { isGoing, isPaused, type Task } from "./Target.js"
import { type Attempt, Failure, now, type Run, type Subject, sceneOf, type Work } from "./Work.js"

// The one protocol by which a job runs. Each stage is on record before the next begins:
// `startedAt`, `launchedAt`, `result`, `completedAt`. So after a crash at any point, no job runs twice or leaves anything.

const clusterDeleted = ({ spec }: Job) =>
  new Failure({ reason: "ClusterDeleted", message: `Cluster ${spec.clusterName} was deleted before this had ended` })

/** A migrated job has succeeded, unless it came with word that it had not. */
const announce = <S extends JobStatus>(run: Run<S>, { result = "Succeeded", failure }: JobStatus) =>
  Effect.zipRight(
    run.report({ result, failure }),
    result === "Failed" ? new Stalled(failure ?? unexplained) : Effect.void,
  )

const unexplained = { reason: "Failed", message: "It failed in another control plane" }

/** For how long a job may keep its Cluster's turn, or its deletion, waiting for what needs somebody's help. */
const patienceMillis = 30 * 60_000

/** Gives `pause` until 30 minutes after `since`, and then `failure`. */
const bear = (run: PlainRun, since: string, pause: Waiting | Stalled, failure: Failure): Attempt<never> =>
  Effect.gen(function* () {
    const left = Date.parse(since) + patienceMillis - (yield* Clock.currentTimeMillis)
    return yield* left > 0 ? Effect.zipRight(run.recheck(left), Effect.fail(pause)) : failure
  })

type Stage = <J extends Job, S extends JobStatus, Plan, Worker>(
  work: Work<J, S, Plan, Worker>,
  subject: Subject<J, S>,
) => Task

/** Succeeds when the work is done. A Cluster that is going waits for the Backups that it had, if they can be taken. */
const attempt = <J extends Job, S extends JobStatus, Plan, Worker>(
  work: Work<J, S, Plan, Worker>,
  subject: Subject<J, S>,
): Attempt =>
  Effect.gen(function* () {
    const { job, run } = subject
    const place = yield* work.venue.findPlace(job, run.status())
    if (!place) {
      const message = `Cluster ${job.spec.clusterName} does not exist; create it`
      return yield* run.status().startedAt ? clusterDeleted(job) : new Waiting({ reason: "ClusterNotFound", message })
    }
    const { deletionTimestamp = "" } = place.cluster.metadata
    const isLeaving = isGoing(place.cluster)
    if (isLeaving) {
      const isOwed = work.kind.kind === "Backup" && job.metadata.creationTimestamp <= deletionTimestamp
      if (!isOwed || !(yield* place.dataPlane.mayHoldWorkloads(place.site))) return yield* clusterDeleted(job)
    }
    const worker = yield* Effect.catchTags(ensureWorker(work, subject, place), {
      Stalled: (stalled): Attempt<never> => {
        const { startedAt, launchedAt } = run.status()
        if (launchedAt) return stalled
        if (isLeaving) return clusterDeleted(job)
        return startedAt
          ? bear(run, startedAt, stalled, new Failure({ reason: stalled.reason, message: stalled.message }))
          : stalled
      },
      // Nobody resumes or finishes a Cluster that is going, but a node that restarts comes back.
      Waiting: (waiting): Attempt<never> => {
        if (!isLeaving || !["ClusterPaused", "ClusterNotReady"].includes(waiting.reason)) return waiting
        const mayRecover = place.cluster.status.binding && !isPaused(place.cluster)
        return mayRecover ? bear(run, deletionTimestamp, waiting, clusterDeleted(job)) : clusterDeleted(job)
      },
    })
    yield* work.follow(yield* sceneOf(subject, place), worker)
  })

const failed = ({ reason, message }: Failure): JobStatus => ({
  result: "Failed",
  failure: { reason, message: message.slice(0, 4000) },
})

/** Takes the job towards its result, and stores that. */
const pursue: Stage = (work, subject) =>
  Effect.gen(function* () {
    const { job, run } = subject
    const kube = yield* Kube
    const ending = yield* attempt(work, subject).pipe(
      Effect.as<JobStatus>({ result: "Succeeded" }),
      Effect.catchTag("Failure", (failure) => Effect.succeed(failed(failure))),
      // A crash may have left it the turn, which it cannot use.
      Effect.tapErrorTag("Stalled", () => (run.status().startedAt ? Effect.void : work.venue.returnTurn(kube, job))),
    )
    yield* run.save(ending)
  })

/** Gives a job that was restored without its status the one in its record. */
const recall: Stage = (work, subject) =>
  Effect.gen(function* () {
    const { job, owner, run } = subject
    const record = isRestored(subject.job) && !run.status().completedAt ? Record.read(work, job) : undefined
    if (record?.owner !== owner.id || !record.isOfSpec || !record.status.completedAt) return
    const correction = yield* (work.confirm?.(subject, record.status) ?? Effect.void).pipe(
      Effect.as<JobStatus>({}),
      Effect.catchTag("Failure", (failure) => Effect.succeed(failed(failure))),
    )
    yield* run.save({ ...record.status, ...correction })
  })

/** Removes all that was made for the job, and only then lets the next one go. */
const tidy: Stage = (work, subject) =>
  Effect.gen(function* () {
    const { job, owner, run } = subject
    if (run.status().completedAt) return
    if (run.status().startedAt || isRestored(subject.job)) {
      const place = yield* work.venue.findPlace(job, run.status())
      const stop = Effect.gen(function* () {
        if (place && (yield* place.dataPlane.mayHoldWorkloads(place.site)))
          yield* work.stop(yield* sceneOf(subject, place))
      })
      yield* unlessAbandoned(job, run, "its job in the data plane", stop)
      if (work.release) yield* unlessAbandoned(job, run, "what it has in the cloud", work.release(subject, place))
      yield* (yield* Cloud).forget(owner)
    }
    yield* work.venue.returnTurn((yield* Kube).live, job)
    yield* run.save({ completedAt: yield* now })
  })

export interface Lifecycle<J extends Job, S extends JobStatus> {
  /** Takes the job one stage further. It succeeds once the job has, and a failed one stays `Stalled`. */
  readonly perform: (job: J, run: Run<S>) => Task
  /** For a deletion: ends the job wherever it is, and leaves nothing of it. */
  readonly cancel: (job: J, run: Run<S>) => Task
}

export const make = <J extends Job, S extends JobStatus, Plan, Worker>(
  work: Work<J, S, Plan, Worker>,
): Lifecycle<J, S> => ({
  perform: Effect.fnUntraced(function* (job, run) {
    if (isMigrated(job)) return yield* announce(run, { ...Record.read(work, job)?.status, ...run.status() })
    const subject = { job, run, owner: yield* Owner.of(work.kind, job) }
    yield* recall(work, subject)
    if (!run.status().result) yield* pursue(work, subject)
    yield* tidy(work, subject)
    yield* Record.write(work, subject)
    yield* announce(run, run.status())
  }),

  cancel: Effect.fnUntraced(function* (job, run) {
    if (isMigrated(job)) return
    const subject = { job, run, owner: yield* Owner.of(work.kind, job) }
    yield* recall(work, subject)
    yield* tidy(work, subject)
  }),
})
