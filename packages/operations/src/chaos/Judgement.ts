import { annotations, type Cluster } from "@infra/core"
import { Conventions, millisOf, Target } from "@infra/core/internal"
import { type Reading, troubleIn } from "../probe/Reading.js"
import type { ChaosExperiment, Ending, Tally } from "./ChaosExperiment.js"
import { injectionMillis, type Standing } from "./Mesh.js"

// What an experiment's findings mean. Nothing here has an effect.

type Spec = ChaosExperiment["spec"]
type Status = ChaosExperiment["status"]

export const ending = (verdict: Ending["verdict"], reason: string, message: string): Ending => ({
  verdict,
  reason,
  message,
})

export const isAllowed = (cluster: Cluster): boolean => Conventions.isAnnotated(cluster, annotations.allowChaos)

/** Why it may never run on this Cluster. `copies` is how many TiKV keeps of each Region. */
export const refusalOf = (
  { component, pods, allowMajority }: Spec,
  cluster: Cluster,
  copies: number,
): Ending | undefined => {
  const replicas = cluster.spec[component]?.replicas ?? 0
  if (pods > replicas) return ending("NotStarted", "TooFewPods", `It asks for ${pods} of ${replicas} ${component} pods`)
  // However many stores there are, any few of them may hold one Region's copies.
  const voters = { pd: replicas, tikv: copies, tidb: undefined, tiflash: undefined }[component]
  if (voters === undefined || 2 * pods < voters || allowMajority) return undefined
  const what = component === "pd" ? "members of PD" : "copies of a Region"
  const message = `${pods} of the ${voters} ${what} would leave no majority; take fewer pods, or set spec.allowMajority`
  return ending("NotStarted", "WouldTakeMajority", message)
}

export interface Sample {
  readonly at: number
  readonly reading: Reading
  /** What the pods, or TiDB Operator, say is wrong. */
  readonly unready: string | undefined
}

export const problemOf = ({ reading, unready }: Sample): string | undefined => troubleIn(reading)?.message ?? unready

export const tally = (before: Tally | undefined, sample: Sample, { slowerThan }: Spec["abortWhen"]): Tally => {
  const { made = 0, passed = 0, failedInARow = 0, wholeInARow = 0, wholeSince, longestGapSeconds = 0 } = before ?? {}
  const { state, querySeconds = 0 } = sample.reading.sql
  const isSlow = slowerThan !== undefined && 1000 * querySeconds > millisOf(slowerThan)
  const passes = state === "Up" && !isSlow
  const problem = problemOf(sample) ?? (isSlow ? `SQL: a write and a read took longer than ${slowerThan}` : undefined)
  const lastAt = new Date(sample.at).toISOString()
  return {
    made: made + Number(state !== "Unknown"),
    passed: passed + Number(passes),
    failedInARow: passes ? 0 : failedInARow + 1,
    wholeInARow: problem ? 0 : wholeInARow + 1,
    wholeSince: problem ? undefined : (wholeSince ?? lastAt),
    longestGapSeconds: Math.max(
      longestGapSeconds,
      Math.round((sample.at - Date.parse(before?.lastAt ?? lastAt)) / 1000),
    ),
    lastAt,
    problem,
  }
}

/** Rounded down, so that a failure never shows as 100. */
export const availabilityOf = ({ made, passed }: Tally): number | undefined =>
  made === 0 ? undefined : Math.floor((10_000 * passed) / made) / 100

export const breachOf = ({ abortWhen }: Spec, probes: Tally | undefined): Ending | undefined => {
  if (!probes) return undefined
  const { failedProbes, availabilityBelow = 0 } = abortWhen
  if (probes.failedInARow >= failedProbes)
    return ending("Aborted", "ProbesFailed", `${probes.failedInARow} probes in a row did not pass. ${probes.problem}`)
  const availability = availabilityOf(probes) ?? 100
  return probes.made >= 10 && availability < availabilityBelow
    ? ending("Aborted", "AvailabilityTooLow", `Availability fell to ${availability}%, below ${availabilityBelow}%`)
    : undefined
}

