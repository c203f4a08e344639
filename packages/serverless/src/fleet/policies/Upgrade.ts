import type { PodView } from "../View.js"
import { type Fleet, isActive, type Policy } from "./Policy.js"

export interface Rollout {
  readonly revision: string
  readonly stable: string
  readonly halted: string | undefined
  readonly isPaused: boolean
}

/** One failure may be a tenant's or a node's. Its retry gives the second. */
const failuresToHalt = 2

const hasFailed = ({ state, hasEnded }: PodView) => state === "failed" || hasEnded

const isProven = ({ pods, now, settleMillis }: Fleet, revision: string) =>
  pods.some((pod) => pod.revision === revision && isActive(pod) && pod.isUp && now >= pod.since + settleMillis)

/** A halt lasts until the revision changes, or an operator lifts it. */
export const judge = (fleet: Fleet, before: Rollout): Rollout => {
  const { revision, stable, halted, isPaused } = before
  if (revision === stable) return { ...before, halted: undefined }
  if (
    halted === revision ||
    fleet.pods.filter((pod) => pod.revision === revision && hasFailed(pod)).length >= failuresToHalt
  )
    return { ...before, halted: revision }
  const isWhole =
    !isPaused && isProven(fleet, revision) && fleet.pods.filter(isActive).every((pod) => pod.revision === revision)
  return { ...before, stable: isWhole ? revision : stable, halted: undefined }
}

/** Whether a pod is one to replace now. */
export const isOutdated = ({ revision, halted, isPaused }: Rollout, pod: PodView): boolean =>
  !isPaused && halted !== revision && pod.revision !== revision

/** The first pod goes alone, and the others once that has served for a while. */
export const upgrader =
  (rollout: Rollout): Policy =>
  (fleet) => {
    const { revision, stable } = rollout
    const isTrusted = revision === stable || isProven(fleet, revision)
    const isTrying = fleet.pods.some(
      (pod) => isActive(pod) && (pod.departure?.reason === "Upgrade" || pod.revision === revision),
    )
    const outdated = fleet.pods.filter((pod) => isActive(pod) && !pod.departure && isOutdated(rollout, pod))
    return outdated.slice(0, isTrusted ? undefined : isTrying ? 0 : 1).map((pod) => ({ pod, reason: "Upgrade" }))
  }

/** Failed pods are kept for their logs, and slow down their tenant's next try. Those of a revision on trial are kept longest. */
export const abnormal = ({ pods, now }: Fleet, { revision, stable }: Rollout): ReadonlyArray<PodView> =>
  pods.filter(
    (pod) =>
      pod.state === "failed" && now >= pod.since + (pod.revision === revision && revision !== stable ? 10 : 3) * 60_000,
  )
