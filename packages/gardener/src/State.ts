import { Stalled, Waiting } from "@infra/core"
import type { Shoot } from "./Kinds.js"

type State = "deleting" | "failed" | "hibernated" | "hibernating" | "waking" | "ready" | "progressing"

const healthChecks = ["APIServerAvailable", "ControlPlaneHealthy", "EveryNodeReady", "SystemComponentsHealthy"]

const conditionOf = (shoot: Shoot, type: string) => shoot.status?.conditions?.find((other) => other.type === type)

/** A sleeping Shoot reports every condition True, with this reason. */
const holds = (shoot: Shoot, type: string): boolean => {
  const condition = conditionOf(shoot, type)
  return condition?.status === "True" && condition.reason !== "ConditionNotChecked"
}

export const isCurrent = ({ metadata, status }: Shoot): boolean => status?.observedGeneration === metadata.generation

export const hasFailed = (shoot: Shoot): boolean => isCurrent(shoot) && shoot.status?.lastOperation?.state === "Failed"

export const stateOf = (shoot: Shoot): State => {
  const { type = "", state } = shoot.status?.lastOperation ?? {}
  const settled = isCurrent(shoot) && state === "Succeeded" && ["Create", "Reconcile", "Restore"].includes(type)
  if (shoot.metadata.deletionTimestamp) return "deleting"
  if (hasFailed(shoot)) return "failed"
  if (shoot.spec.hibernation?.enabled) return shoot.status?.hibernated && settled ? "hibernated" : "hibernating"
  if (shoot.status?.hibernated) return "waking"
  return settled && healthChecks.every((check) => holds(shoot, check)) ? "ready" : "progressing"
}

/** Also during a routine reconcile, which leaves a sleeping Shoot asleep. */
export const isAsleep = (shoot: Shoot): boolean =>
  stateOf(shoot) === "hibernated" ||
  (stateOf(shoot) === "hibernating" && shoot.status?.hibernated === true && !shoot.status.lastErrors?.length)

export const wasCreated = ({ status }: Shoot): boolean =>
  status?.lastOperation !== undefined &&
  (status.lastOperation.type !== "Create" || status.lastOperation.state === "Succeeded")

/**
 * Whether its API server should answer. That can hold after a failed operation too, and it has to count: the
 * remedy may be to change or delete the Cluster whose pool could not be built.
 */
export const isReachable = (shoot: Shoot): boolean => {
  const { status, reason } = conditionOf(shoot, "APIServerAvailable") ?? {}
  const mayBeAsleep = shoot.spec.hibernation?.enabled || shoot.status?.hibernated || reason === "ConditionNotChecked"
  const isThere = wasCreated(shoot) && !shoot.metadata.deletionTimestamp
  return isThere && !mayBeAsleep && (status === "True" || status === "Progressing")
}

/** Every routine reconcile and every new pool passes through `progressing`, which is no outage. */
export const isServing = (shoot: Shoot): boolean =>
  isReachable(shoot) && !hasFailed(shoot) && shoot.status?.lastOperation?.state !== "Error"

export const issuerAnnotation = "authentication.gardener.cloud/issuer"

/** Every Shoot advertises an issuer, but only a managed one is public. Its URL has a path; the API server's has none. */
export const issuerOf = ({ metadata, status }: Shoot): string | undefined => {
  const url = status?.advertisedAddresses?.find(({ name }) => name === "service-account-issuer")?.url
  return metadata.annotations?.[issuerAnnotation] === "managed" && /^https:\/\/[^/]+\/./.test(url ?? "")
    ? url
    : undefined
}

const detailOf = (shoot: Shoot): string => {
  const { lastErrors = [], lastOperation } = shoot.status ?? {}
  if (lastErrors.length > 0) return lastErrors.map(({ description }) => description).join("; ")
  if (!lastOperation || !isCurrent(shoot)) return "Gardener has not started on it yet"
  const { type, state, progress = 0, description } = lastOperation
  if (state !== "Succeeded") return `${type} is at ${progress}%${description ? `: ${description}` : ""}`
  const unhealthy = healthChecks.filter((check) => !holds(shoot, check))
  return unhealthy.length > 0 ? `not yet ${unhealthy.join(", ")}` : "its last operation succeeded"
}

const reasons: Partial<Record<State, string>> = { deleting: "Removing", hibernating: "Hibernating", waking: "Waking" }

/** Why the Shoot can't be used, or is not gone yet. */
export const obstacleOf = (shoot: Shoot): Waiting | Stalled => {
  const { name } = shoot.metadata
  if (hasFailed(shoot)) {
    const remedy = "Fix the cause; it will be retried"
    return new Stalled({
      reason: "ShootFailed",
      message: `Gardener gave up on the Shoot ${name}: ${detailOf(shoot)}. ${remedy}`,
    })
  }
  const state = stateOf(shoot)
  const reason = reasons[state] ?? "ShootNotReady"
  return new Waiting({ reason, message: `The Shoot ${name} is ${state}: ${detailOf(shoot)}` })
}
