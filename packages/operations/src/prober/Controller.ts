import { Cluster, Controller, conditionOf, Installation, Kube, Network, Rbac } from "@infra/core"
import { isServed, Planes, Target } from "@infra/core/internal"
import { Clock, Duration, Effect, Random } from "effect"
import { Probe } from "../probe/Probe.js"
import { blind } from "../probe/Reading.js"
import * as Health from "./Health.js"
import { discharge, type Patient, type Patients, type Recorder } from "./Patients.js"

export interface Settings extends Health.Thresholds {
  readonly interval: Duration.DurationInput
  readonly timeout: Duration.DurationInput
  readonly concurrency: number
}

const permissions: ReadonlyArray<Rbac.Permission> = [...Planes.permissions, Rbac.allow(Cluster, ["patch"], "status")]

/** Only this condition is touched, and only on the version that was read, so the Cluster's controller loses nothing. */
const publish = Effect.fnUntraced(function* (cluster: Cluster, verdict: Health.Verdict, run: Controller.PlainRun) {
  const before = conditionOf(cluster.status, Health.type)
  if (Health.isSame(before, verdict)) return
  const conditions = Health.withVerdict(cluster.status.conditions, verdict, yield* Clock.currentTimeMillis)
  yield* (yield* Kube).patchStatus(Cluster, cluster, { conditions })
  const { status, reason, message } = verdict
  if (status === "False" || before?.status === "False")
    yield* run.event({ type: status === "True" ? "Normal" : "Warning", reason, message })
})

const restOf = (cluster: Cluster, network: Network): Health.Verdict | undefined => {
  if (Target.isPaused(cluster) || cluster.status.step === "Resume") return Health.paused
  return network.status.hibernation ? Health.asleep : undefined
}

const probe = (cluster: Cluster, { timeout }: Settings) =>
  Effect.gen(function* () {
    const target = yield* Effect.either(Effect.timeout((yield* Planes.Planes).reach(cluster), timeout))
    if (target._tag === "Left") return blind(`its data plane cannot be reached: ${target.left.message}`)
    return yield* (yield* Probe).read(target.right, { prober: "prober", timeout })
  })

/** Keeps each running Cluster's `Healthy` condition. */
export const make = (
  settings: Settings,
  patients: Patients,
  recorder: Recorder,
): Controller.Controller<Target.Services | Planes.Planes> => {
  const interval = Duration.toMillis(settings.interval)
  const memory = Math.max(settings.failureThreshold, settings.successThreshold)

  /** The first probes are spread over a whole interval, so that a start does not send them all at once. */
  const patientOf = Effect.fnUntraced(function* ({ metadata: { uid, namespace, name } }: Cluster) {
    const dueAt = (yield* Clock.currentTimeMillis) + interval * (yield* Random.next)
    const patient = patients.get(uid) ?? { ref: { namespace, name }, dueAt, recent: [], reading: undefined }
    patients.set(uid, patient)
    return patient
  })

  const examine = Effect.fnUntraced(function* (cluster: Cluster, patient: Patient) {
    patient.dueAt = (yield* Clock.currentTimeMillis) + interval * (yield* Random.nextRange(0.9, 1.1))
    const reading = yield* probe(cluster, settings)
    patient.reading = reading
    patient.recent = [...patient.recent, Health.verdictOf(reading, cluster.status.step !== undefined)].slice(-memory)
    recorder.observe(patient, reading)
  })

  return Controller.plain(Cluster, {
    name: "prober",
    permissions,
    concurrency: settings.concurrency,
    stragglers: 8 * settings.concurrency,
    timeout: Duration.sum(Duration.times(settings.timeout, 5), "30 seconds"),
    backoff: { first: "250 millis", max: interval },

    reconcile: Effect.fn("Cluster.probe")(function* (cluster, run) {
      const [kube, { providerTypes = [] }] = [yield* Kube, yield* Installation]
      const { uid, namespace } = cluster.metadata
      const network = yield* kube.get(Network, { namespace, name: cluster.spec.network })
      const isOurs = network && (providerTypes.length === 0 || (yield* isServed(network, providerTypes)))
      if (!isOurs || !cluster.status.binding || Target.isGoing(cluster)) return discharge(patients, uid, recorder)
      const rest = restOf(cluster, network)
      if (rest) {
        discharge(patients, uid, recorder)
        return yield* publish(cluster, rest, run)
      }

      // A change to the Cluster brings us here early, and must not hurry the thresholds.
      const patient = yield* patientOf(cluster)
      if ((yield* Clock.currentTimeMillis) >= patient.dueAt) yield* examine(cluster, patient)
      yield* run.recheck(Math.max(patient.dueAt - (yield* Clock.currentTimeMillis), 0))
      const verdict = Health.settle(conditionOf(cluster.status, Health.type), patient.recent, settings)
      if (verdict) yield* publish(cluster, verdict, run)
    }),
  })
}
