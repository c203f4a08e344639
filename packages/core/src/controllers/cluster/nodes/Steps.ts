import type { Component } from "../../../api/Cluster.js"
import type { Step } from "../../../api/ClusterStatus.js"
import { amount } from "../../../api/Quantity.js"
import { equals } from "../../../kube/Json.js"
import type { Health } from "./Progress.js"
import { amend, entriesOf, type Nodes, type Shape } from "./Shape.js"

/** What the spec asks for. Our own defaults can differ by version, so until an upgrade `meanwhile` applies. */
export interface Goal {
  readonly wanted: Shape
  /** The same at the version that is running. */
  readonly meanwhile: Shape
}

export interface Move {
  readonly step: Step
  /** The shape that it leads to. */
  readonly shape: Shape
}

/** Why a cluster has not converged. */
interface Unrest {
  /** Undefined when it is no doing of ours, as with a node that failed. */
  readonly running: Step | undefined
  /** Whether it has never served a client. */
  readonly newborn: boolean
  /** Whether its owner has accepted the risk of a restart. */
  readonly forced: boolean
  readonly health: Readonly<Partial<Record<Component, Health>>>
}

interface Situation {
  readonly unrest: Unrest | undefined
  readonly windowIsOpen: boolean
  readonly now: number
}

interface Part {
  readonly component: Component
  readonly nodes: Nodes
  readonly target: Nodes | undefined
  /** Whether they hold a certificate that is about to expire. */
  readonly urgent: boolean
}

interface Rule {
  readonly step: Step
  /** What the step changes in one component. */
  readonly change?: (part: Part) => Partial<Nodes> | undefined
  /** What it changes in the whole. */
  readonly whole?: (shape: Shape, wanted: Shape) => Partial<Shape> | undefined
  /** Whether that component's change can't wait for convergence, since it may be what brings it. Default: it waits. */
  readonly remedies?: (part: Part, unrest: Unrest) => boolean
}

/** Nodes that still hold a certificate this close to its end are restarted without waiting for the window. */
const urgentMillis = 30 * 86_400_000

const restarted = ({ target }: Part): Partial<Nodes> | undefined => {
  if (!target) return undefined
  const { cpu, memory, machineType, config, pod, certificates } = target
  return { cpu, memory, machineType, config, pod, certificates }
}

const askedOf = (nodes: Nodes | undefined) => [nodes?.cpu, nodes?.memory, nodes?.config]
const isEdited = ({ nodes, target }: Part): boolean => !equals(askedOf(nodes), askedOf(target))

const any = ({ health }: Unrest, state: "draining" | "rolling" | "ailing"): boolean =>
  Object.values(health).some((one) => one[state])

/** Whether nothing is running but these steps. A step that only waits for a failed node does not count. */
const during = (unrest: Unrest, ...steps: ReadonlyArray<Step>): boolean =>
  !unrest.running || steps.includes(unrest.running) || (any(unrest, "ailing") && !any(unrest, "draining"))

/** The operator restarts nothing while a store drains, and suspends only what is not restarting. */
const canRestart = (unrest: Unrest): boolean => unrest.running !== "Pause" && !any(unrest, "draining")

/** A restart beside a node that is down can cost a quorum. So it only corrects one under way, or has none to cost. */
const mayRestart = ({ component, urgent }: Part, unrest: Unrest): boolean => {
  const { rolling, ready } = unrest.health[component] ?? {}
  const isHarmless = unrest.newborn || rolling || ready === 0 || (component === "tidb" && (urgent || during(unrest)))
  return canRestart(unrest) && (isHarmless || unrest.forced)
}

