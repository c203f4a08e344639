import { Cluster, Controller, Owner, Rbac, Stalled, Waiting } from "@infra/core"
import { Conventions, Jobs, millisOf, Planes, Target } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import { ChaosExperiment, type Ending } from "./ChaosExperiment.js"
import * as Judgement from "./Judgement.js"
import { launch } from "./Launch.js"
import { lift } from "./Lift.js"
import * as Mesh from "./Mesh.js"
import { findChaos, keepWatch, now, reach, type Scene, type Task } from "./Scene.js"

// Each stage is on record before the next begins: `startedAt`, `launchedAt`, `stoppedAt`, `liftedAt`, `completedAt`.

const sceneOf = (experiment: ChaosExperiment, run: Scene["run"]): Task<Scene> =>
  Effect.zipWith(Owner.of(ChaosExperiment, experiment), Target.findPlace(experiment, run.status()), (owner, place) => ({
    experiment,
    run,
    owner,
    place,
  }))

const noteInjection = ({ experiment: { spec }, run }: Scene, standing: Mesh.Standing) =>
  Effect.gen(function* () {
    const { injectedAt, launchedAt } = run.status()
    if (injectedAt || !Judgement.isInjected(spec, standing)) return
    // After an outage of ours, the fault has been there for longer than we have known.
    const isLate = (yield* Clock.currentTimeMillis) > Judgement.dueAt(spec, run.status())
    yield* run.report({ injectedAt: isLate ? launchedAt : yield* now, targets: standing.pods })
  })

/** Waits for as long as the fault should stay, and then says why it should end. */
const watch = (scene: Scene): Task<Ending> =>
  Effect.gen(function* () {
    const { experiment, place, run } = scene
    const { spec } = experiment
    if (!place) return Judgement.clusterDeleted
    const withdrawal = Judgement.withdrawalOf(experiment, place.cluster)
    if (withdrawal) return withdrawal
    yield* keepWatch(scene, place)
    // A data plane that does not answer must not keep a breach from being noted.
    const found = yield* Effect.either(Effect.flatMap(reach(place), (target) => findChaos(scene, target)))
    const standing = found._tag === "Right" && found.right ? Mesh.standingOf(found.right) : undefined
    if (standing) yield* noteInjection(scene, standing)
    const breach = Judgement.breachOf(spec, run.status().probes)
    if (breach) return breach
    yield* found

    const time = yield* Clock.currentTimeMillis
    const end = Judgement.endOf(spec, run.status(), standing, time)
    if (end) return end
    const dueAt = Judgement.dueAt(spec, run.status())
    return yield* run.status().injectedAt
      ? new Waiting({
          reason: "Running",
          message: `The fault stays until ${new Date(dueAt).toISOString()}`,
          recheck: dueAt - time,
        })
      : new Waiting({ reason: "Injecting", message: "Waiting for Chaos Mesh to inject the fault", recheck: "1 second" })
  })

/** Where it was made, it may have run already. */
const restored = Judgement.ending(
  "Inconclusive",
  "Restored",
  "It comes from another control plane, and is not run again",
)

const experimentOn = (scene: Scene, claims: Effect.Semaphore): Task<Ending> =>
  Effect.gen(function* () {
    if (Conventions.isRestored(scene.experiment)) return restored
    const refusal = scene.run.status().launchedAt ? undefined : yield* launch(scene, claims)
    return refusal ?? (yield* watch(scene))
  })

/** The fault goes first. The probes go on however long that takes. */
const endFault = (scene: Scene): Task =>
  Effect.gen(function* () {
    const { experiment, place, run } = scene
    const watched = place && run.status().launchedAt ? keepWatch(scene, place) : Effect.void
    if (run.status().startedAt || Conventions.isRestored(experiment)) yield* Effect.tapError(lift(scene), () => watched)
    const { probes } = run.status()
    yield* run.save({ liftedAt: yield* now, probes: probes && { ...probes, wholeInARow: 0 } })
  })

