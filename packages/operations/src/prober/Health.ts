import type { Condition } from "@infra/core"
import { timestamp } from "@infra/core/internal"
import { type Reading, troubleIn } from "../probe/Reading.js"

export const type = "Healthy"

export type Verdict = Pick<Condition, "status" | "reason" | "message">

export interface Thresholds {
  readonly failureThreshold: number
  readonly successThreshold: number
}

export const paused: Verdict = { status: "Unknown", reason: "Paused", message: "It is not probed while it is paused" }

export const asleep: Verdict = {
  status: "Unknown",
  reason: "Hibernated",
  message: "It is not probed while its Network hibernates",
}

/** What one probe says. A change restarts nodes one by one, so during one only an outage counts. */
export const verdictOf = (reading: Reading, isChanging: boolean): Verdict => {
  const trouble = troubleIn(reading, isChanging ? ["Down", "Unknown"] : undefined)
  if (!trouble) return { status: "True", reason: "ProbesPass", message: "SQL, TiDB, PD and TiKV answer" }
  const { state, title, message } = trouble
  return state === "Unknown"
    ? { status: "Unknown", reason: "CannotProbe", message }
    : { status: "False", reason: `${title}Unhealthy`, message }
}

export const isSame = (a: Verdict | undefined, b: Verdict): boolean =>
  a?.status === b.status && a.reason === b.reason && a.message === b.message

/** What the condition should say after these verdicts, the latest last. Undefined while it should stay as it is. */
export const settle = (
  current: Verdict | undefined,
  recent: ReadonlyArray<Verdict>,
  { failureThreshold, successThreshold }: Thresholds,
): Verdict | undefined => {
  const latest = recent.at(-1)
  if (!latest || isSame(current, latest)) return undefined
  const passes = latest.status === "True"
  // Only a cluster that has failed has something to prove.
  const needed = !passes ? failureThreshold : current?.status === "False" ? successThreshold : 1
  const agrees = (verdict: Verdict) => {
    if (current?.status === latest.status) return isSame(verdict, latest)
    // Probes that fail and probes that can't be made, in turn, must not leave it True.
    return current?.status === "True" ? verdict.status !== "True" : verdict.status === latest.status
  }
  return recent.length >= needed && recent.slice(-needed).every(agrees) ? latest : undefined
}

/** It has no `observedGeneration`, since it is about the database and not the spec. */
export const withVerdict = (
  conditions: ReadonlyArray<Condition> = [],
  verdict: Verdict,
  now: number,
): ReadonlyArray<Condition> => {
  const old = conditions.find((condition) => condition.type === type)
  const lastTransitionTime = old?.status === verdict.status ? old.lastTransitionTime : timestamp(now)
  return [...conditions.filter((condition) => condition !== old), { type, ...verdict, lastTransitionTime }]
}
