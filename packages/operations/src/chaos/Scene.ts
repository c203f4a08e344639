import { type Controller, type Kind, Owner, type Ref } from "@infra/core"
import { type Component, millisOf, Planes, Target } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import { Probe } from "../probe/Probe.js"
import { blind } from "../probe/Reading.js"
import type { ChaosExperiment } from "./ChaosExperiment.js"
import * as Judgement from "./Judgement.js"
import * as Mesh from "./Mesh.js"

export type Task<A = void> = Effect.Effect<A, Effect.Effect.Error<Target.Task>, Target.Services | Planes.Planes>

/** An experiment, and the Cluster that it is for, if that is there. */
export interface Scene {
  readonly experiment: ChaosExperiment
  readonly owner: Owner.Owner
  readonly run: Controller.Run<
    Omit<ChaosExperiment, "metadata">,
    Omit<Kind.DraftOf<typeof ChaosExperiment>, "metadata">
  >
  readonly place: Target.Place | undefined
}

export const now: Effect.Effect<string> = Effect.map(Clock.currentTimeMillis, (millis) =>
  new Date(millis).toISOString(),
)

export const reach = ({ cluster }: Target.Place): Task<Target.Target> =>
  Effect.flatMap(Planes.Planes, (planes) => planes.reach(cluster))

/** The name follows from the experiment, so that a fault is found again after a crash, and is never made twice. */
export const refOf = ({ owner }: Scene, { namespace }: Target.Place): Ref => ({
  namespace,
  name: Owner.nameFor(owner, "chaos"),
})

/** It is read from the server each time: a watch would fail without end where Chaos Mesh is not installed. */
export const findChaos = (scene: Scene, target: Target.Target): Task<Mesh.Chaos | undefined> =>
  target.plane.live.get(Mesh.faultOf(scene.experiment.spec)[0], refOf(scene, target))

/** PD, and with it TiDB Operator, takes some twenty seconds to miss a store. Only the pods tell at once. */
const unreadyOf = (target: Target.Target, component: Component) =>
  Effect.gen(function* () {
    const { length } = yield* (yield* Probe).readySince(target, component)
    const wanted = target.cluster.spec[component]?.replicas ?? 0
    if (length < wanted) return `${length} of ${wanted} ${component} pods are ready`
    return yield* Effect.match(Target.awaitHealthy(target), {
      onSuccess: () => undefined,
      onFailure: ({ message }) => message,
    })
  })

/** What cannot be reached shows in the sample, since an experiment must not go on unwatched. */
export const sample = (
  place: Target.Place,
  component: Component,
): Effect.Effect<Judgement.Sample, never, Target.Services | Planes.Planes> =>
  Effect.gen(function* () {
    const at = yield* Clock.currentTimeMillis
    const read = Effect.gen(function* () {
      const target = yield* reach(place)
      const reading = yield* (yield* Probe).read(target, { prober: "chaos", timeout: "5 seconds" })
      return { at, reading, unready: yield* unreadyOf(target, component) }
    })
    return yield* Effect.catchAll(Effect.timeout(read, "30 seconds"), ({ message }) =>
      Effect.succeed({ at, reading: blind(message), unready: undefined }),
    )
  })

/** Probes if it is time to. The count is kept in the status, so a restart loses none of it. */
export const keepWatch = ({ experiment: { spec }, run }: Scene, place: Target.Place): Task =>
  Effect.gen(function* () {
    const untilNext = Effect.map(Clock.currentTimeMillis, (now) => {
      const { lastAt } = run.status().probes ?? {}
      return lastAt ? Math.max(Date.parse(lastAt) + millisOf(spec.probeInterval) - now, 0) : 0
    })
    if ((yield* untilNext) === 0) {
      const probes = Judgement.tally(run.status().probes, yield* sample(place, spec.component), spec.abortWhen)
      yield* run.report({ probes, availability: Judgement.availabilityOf(probes) })
    }
    yield* run.recheck(yield* untilNext)
  })