/** Waits until the Cluster is whole again, and gives the ending that this leaves. */
const confirmRecovery = (scene: Scene, stop: Ending): Task<Ending> =>
  Effect.gen(function* () {
    const { experiment, place, run } = scene
    const { launchedAt, liftedAt = "" } = run.status()
    if (!launchedAt || stop.verdict === "NotRecovered") return stop
    if (!place || Target.isGoing(place.cluster) || Target.isPaused(place.cluster)) {
      const message = "Its Cluster was paused or deleted before it was seen to recover"
      return stop.verdict === "Passed" ? Judgement.ending("Inconclusive", "RecoveryUnseen", message) : stop
    }
    yield* keepWatch(scene, place)
    if (Judgement.hasRecovered(run.status()))
      return yield* Effect.as(
        run.report({ secondsToRecover: Judgement.secondsToRecoverOf(experiment.spec, run.status()) }),
        stop,
      )
    const { recoveryTimeout } = experiment.spec
    const { problem, lastAt = "" } = run.status().probes ?? {}
    // Only a probe that failed after the deadline counts against it, so an outage of ours does not.
    if (problem && Date.parse(lastAt) >= Date.parse(liftedAt) + millisOf(recoveryTimeout))
      return Judgement.ending(
        "NotRecovered",
        "NotRecovered",
        `${stop.message}; but it was not whole after ${recoveryTimeout}. ${problem}`,
      )
    return yield* new Waiting({
      reason: "Recovering",
      message: `Waiting for the Cluster to be whole. ${problem ?? ""}`.trim(),
    })
  })

const pursue = (scene: Scene, claims: Effect.Semaphore): Task =>
  Effect.gen(function* () {
    const { run } = scene
    const stop = run.status().stop ?? (yield* experimentOn(scene, claims))
    if (!run.status().stoppedAt) yield* run.save({ stop, stoppedAt: yield* now })
    if (!run.status().liftedAt) yield* endFault(scene)
    const ending = yield* confirmRecovery(scene, run.status().stop ?? stop)
    yield* run.save({ stop: ending, verdict: ending.verdict, completedAt: yield* now })
  })

const phase = ({ metadata, status }: ChaosExperiment): string => {
  if (metadata.deletionTimestamp) return "Deleting"
  if (status.verdict) return status.verdict === "Passed" ? "Succeeded" : "Failed"
  if (!status.launchedAt) return "Pending"
  return status.stoppedAt ? "Recovering" : "Running"
}

export const make = (): Controller.Controller<Target.Services | Planes.Planes> => {
  const claims = Effect.unsafeMakeSemaphore(1)
  return Controller.make(ChaosExperiment, {
    ...Jobs.conventions,
    name: "chaos",
    phase,
    // A fault is never left unwatched, so suspending aborts it.
    skip: (experiment) =>
      Jobs.conventions.skip(
        experiment.status.launchedAt && !experiment.status.completedAt
          ? { ...experiment, metadata: { ...experiment.metadata, annotations: {} } }
          : experiment,
      ),
    permissions: [...Planes.permissions, Rbac.read(Cluster)],
    backoff: { first: "250 millis", max: "10 seconds" },

    apply: Effect.fn("ChaosExperiment.apply")(function* (experiment, run) {
      if (!run.status().completedAt) yield* pursue(yield* sceneOf(experiment, run), claims)
      const { stop } = run.status()
      if (stop && stop.verdict !== "Passed") return yield* new Stalled({ reason: stop.reason, message: stop.message })
    }),

    cleanup: Effect.fn("ChaosExperiment.cleanup")(function* (experiment, run) {
      const { startedAt, liftedAt } = run.status()
      if (liftedAt || !(startedAt || Conventions.isRestored(experiment))) return
      yield* Effect.flatMap(sceneOf(experiment, run), lift)
    }),
  })
}