/** In order. Room is made before it is taken away: the operator grows no disk while a store drains. */
const rules: ReadonlyArray<Rule> = [
  // With no node running, new pods cost no restart.
  { step: "Resume", change: restarted, whole: () => ({ paused: false }) },
  { step: "RemoveTiFlash", whole: ({ tiflash }) => (tiflash?.replicas === 0 ? { tiflash: undefined } : undefined) },
  {
    step: "GrowVolumes",
    change: ({ nodes, target }) =>
      amount(target?.storage ?? 0) > amount(nodes.storage ?? 0) && nodes.replicas > 0
        ? { storage: target?.storage }
        : undefined,
    remedies: (_, unrest) => during(unrest, "Create", "Resume", "GrowVolumes", "ScaleOut"),
  },
  {
    step: "ScaleOut",
    change: ({ nodes, target = nodes }) =>
      nodes.replicas > 0 ? { replicas: Math.max(nodes.replicas, target.replicas) } : undefined,
    whole: ({ tiflash }, target) => (tiflash ? undefined : { tiflash: target.tiflash }),
    // A store that PD has been told to drop goes on draining, even if its pod is wanted again.
    remedies: ({ component }, unrest) =>
      component !== "pd" &&
      during(unrest, "GrowVolumes", "ScaleOut") &&
      !any(unrest, "draining") &&
      !any(unrest, "rolling"),
  },
  { step: "Reconfigure", change: (part) => (isEdited(part) ? restarted(part) : undefined), remedies: mayRestart },
  { step: "Upgrade", change: restarted, whole: (_, { version }) => ({ version }) },
  {
    step: "ScaleIn",
    change: ({ nodes, target }) => ({ replicas: Math.min(nodes.replicas, target?.replicas ?? 0) }),
    // Takes back nodes that could not start, and so hold nothing.
    remedies: ({ component, target }, { running, newborn, health }) =>
      (running === "ScaleOut" || newborn) &&
      (component === "tidb" || (health[component]?.joined ?? 0) <= (target?.replicas ?? 0)),
  },
  { step: "Refresh", change: (part) => (isEdited(part) ? undefined : restarted(part)), remedies: mayRestart },
  { step: "Pause", whole: (_, { paused }) => ({ paused }) },
]

const isUrgent = ({ certificates }: Nodes, now: number): boolean => certificates.expiresAt - now < urgentMillis

const moveOf = (rule: Rule, shape: Shape, { wanted, meanwhile }: Goal, situation: Situation): Move | undefined => {
  const { step, change, whole, remedies } = rule
  const isCurrent = shape.version === wanted.version
  if (shape.paused !== (step === "Resume") || (shape.paused && wanted.paused) || (step === "Upgrade" && isCurrent)) {
    return undefined
  }
  // A version that does not start can be left only for a later one, and that changes every component at once.
  const isForced = step === "Upgrade" && situation.unrest?.forced && canRestart(situation.unrest)
  const unrest = isForced ? undefined : situation.unrest
  const target = isCurrent || step === "Upgrade" ? wanted : meanwhile
  const amended = amend(shape, (nodes, component) => {
    const part = { component, nodes, target: target[component], urgent: isUrgent(nodes, situation.now) }
    return !unrest || remedies?.(part, unrest) ? change?.(part) : undefined
  })
  const next = { ...amended, ...(unrest ? undefined : whole?.(shape, target)) }
  return equals(next, shape) ? undefined : { step, shape: next }
}

/** The steps that take our newest defaults along. */
const restarts: ReadonlyArray<Step | undefined> = ["Resume", "Reconfigure", "Upgrade", "Refresh"]

const mustAwaitWindow = (step: Step, shape: Shape, { unrest, now }: Situation): boolean => {
  if (unrest?.forced || (step !== "Upgrade" && step !== "Refresh")) return false
  // A default that stops nodes from starting must be open to correction at once.
  const isCorrection = unrest?.newborn || restarts.includes(unrest?.running)
  return step === "Upgrade" || !(isCorrection || entriesOf(shape).some(([, nodes]) => isUrgent(nodes, now)))
}

/** The step to show after `step` has started beside `running`. The label says what else may still start. */
export const labelOf = (running: Step | undefined, step: Step): Step =>
  running && (step === "GrowVolumes" || ["Create", "Resume", "Upgrade"].includes(running)) ? running : step

/** The step to start now, if any. */
export const next = (shape: Shape, goal: Goal, situation: Situation): Move | undefined => {
  if (equals(shape, goal.wanted)) return undefined
  for (const rule of rules) {
    if (!situation.windowIsOpen && mustAwaitWindow(rule.step, shape, situation)) continue
    const move = moveOf(rule, shape, goal, situation)
    if (move) return move
  }
  return undefined
}

/** The steps that lie between a shape and the goal. Those of a Cluster that stays paused come once it is resumed. */
export const remaining = (shape: Shape, goal: Goal): ReadonlyArray<Step> => {
  const staysPaused = shape.paused && goal.wanted.paused
  const steps: Array<Step> = []
  const unhindered = { unrest: undefined, windowIsOpen: true, now: 0 }
  let move = next({ ...shape, paused: shape.paused && !staysPaused }, goal, unhindered)
  for (; move; move = next(move.shape, goal, unhindered)) steps.push(move.step)
  return staysPaused ? steps.filter((step) => step !== "Pause" && step !== "Refresh") : steps
}
