import type { PodView } from "../View.js"
import { byTurn, type Fleet, isActive, type Policy } from "./Policy.js"

export interface Rollout {
  readonly revision: string
  readonly stable: string
  readonly trusted: string | undefined
  readonly halted: string | undefined
  readonly isPaused: boolean
}

const hasFailed = ({ state, hasEnded }: PodView) => state === "failed" || hasEnded

const isProven = ({ pods, now, settleMillis }: Fleet, revision: string) =>
  pods.some((pod) => pod.revision === revision && isActive(pod) && pod.isUp && now >= pod.since + settleMillis)

/** On trial, one failure may be a node's, and its retry gives the second. Afterwards a few tenants' own troubles must not stop all. */
const isFailing = ({ pods }: Fleet, revision: string, isOnTrial: boolean) => {
  const own = pods.filter((pod) => pod.revision === revision)
  const failed = own.filter(hasFailed)
  const victims = new Set(failed.map(({ keyspace, name }) => keyspace ?? name))
  return isOnTrial ? failed.length >= 2 : victims.size >= Math.max(2, own.length / 20)
}

/** No pod comes up, so there is none to try a revision in place of, and none to lose by it. */
const isBarren = ({ pods, now, settleMillis }: Fleet, revision: string) =>
  !pods.some(({ isUp }) => isUp) &&
  pods.some((pod) => pod.revision !== revision && (hasFailed(pod) || now >= pod.since + settleMillis))

/** A halt lasts until the revision changes, or an operator lifts it. */
export const judge = (fleet: Fleet, before: Rollout): Rollout => {
  const { revision, stable, trusted, halted, isPaused } = before
  const afresh = { ...before, trusted: undefined, halted: undefined }
  if (revision === stable) return afresh
  if (halted === revision || isFailing(fleet, revision, trusted !== revision)) return { ...afresh, halted: revision }
  const isGood = isProven(fleet, revision)
  if (isGood && !isPaused && fleet.pods.filter(isActive).every((pod) => pod.revision === revision))
    return { ...afresh, stable: revision }
  return isGood || trusted === revision || isBarren(fleet, revision) ? { ...afresh, trusted: revision } : afresh
}

/** Whether a pod is one to replace now. */
export const isOutdated = ({ revision, halted, isPaused }: Rollout, pod: PodView): boolean =>
  !isPaused && halted !== revision && pod.revision !== revision

/** The first pod goes alone, and the others once that has served for a while. */
export const upgrader =
  (rollout: Rollout): Policy =>
  (fleet) => {
    const { revision, stable, trusted } = rollout
    const isTrusted = revision === stable || revision === trusted
    const isTrying = fleet.pods.some(
      (pod) => isActive(pod) && (pod.departure?.reason === "Upgrade" || pod.revision === revision),
    )
    const outdated = fleet.pods.filter((pod) => isActive(pod) && !pod.departure && isOutdated(rollout, pod))
    return outdated
      .sort(byTurn)
      .slice(0, isTrusted ? undefined : isTrying ? 0 : 1)
      .map((pod) => ({ pod, reason: "Upgrade" }))
  }

/** Failed pods are kept for their logs, and slow down their tenant's next try. Those of a revision on trial are kept longest. */
export const abnormal = ({ pods, now }: Fleet, { revision, stable }: Rollout): ReadonlyArray<PodView> =>
  pods.filter(
    (pod) =>
      pod.state === "failed" && now >= pod.since + (pod.revision === revision && revision !== stable ? 10 : 3) * 60_000,
  )