export const clusterDeleted: Ending = ending("Aborted", "ClusterDeleted", "Its Cluster was deleted")

/** Why the experiment may not go on. */
export const withdrawalOf = (experiment: ChaosExperiment, cluster: Cluster): Ending | undefined => {
  const { turn } = cluster.status
  if (Conventions.isAnnotated(experiment, annotations.suspend))
    return ending("Aborted", "Suspended", "It was suspended")
  if (turn) return ending("Aborted", "ClusterBusy", `${turn.kind} ${turn.name} began on its Cluster`)
  if (Target.isGoing(cluster)) return clusterDeleted
  if (!isAllowed(cluster)) return ending("Aborted", "NotAllowed", "Its Cluster no longer allows experiments")
  const step = cluster.status.step ?? (Target.isPaused(cluster) ? "Pause" : undefined)
  return step && ending("Aborted", "ClusterChanging", `Its Cluster began a change: ${step}`)
}

export const dueAt = ({ duration }: Spec, { injectedAt, launchedAt = "" }: Status): number =>
  injectedAt ? Date.parse(injectedAt) + millisOf(duration) : Date.parse(launchedAt) + injectionMillis

export const isInjected = ({ pods }: Spec, { reached }: Standing): boolean => reached >= pods

/** For a fault that has lasted its duration without a breach. */
const outcomeOf = ({ duration, probeInterval }: Spec, probes: Tally | undefined): Ending => {
  const { made = 0, failedInARow = 0, longestGapSeconds = 0 } = probes ?? {}
  const allowance = Math.min(Math.max(millisOf(duration) / 2, 20_000), 60_000)
  if (made < 2 || 1000 * longestGapSeconds > millisOf(probeInterval) + allowance)
    return ending(
      "Inconclusive",
      "TooFewProbes",
      "For part of the time no probe was made, since the provider was down or cut off",
    )
  // The first may have come before the fault.
  return failedInARow >= made - 1
    ? ending("Inconclusive", "NoProbePassed", "No probe passed during the fault, though too few failed to abort it")
    : ending("Passed", "Passed", `The Cluster bore the fault for ${duration}`)
}

/** Why the fault should end now, by the clock and by Chaos Mesh's word. `standing` is undefined if its object is gone. */
export const endOf = (spec: Spec, status: Status, standing: Standing | undefined, now: number): Ending | undefined => {
  const isDue = now >= dueAt(spec, status)
  if (!standing) return ending("Inconclusive", "FaultRemoved", "Somebody deleted its object in Chaos Mesh")
  if (!status.injectedAt) {
    const { pods, reached, problem = "it gave no reason" } = standing
    const why = pods.length < spec.pods ? `it found ${pods.length} running` : problem
    const message = `Chaos Mesh reached ${reached} of ${spec.pods} pods: ${why}`
    return isDue ? ending(reached > 0 ? "Inconclusive" : "NotStarted", "InjectionFailed", message) : undefined
  }
  if (!isDue)
    return standing.holding < spec.pods
      ? ending("Inconclusive", "FaultRemoved", "Chaos Mesh lifted the fault early")
      : undefined
  return outcomeOf(spec, status.probes)
}

/** One good probe may be luck. */
export const hasRecovered = ({ probes }: Status): boolean => (probes?.wholeInARow ?? 0) >= 2

/** A kill is over as soon as it has happened. Undefined if there was no fault to recover from. */
export const secondsToRecoverOf = (
  { fault }: Spec,
  { injectedAt, stoppedAt = "", probes }: Status,
): number | undefined => {
  if (!injectedAt || !probes?.wholeSince) return undefined
  const millis = Date.parse(probes.wholeSince) - Date.parse(fault.podKill ? injectedAt : stoppedAt)
  return Math.max(Math.round(millis / 100) / 10, 0)
}
