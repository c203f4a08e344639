import { annotations, Cluster, conditionOf, isNotFound, isReady, Kube, Owner, Stalled, Waiting } from "@infra/core"
import { type Component, millisOf, notReady, Target } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import { Probe } from "../probe/Probe.js"
import { ChaosExperiment, type Ending, isUnderWay } from "./ChaosExperiment.js"
import * as Judgement from "./Judgement.js"
import * as Mesh from "./Mesh.js"
import { findChaos, now, reach, refOf, type Scene, sample, type Task } from "./Scene.js"

const awaitConsent = (cluster: Cluster) => {
  const message = `Cluster ${cluster.metadata.name} does not allow experiments; annotate it with ${annotations.allowChaos}=true`
  return Judgement.isAllowed(cluster) ? Effect.void : new Stalled({ reason: "NotAllowed", message })
}

const awaitCalm = (cluster: Cluster) =>
  Effect.gen(function* () {
    const { step, turn } = cluster.status
    yield* Target.awaitServing(cluster)
    if (!isReady(cluster) || step || Target.isGoing(cluster)) return yield* notReady(Cluster, cluster)
    if (turn)
      return yield* new Waiting({ reason: "ClusterBusy", message: `Waiting for ${turn.kind} ${turn.name} to end` })
  })

/** A node that has just come back may not have caught up, and PD may not even have missed it. */
const settleMillis = 30_000

const awaitWhole = (target: Target.Target, component: Component) =>
  Effect.gen(function* () {
    const found = yield* sample(target, component)
    const since = component === "tidb" ? [] : yield* (yield* Probe).readySince(target, component)
    const isNew = since.some((time) => found.at < time + settleMillis)
    const problem =
      Judgement.problemOf(found) ?? (isNew ? `A ${component} pod has been ready for under 30 seconds` : undefined)
    const message = `Waiting for Cluster ${target.cluster.metadata.name} to be healthy. ${problem}`
    if (problem) return yield* new Waiting({ reason: "ClusterUnhealthy", message, recheck: "5 seconds" })
  })

/** Two faults that each spare the majority could take it together. */
const awaitAlone = ({ metadata, spec }: ChaosExperiment, all: ReadonlyArray<ChaosExperiment>) => {
  const other = all.find((one) => one.metadata.uid !== metadata.uid && isUnderWay(one))
  const message = `Waiting for ChaosExperiment ${other?.metadata.name} to end on Cluster ${spec.clusterName}`
  return other ? new Waiting({ reason: "ClusterBusy", message, recheck: "5 seconds" }) : Effect.void
}

const besideOf = ({ metadata: { namespace }, spec }: ChaosExperiment) => ({
  namespace,
  where: { "spec.clusterName": spec.clusterName },
})

/** By the server's own word, since a new leader's cache may not know what the last one did. */
const claim = ({ experiment, owner, run }: Scene, place: Target.Place) =>
  Effect.gen(function* () {
    const all = yield* (yield* Kube).live.list(ChaosExperiment, besideOf(experiment))
    const own = all.find(({ metadata }) => metadata.uid === experiment.metadata.uid)
    if (!own || own.metadata.deletionTimestamp || own.status.launchedAt || own.status.stoppedAt)
      return yield* new Waiting({ reason: "Starting", message: "Waiting for the cache", recheck: "1 second" })
    yield* awaitAlone(experiment, all)
    const { startedAt = yield* now } = run.status()
    yield* run.save({ instanceId: owner.instanceId, clusterInstance: place.owner.id, startedAt })
  })

const missing = new Stalled({
  reason: "NoChaosMesh",
  message: "Chaos Mesh is not installed in its Network; an administrator can enable the add-on chaos-mesh",
  recheck: "30 seconds",
})

/** Every check is made in the run that creates the fault, however long ago an earlier one claimed the Cluster. */
const inject = (scene: Scene, claims: Effect.Semaphore): Task<Ending | undefined> =>
  Effect.gen(function* () {
    const { experiment, owner, place, run } = scene
    const { spec } = experiment
    const message = `Cluster ${spec.clusterName} does not exist; create it`
    if (!place) return yield* new Waiting({ reason: "ClusterNotFound", message })
    yield* awaitConsent(place.cluster)
    yield* awaitCalm(place.cluster)
    yield* awaitAlone(experiment, yield* (yield* Kube).list(ChaosExperiment, besideOf(experiment)))
    const target = yield* reach(place)
    const copies = spec.component === "tikv" ? yield* (yield* Probe).copiesOf(target) : 0
    const refusal = Judgement.refusalOf(spec, place.cluster, copies)
    if (refusal) return refusal
    // With the claim held, no other experiment can spoil what the probe finds.
    yield* claims.withPermits(1)(claim(scene, place))
    yield* awaitWhole(target, spec.component)
    const metadata = { ...refOf(scene, place), labels: Owner.labelsOf(owner) }
    const made = target.plane.create(Mesh.faultOf(spec)[0], { metadata, spec: Mesh.specOf(spec, place.namespace) })
    yield* Effect.catchIf(made, isNotFound, () => missing)
    yield* run.save({ launchedAt: yield* now })
    return undefined
  })

/** Gives the fault to Chaos Mesh, once; or says why it never will. */
export const launch = (scene: Scene, claims: Effect.Semaphore): Task<Ending | undefined> =>
  Effect.gen(function* () {
    const { experiment, place, run } = scene
    const earlier = run.status().startedAt && place && (yield* findChaos(scene, yield* reach(place)))
    if (earlier) return yield* Effect.as(run.save({ launchedAt: earlier.metadata.creationTimestamp }), undefined)

    const { startTimeout } = experiment.spec
    const left =
      Date.parse(experiment.metadata.creationTimestamp) + millisOf(startTimeout) - (yield* Clock.currentTimeMillis)
    if (left > 0) return yield* Effect.zipRight(run.recheck(left), inject(scene, claims))
    const last = conditionOf(experiment.status, "Ready")?.message ?? "No chaos provider was running"
    return Judgement.ending("NotStarted", "StartTimeout", `It could not begin within ${startTimeout}. ${last}`)
  })
