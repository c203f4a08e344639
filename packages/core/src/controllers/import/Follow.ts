import { Clock, Effect } from "effect"
import type { Import, ImportStatus } from "../../api/Import.js"
import { isNotFound } from "../../kube/Errors.js"
import type { Reads } from "../../kube/Kube.js"
import type { StringMap } from "../../kube/Meta.js"
import { hasEnded } from "../../kube/Pods.js"
import { Importer } from "../../ports/Importer.js"
import { labelsOf } from "../../ports/Owner.js"
import { KubeEvent } from "../../runtime/Events.js"
import { Waiting } from "../../runtime/Outcome.js"
import type { Task } from "../jobs/Target.js"
import { type Attempt, Failure, type Scene } from "../jobs/Work.js"
import { scrub } from "../storage/Scrub.js"
import { endingOf, failureIn, maxAttempts, type Remains } from "./Ending.js"
import { BatchJob, Pod } from "./Kinds.js"
import * as Pods from "./Pods.js"
import { attemptOf, container, jobOf, poolOf } from "./Workload.js"
import { secretsOf, workspaceOf } from "./Workspace.js"

type Own = Scene<Import, ImportStatus>

const pollInterval = "15 seconds"

/** Long enough for a new machine, a volume and the image. */
const startMinutes = 30

/** For how long after a pod's end its node may fail to give the log. */
const logMillis = 5 * 60_000

const ownedBy = ({ owner, target }: Own): { readonly namespace: string; readonly labels: StringMap } => ({
  namespace: target.namespace,
  labels: labelsOf(owner),
})

const awaitNews = () =>
  new Waiting({ reason: "Importing", message: "Waiting for news of its pod", recheck: "2 seconds" })

/** The latest attempt's Job. */
export const find = (scene: Own, reads: Reads): Task<BatchJob | undefined> =>
  Effect.map(reads.list(BatchJob, ownedBy(scene)), (jobs) => jobs.toSorted((a, b) => attemptOf(b) - attemptOf(a))[0])

const fail = (scene: Own, { reason, message }: { readonly reason: string; readonly message: string }): Attempt<never> =>
  Effect.flatMap(secretsOf(scene), (secrets) => new Failure({ reason, message: scrub(message, secrets, 2000) }))

/** A quota, a security policy or a volume that can't be mounted shows only in Events. */
const lastWarning = ({ target: { plane, namespace } }: Own, about: ReadonlyArray<string | undefined>) =>
  plane.live.list(KubeEvent, { namespace }).pipe(
    Effect.map((events) =>
      events
        .filter(({ type, regarding }) => type === "Warning" && about.includes(regarding.name))
        .toSorted((a, b) => b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp))
        .map(({ reason, note }) => `${reason}: ${note}`)
        .at(0),
    ),
    Effect.orElseSucceed(() => undefined),
  )

/** The data plane knows why a machine does not come, such as the cloud's quota. */
const machineTrouble = ({ owner, run, target: { dataPlane, site } }: Own) => {
  const { machineType } = run.status()
  return Effect.match(dataPlane.awaitPools(site, machineType ? [poolOf(owner, machineType)] : []), {
    onSuccess: () => undefined,
    onFailure: ({ message }) => message,
  })
}

const awaitStart = (scene: Own, job: BatchJob, pod: Pod | undefined): Attempt =>
  Effect.gen(function* () {
    const trouble = pod && Pods.isUnscheduled(pod) ? yield* machineTrouble(scene) : undefined
    const hindrance = trouble ?? (pod && Pods.hindranceOf(pod))
    const left = Date.parse(job.metadata.creationTimestamp) + startMinutes * 60_000 - (yield* Clock.currentTimeMillis)
    if (left > 0) {
      const message = `Waiting for Lightning's pod to start${hindrance ? `: ${scrub(hindrance)}` : ""}`
      return yield* new Waiting({ reason: "Starting", message, recheck: left })
    }
    const pods = yield* scene.target.plane.live.list(Pod, ownedBy(scene))
    const current = pods.find((other) => attemptOf(other) === attemptOf(job))
    if (current ? Pods.hasStarted(current) : Pods.hasHadPod(job)) return yield* awaitNews()
    const warning = yield* lastWarning(scene, [job.metadata.name, pod?.metadata.name])
    const causes = [hindrance, warning].filter(Boolean).join("; ") || (pod ? "it is still pending" : "none was made")
    const message = `Lightning's pod did not start within ${startMinutes} minutes: ${causes}`
    return yield* fail(scene, { reason: "NeverStarted", message })
  })

