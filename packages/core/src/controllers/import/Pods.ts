import type { Remains } from "./Ending.js"
import type { BatchJob, Pod } from "./Kinds.js"

// What a pod's and a Job's status say.

const stateOf = ({ status }: Pod) => status?.containerStatuses?.[0]?.state

const conditionOf = ({ status }: Pod | BatchJob, wanted: string) =>
  status?.conditions?.find(({ type }) => type === wanted)

export const hasStarted = ({ status }: Pod): boolean => (status?.phase ?? "Pending") !== "Pending"

/** Whether Kubernetes will make no more pods for it. */
export const isOver = (job: BatchJob): boolean =>
  ["Complete", "Failed"].some((type) => conditionOf(job, type)?.status === "True")

/** A pod that is deleted is gone a moment before its Job is over. */
export const hasHadPod = ({ status = {} }: BatchJob): boolean => {
  const { active, terminating, succeeded, failed, uncountedTerminatedPods: ended } = status
  return [active, terminating, succeeded, failed, ended?.succeeded?.length, ended?.failed?.length].some(Boolean)
}

export const endOf = (pod: Pod): number => Date.parse(stateOf(pod)?.terminated?.finishedAt ?? "") || 0

export const isUnscheduled = (pod: Pod): boolean => conditionOf(pod, "PodScheduled")?.status === "False"

/** What keeps it from starting, as far as it says itself. */
export const hindranceOf = (pod: Pod): string | undefined => {
  const { reason, message } = (isUnscheduled(pod) ? conditionOf(pod, "PodScheduled") : stateOf(pod)?.waiting) ?? {}
  return [reason, message].filter(Boolean).join(": ") || undefined
}

export const remainsOf = (pod: Pod, log: string | undefined): Remains => {
  const { exitCode, reason, message } = stateOf(pod)?.terminated ?? {}
  const target = conditionOf(pod, "DisruptionTarget")
  const disruption = [
    reason === "OOMKilled" && reason,
    pod.status?.reason,
    target?.status === "True" && (target.reason ?? "Disrupted"),
    pod.metadata.deletionTimestamp && "Deleted",
  ].find(Boolean)
  return { exitCode, disruption: disruption || undefined, output: log ?? (exitCode ? message : undefined) }
}
