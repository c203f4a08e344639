import { Clock, Data, Effect, type Schema } from "effect"
import type { Job, JobStatus } from "../../api/JobStatus.js"
import type { KubeError } from "../../kube/Errors.js"
import type { Resource } from "../../kube/Kind.js"
import type { Kube, Reads } from "../../kube/Kube.js"
import { timestamp } from "../../kube/Meta.js"
import type { Owner } from "../../ports/Owner.js"
import type { Run as PlainRun } from "../../runtime/Loop.js"
import { type Place, reach, type Target, type Task } from "./Target.js"

/** The end of a job. Unlike `Stalled` it is for good, whatever changes afterwards. */
export class Failure extends Data.TaggedError("Failure")<{
  readonly reason: string
  /** It is published, so it must hold no secret. */
  readonly message: string
}> {}

export type Attempt<A = void> = Task<A, Failure>

/** The run of a kind whose own status fields are `S`. */
export interface Run<S extends JobStatus> extends PlainRun {
  readonly status: () => S
  readonly report: (fields: S | JobStatus) => Effect.Effect<void>
  readonly save: (fields: S | JobStatus) => Effect.Effect<void, KubeError>
  readonly amend: (patch: {
    readonly metadata: { readonly annotations: Readonly<Record<string, string>> }
  }) => Effect.Effect<unknown, KubeError>
}

/** One job, and the run that is working on it. */
export interface Subject<J extends Job, S extends JobStatus> {
  readonly job: J
  readonly owner: Owner
  readonly run: Run<S>
}

/** The same, with its Cluster's data plane at hand. */
export interface Scene<J extends Job, S extends JobStatus> extends Subject<J, S> {
  readonly target: Target
}

export const sceneOf = <J extends Job, S extends JobStatus>(subject: Subject<J, S>, place: Place): Task<Scene<J, S>> =>
  Effect.map(reach(place), (target) => ({ ...subject, target }))

export const now: Effect.Effect<string> = Effect.map(Clock.currentTimeMillis, timestamp)

/** Where a kind of job runs, and how it gets to run there. */
export interface Venue<J extends Job, S extends JobStatus> {
  readonly findPlace: (job: J, status: S) => Task<Place | undefined>
  /** By the cache. */
  readonly awaitTurn: (job: J, place: Place) => Task
  /** By the server's own word. */
  readonly takeTurn: (job: J, place: Place) => Task
  /** For a job that is running already. */
  readonly markTurn: (job: J, place: Place) => Task
  readonly returnTurn: (reads: Reads, job: J) => Effect.Effect<void, KubeError, Kube>
}

/**
 * What one kind of job does. `Lifecycle` decides when. A `Worker` is the object in the data plane that does the work,
 * and a `Plan` is all that it is made from.
 */
export interface Work<J extends Job, S extends JobStatus, Plan, Worker> {
  readonly kind: Resource & { readonly schema: Schema.Schema.All }
  readonly status: Schema.Schema<S>
  readonly venue: Venue<J, S>
  /** Checks the job, with no side effect, each time until it is launched. While it is `Stalled`, others go first. */
  readonly admit: (subject: Subject<J, S>, place: Place) => Attempt<Plan>
  /** The status fields that are stored before anything is made. */
  readonly describe?: (plan: Plan) => S
  /** Makes what the worker needs. It has the Cluster to itself, and may be repeated. */
  readonly prepare?: (scene: Scene<J, S>, plan: Plan) => Attempt
  /** Creates the worker, under a name that is always the same. */
  readonly launch: (scene: Scene<J, S>, plan: Plan) => Attempt<Worker>
  readonly find: (scene: Scene<J, S>, reads: Reads) => Task<Worker | undefined>
  /** Succeeds only when the work is done, and is `Waiting` until then. What it reports is stored with the result. */
  readonly follow: (scene: Scene<J, S>, worker: Worker) => Attempt
  /** Removes all that the job has in the data plane, however far it got, and succeeds when nothing of it runs. */
  readonly stop: (scene: Scene<J, S>) => Task
  /** Then removes what it has elsewhere. The Cluster may be gone. */
  readonly release?: (subject: Subject<J, S>, place: Place | undefined) => Task
  /** Checks a status that comes from the job's record, which its tenant can edit, before it is believed. */
  readonly confirm?: (subject: Subject<J, S>, recorded: S) => Attempt
}