const watch = ({ run, target }: Own, pod: Pod): Attempt =>
  Effect.gen(function* () {
    if (pod.metadata.deletionTimestamp) {
      const message = `Waiting for the pod ${pod.metadata.name} to end, since two must never run at once`
      return yield* new Waiting({ reason: "Stopping", message })
    }
    // Progress is a courtesy: the port is closed at the start and at the end.
    const seen = yield* Effect.orElseSucceed((yield* Importer).progress(target.plane, pod.metadata), () => undefined)
    const known = run.status().progress
    // A pod that resumes counts from nothing until it has been to each table again.
    const progress = seen && seen.percent >= (known?.percent ?? 0) ? seen : known
    yield* run.report({ progress })
    const message = progress
      ? `${progress.percent}% loaded, and ${progress.tablesDone} of ${progress.tables} tables are done`
      : "Lightning is looking at the files"
    return yield* new Waiting({ reason: "Importing", message, recheck: pollInterval })
  })

const remainsOf = ({ target }: Own, pod: Pod | undefined): Task<Remains> =>
  Effect.gen(function* () {
    if (!pod) return {}
    const isRecent = (yield* Clock.currentTimeMillis) < Pods.endOf(pod) + logMillis
    const log = yield* target.plane.api.logs(pod.metadata, { container, tailLines: 200 }).pipe(
      // The kubelet answers 200, with its excuse, for a container that it has cleared away.
      Effect.map((text) => (text === "" || text.startsWith("unable to retrieve container logs") ? undefined : text)),
      Effect.catchAll((error) => {
        const message = `Waiting for the log of the pod ${pod.metadata.name}`
        return isRecent && !isNotFound(error)
          ? new Waiting({ reason: "Importing", message, recheck: pollInterval })
          : Effect.succeed(undefined)
      }),
    )
    return Pods.remainsOf(pod, log)
  })

/** By the data plane's own word, since a second Lightning beside the first would load the same rows. */
const confirmEnded = (scene: Own, job: BatchJob) =>
  Effect.gen(function* () {
    const { live } = scene.target.plane
    const [latest, pods] = [yield* find(scene, live), yield* live.list(Pod, ownedBy(scene))]
    if (latest?.metadata.uid !== job.metadata.uid || !pods.every(hasEnded)) return yield* awaitNews()
    return pods
  })

const conclude = (scene: Own, job: BatchJob, attempts: number): Attempt =>
  Effect.gen(function* () {
    const { owner, run, target } = scene
    const pods = yield* confirmEnded(scene, job)
    const remains = yield* remainsOf(
      scene,
      pods.find((pod) => attemptOf(pod) === attempts),
    )
    const past = { spec: scene.job.spec, attempts, hasLoaded: (run.status().progress?.percent ?? 0) > 0 }
    const ending =
      failureIn(remains) ?? endingOf(remains, yield* (yield* Importer).checkpoints(yield* workspaceOf(scene)), past)
    if (ending._tag === "Failed") return yield* fail(scene, ending)
    if (ending._tag === "Succeeded") {
      const { tables, files, bytes } = ending.loaded
      const message = "Lightning's log is gone. Its checkpoints show each table loaded, and the run finished"
      if (remains.output === undefined) yield* run.event({ type: "Normal", reason: "FinishedUnseen", message })
      return yield* run.report({ progress: { percent: 100, tablesDone: tables, tables }, files, bytes })
    }
    // The same pod again: checkpoints hold only for the same version and the same URI.
    const place = { owner, namespace: target.namespace }
    yield* target.plane.create(BatchJob, jobOf(place, attempts + 1, job.spec.template.spec))
    yield* run.report({ attempts: attempts + 1 })
    const message = `${scrub(ending.cause, yield* secretsOf(scene))}. Attempt ${attempts + 1} of ${maxAttempts} goes on from its checkpoints`
    yield* run.event({ type: "Warning", reason: "Interrupted", message })
    return yield* new Waiting({
      reason: "Starting",
      message: "Waiting for Lightning's pod to start",
      recheck: pollInterval,
    })
  })

/** Succeeds when Lightning has loaded all, and starts it again when it was interrupted. */
export const follow = (scene: Own, job: BatchJob): Attempt =>
  Effect.gen(function* () {
    const { run, target } = scene
    const attempts = Math.max(attemptOf(job), run.status().attempts ?? 0)
    yield* run.report({ attempts })
    const pods = yield* target.plane.list(Pod, ownedBy(scene))
    const active = pods.find((pod) => !hasEnded(pod))
    if (active) return yield* Pods.hasStarted(active) ? watch(scene, active) : awaitStart(scene, job, active)
    const hasRun = Pods.isOver(job) || pods.some((pod) => attemptOf(pod) === attemptOf(job))
    return yield* hasRun ? conclude(scene, job, attempts) : awaitStart(scene, job, undefined)
  })
