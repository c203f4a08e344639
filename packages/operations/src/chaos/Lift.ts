import { annotations, isConflict, Stalled, Waiting } from "@infra/core"
import { Conventions, millisOf } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import * as Mesh from "./Mesh.js"
import { findChaos, reach, type Scene, type Task } from "./Scene.js"

/** An object that is deleted before it has Chaos Mesh's finalizer can leave its fault behind. */
const isSafeToDelete = (chaos: Mesh.Chaos, now: number) =>
  chaos.metadata.finalizers?.includes(Mesh.finalizer) || now > Date.parse(chaos.metadata.creationTimestamp) + 30_000

const waitingFor = ({ experiment }: Scene, chaos: Mesh.Chaos, now: number) => {
  const { deletionTimestamp } = chaos.metadata
  if (!deletionTimestamp || now < Date.parse(deletionTimestamp) + millisOf(experiment.spec.recoveryTimeout))
    return new Waiting({ reason: "Lifting", message: "Waiting for Chaos Mesh to lift the fault", recheck: "1 second" })
  const { problem = "it gave no reason" } = Mesh.standingOf(chaos)
  const message = `Chaos Mesh has not lifted the fault: ${problem}. To give up, annotate this with ${annotations.abandon}=true`
  return new Stalled({ reason: "RecoveryStuck", message, recheck: "30 seconds" })
}

const isAbandoned = ({ experiment }: Scene) => Conventions.isAnnotated(experiment, annotations.abandon)

const giveUp = ({ run }: Scene) => {
  const message = "It was abandoned before Chaos Mesh had lifted the fault, which may remain until the pods restart"
  return Effect.zipRight(
    run.save({ stop: { verdict: "NotRecovered", reason: "Abandoned", message } }),
    run.event({ type: "Warning", reason: "Abandoned", message }),
  )
}

/**
 * Succeeds when the object in Chaos Mesh is gone, which after an ordinary deletion proves that the fault is too. An
 * experiment that is abandoned has it released without that proof.
 */
export const lift = (scene: Scene): Task =>
  Effect.gen(function* () {
    const { experiment, place } = scene
    if (!place || !(yield* place.dataPlane.mayHoldWorkloads(place.site))) return
    const target = yield* reach(place)
    const [kind] = Mesh.faultOf(experiment.spec)
    const [chaos, now] = [yield* findChaos(scene, target), yield* Clock.currentTimeMillis]
    if (!chaos) return
    if (chaos.metadata.deletionTimestamp && isAbandoned(scene)) {
      yield* giveUp(scene)
      yield* target.plane.patch(kind, chaos, { metadata: { annotations: Mesh.forcedRelease } })
      return
    }
    if (isSafeToDelete(chaos, now)) yield* target.plane.delete(kind, chaos)
    return yield* waitingFor(scene, chaos, now)
  }).pipe(
    // Its data plane may be gone for good.
    Effect.catchIf(
      (error) => isAbandoned(scene) && !isConflict(error) && !(error instanceof Waiting && error.reason === "Lifting"),
      () => giveUp(scene),
    ),
  )
