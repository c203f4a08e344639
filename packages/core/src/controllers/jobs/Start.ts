import { Effect } from "effect"
import type { Job, JobStatus } from "../../api/JobStatus.js"
import { annotations } from "../../api/Names.js"
import type { Kind } from "../../kube/Kind.js"
import { Kube } from "../../kube/Kube.js"
import { Waiting } from "../../runtime/Outcome.js"
import { isRestored } from "../Conventions.js"
import * as Record from "./Record.js"
import { awaitHealthy, awaitServing, type Place } from "./Target.js"
import { type Attempt, Failure, now, type Subject, sceneOf, type Work } from "./Work.js"

// How a job gets its one worker.

const lost = new Failure({
  reason: "JobLost",
  message: "Its job in the data plane was deleted before it had ended, and is not run again. Create a new one",
})

const unknown = new Failure({
  reason: "OutcomeUnknown",
  message: `It is a copy of an earlier object, which may have run, so it is not run. Create a new one, without the annotation ${annotations.instanceId}`,
})

const stale = new Waiting({ reason: "Converging", message: "Waiting for news of itself", recheck: "1 second" })

type Stage<A> = <J extends Job, S extends JobStatus, Plan, Worker>(
  work: Work<J, S, Plan, Worker>,
  subject: Subject<J, S>,
  place: Place,
) => Attempt<Worker | A>

const find: Stage<undefined> = (work, subject, place) =>
  Effect.gen(function* () {
    const scene = yield* sceneOf(subject, place)
    const { plane } = scene.target
    return (yield* work.find(scene, plane)) ?? (yield* work.find(scene, plane.live))
  })

const begin = <J extends Job, S extends JobStatus>({ owner, run }: Subject<J, S>, place: Place, facts: S | undefined) =>
  Effect.gen(function* () {
    if (facts) yield* run.report(facts)
    const startedAt = run.status().startedAt ?? (yield* now)
    yield* run.save({ instanceId: owner.instanceId, clusterInstance: place.owner.id, startedAt })
  })

const launch: Stage<never> = (work, subject, place) =>
  Effect.gen(function* () {
    const { job, run } = subject
    const hasTurn = run.status().startedAt !== undefined
    const plan = yield* work.admit(subject, place)
    if (!hasTurn) yield* work.venue.awaitTurn(job, place)
    yield* awaitServing(place.cluster)
    const scene = yield* sceneOf(subject, place)
    yield* awaitHealthy(scene.target)
    if (!hasTurn) yield* work.venue.takeTurn(job, place)
    yield* begin(subject, place, work.describe?.(plan))
    if (work.prepare) yield* work.prepare(scene, plan)
    // A stale copy of the job could be from before a worker that has since come and gone.
    const live = yield* (yield* Kube).live.get(work.kind as Kind<Job, unknown>, job.metadata)
    if (live?.metadata.uid !== job.metadata.uid || live.status.launchedAt || live.status.result) return yield* stale
    const worker = yield* work.launch(scene, plan)
    // Only a read from the cache makes the worker's changes wake us.
    return (yield* work.find(scene, scene.target.plane)) ?? worker
  })

/** Takes over a worker that the other control plane left running. Without one, nobody can tell what happened. */
const adopt: Stage<never> = (work, subject, place) =>
  Effect.gen(function* () {
    yield* awaitServing(place.cluster)
    const worker = yield* find(work, subject, place)
    const plan = yield* work.admit(subject, place)
    if (worker) yield* work.venue.markTurn(subject.job, place)
    yield* begin(subject, place, work.describe?.(plan))
    return worker ?? (yield* unknown)
  })

/** The job's worker, which is launched only if it is certain that there never was one. */
export const ensureWorker: Stage<never> = (work, subject, place) =>
  Effect.gen(function* () {
    const { job, owner, run } = subject
    const { startedAt, launchedAt } = run.status()
    const found = startedAt ? yield* find(work, subject, place) : undefined
    if (launchedAt) return found ?? (yield* lost)
    const isCopy = (Record.read(work, job)?.owner ?? owner.id) !== owner.id
    const obtain = isRestored(subject.job) && !isCopy ? adopt : launch
    const worker = found ?? (yield* obtain(work, subject, place))
    yield* run.save({ launchedAt: yield* now })
    return worker
  })
