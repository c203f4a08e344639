/** A Shoot's conditions and constraints. */

import type { Condition, Shoot, ShootStatus } from "./Kinds.js"
import * as Trouble from "./Trouble.js"

type Verdict = Pick<Condition, "status" | "reason" | "message" | "codes">
type Health = Required<Pick<ShootStatus, "conditions" | "constraints">>

const hibernationPossible = "HibernationPossible"
const conditionTypes = [
  "APIServerAvailable",
  "ControlPlaneHealthy",
  "ObservabilityComponentsHealthy",
  "EveryNodeReady",
  "SystemComponentsHealthy",
]

const verdicts = {
  healthy: { status: "True", reason: "HealthCheckSuccessful", message: "All checks passed." },
  pending: { status: "Progressing", reason: "ConditionsPending", message: "Waiting for the next health check." },
  asleep: { status: "True", reason: "ConditionNotChecked", message: "The Shoot is hibernated." },
  down: { status: "False", reason: "HealthzRequestFailed", message: "The API server does not answer." },
  failing: { status: "False", reason: "HealthCheckUnsuccessful", message: "A check failed." },
  blocked: {
    status: "False",
    reason: "ProblematicWebhooks",
    message: "A webhook in the Shoot could keep it from waking.",
    codes: ["ERR_PROBLEMATIC_WEBHOOK"],
  },
}

/** A condition that is judged as before keeps its times. */
const judged = (before: ShootStatus, now: string, judge: (type: string, old?: Condition) => Verdict): Health => {
  const of = (type: string, olds: ReadonlyArray<Condition> = []): Condition => {
    const old = olds.find((candidate) => candidate.type === type)
    const verdict = judge(type, old)
    const since = old?.status === verdict.status ? old.lastTransitionTime : now
    return old?.reason === verdict.reason ? old : { type, ...verdict, lastTransitionTime: since, lastUpdateTime: now }
  }
  return {
    conditions: conditionTypes.map((type) => of(type, before.conditions)),
    constraints: [of(hibernationPossible, before.constraints)],
  }
}

/** After a success, all that is not `False` awaits the next check. */
export const pending = (before: ShootStatus, now: string): Health =>
  judged(before, now, (_, old) => (old?.status === "False" ? old : verdicts.pending))

/** Nothing is checked from when hibernation is asked for until waking has succeeded. */
export const checked = (shoot: Shoot, isUp: boolean, now: string): Health =>
  judged(shoot.status ?? {}, now, (type) => {
    if (shoot.spec.hibernation?.enabled || shoot.status?.hibernated) return verdicts.asleep
    if (Trouble.fails(shoot, type)) return type === hibernationPossible ? verdicts.blocked : verdicts.failing
    return isUp ? verdicts.healthy : verdicts.down
  })
