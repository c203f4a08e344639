import { Clock, Effect } from "effect"
import type { Step } from "../../../api/ClusterStatus.js"
import { annotations } from "../../../api/Names.js"
import { closedUntil } from "../../../api/Window.js"
import { isDrafted } from "../../../kube/Draft.js"
import { equals } from "../../../kube/Json.js"
import { Kube, type Reads } from "../../../kube/Kube.js"
import { timestamp } from "../../../kube/Meta.js"
import { Database } from "../../../ports/Database.js"
import type { Instance } from "../../../ports/database/Instance.js"
import { Waiting } from "../../../runtime/Outcome.js"
import { awaitCaptures } from "../../ticdc/Upgrade.js"
import { OperatorService, StatefulSet, TidbCluster } from "../Kinds.js"
import { metadataOf, setNameOf } from "../Layout.js"
import type { Scene, Task } from "../Scene.js"
import { hasPassword } from "../secrets/Password.js"
import { guardGrowth, guardTiFlash, restoreSafeguards } from "./Guards.js"
import { type Hold, holdOn } from "./Hold.js"
import { guardData } from "./Loss.js"
import { type Absent, keepCopy, observe } from "./Observe.js"
import { healthOf, nodesOf, type Observed, pending, setOf } from "./Progress.js"
import { patchOf, poolsOf, tidbClusterOf } from "./Render.js"
import { entriesOf, type Shape } from "./Shape.js"
import * as Steps from "./Steps.js"

interface Verdict {
  readonly observed: Observed
  /** What keeps it from having converged. */
  readonly unmet: string | undefined
  readonly move: Steps.Move | undefined
  /** What the next move has to wait for. There is then no `move`. */
  readonly hold?: Hold | undefined
}

const decide = ({ cluster }: Scene, observed: Observed, goal: Steps.Goal, now: number): Verdict => {
  const unmet = pending(observed)
  const unrest =
    unmet === undefined
      ? undefined
      : {
          running: cluster.status.step,
          newborn: !hasPassword(observed.tidb) && !cluster.status.binding,
          forced: cluster.metadata.annotations?.[annotations.forceRestart] === `${cluster.metadata.generation}`,
          health: Object.fromEntries(
            entriesOf(observed.shape).map(([name, nodes]) => [name, healthOf(observed, name, nodes)]),
          ),
        }
  const windowIsOpen = closedUntil(cluster.spec.maintenanceWindow, now) === undefined
  return { observed, unmet, move: Steps.next(observed.shape, goal, { unrest, windowIsOpen, now }) }
}

const judge = (scene: Scene, reads: Reads, observed: Observed, goal: Steps.Goal, now: number): Task<Verdict> => {
  const verdict = decide(scene, observed, goal, now)
  // A move that is forced on a cluster in trouble may be what the jobs in line are waiting for.
  const step = verdict.unmet ? undefined : verdict.move?.step
  return Effect.map(holdOn(scene, reads, step, now), (hold) => (hold ? { ...verdict, move: undefined, hold } : verdict))
}

const behind = new Waiting({
  reason: "Converging",
  message: "Waiting for news from the data plane",
  recheck: "5 seconds",
})

/** The step goes on record first, so that whoever runs next knows to shrink the pools after it. */
const begin = Effect.fnUntraced(function* (
  scene: Scene,
  from: Shape | undefined,
  { step, shape }: Steps.Move,
  mode: "grow" | "exact",
) {
  const { owner, site, dataPlane, run } = scene
  const before = from ? poolsOf(owner, from) : []
  const pools = from ? poolsOf(owner, from, shape) : poolsOf(owner, shape)
  yield* run.save({ step })
  yield* dataPlane.setPools(site, owner, pools, mode)
  yield* dataPlane.awaitPools(
    site,
    pools.filter((pool) => !before.some((other) => equals(other, pool))),
  )
})

const create = Effect.fnUntraced(function* (scene: Scene, last: Shape | undefined, goal: Steps.Goal) {
  const { owner, plane, run } = scene
  // The operator suspends only what has run, and root must get its password.
  const shape = { ...(last ?? goal.wanted), paused: false }
  yield* begin(scene, undefined, { step: "Create", shape }, "grow")
  yield* plane.create(TidbCluster, tidbClusterOf(owner, shape))
  if (last)
    yield* run.event({
      type: "Warning",
      reason: "Repaired",
      message: "The TidbCluster was gone, and was made again on its volumes",
    })
  return yield* new Waiting({ reason: "Converging", message: "Create: Waiting for TiDB Operator" })
})

/** Once `spec.tiflash` is gone, the operator leaves what it made for it. */
const sweepTiFlash = Effect.fnUntraced(function* ({ owner, plane }: Scene, observed: Observed) {
  const set = setOf(observed, "tiflash")
  if (observed.shape.tiflash || !set || (set.spec.replicas !== 0 && !isDrafted(observed.tidb))) return
  // The StatefulSet goes last, since it is what says that there is something to do.
  const service = yield* plane.live.get(OperatorService, metadataOf(owner, `${setNameOf("tiflash")}-peer`))
  if (service) yield* plane.delete(OperatorService, service)
  yield* plane.delete(StatefulSet, set)
})

/** The operator can lose its note that DDL is paused, and then calls an upgrade finished that is not. */
const finishUpgrade = Effect.fnUntraced(function* (
  { cluster, run }: Scene,
  instance: Instance,
  { version, paused }: Shape,
) {
  const before = cluster.status.version ?? version
  if (before !== version && !paused) yield* (yield* Database).finishUpgrade(instance)
  yield* run.report({ version })
})

/** Starts the next step, or ends the last one, and gives the shape that the TidbCluster then has. */
const advance = Effect.fnUntraced(function* (
  scene: Scene,
  instance: Instance,
  { observed, unmet, move }: Verdict,
  goal: Steps.Goal,
) {
  const { owner, site, plane, dataPlane, run } = scene
  const { shape, tidb } = observed
  if (!unmet) yield* finishUpgrade(scene, instance, shape)
  if (!move) {
    if (unmet) return shape
    yield* dataPlane.setPools(site, owner, poolsOf(owner, shape), "exact")
    yield* run.report({ step: undefined })
    return shape
  }
  // An edit that can't be finished is not begun.
  yield* guardGrowth(scene, shape, goal.wanted)
  if (!unmet && !shape.paused) yield* guardTiFlash(instance, shape, goal.wanted)
  const step = Steps.labelOf(unmet ? run.status().step : undefined, move.step)
  yield* begin(scene, shape, { ...move, step }, unmet ? "grow" : "exact")
  if (move.step === "Upgrade") yield* awaitCaptures(scene.cluster, move.shape.version)
  yield* plane.patch(TidbCluster, tidb, patchOf(owner, shape, move.shape))
  yield* run.event({ reason: "StepStarted", message: `Started the step ${move.step}` })
  return move.shape
})

const report = Effect.fnUntraced(function* (
  { cluster, run }: Scene,
  observed: Observed,
  goal: Steps.Goal,
  now: number,
) {
  const steps = Steps.remaining(observed.shape, goal)
  const needsWindow = !observed.shape.paused && steps.some((step) => step === "Upgrade" || step === "Refresh")
  const opensAt = needsWindow ? closedUntil(cluster.spec.maintenanceWindow, now) : undefined
  if (opensAt) yield* run.recheck(opensAt - now)
  yield* run.report({
    components: nodesOf(observed),
    pendingSteps: steps.length > 0 ? steps : undefined,
    nextWindow: opensAt ? timestamp(opensAt) : undefined,
  })
})

const isOnlyRefresh = (steps: ReadonlyArray<Step>): boolean => steps.every((step) => step === "Refresh")

/** The outcome for a paused Cluster that has these steps before it. */
export const awaitingResume = (steps: ReadonlyArray<Step>): Effect.Effect<void, Waiting> => {
  const message = `The Cluster is paused. Held until it is resumed: ${steps.join(", ")}`
  return isOnlyRefresh(steps) ? Effect.void : new Waiting({ reason: "AwaitingResume", message })
}

/** Succeeds only when the nodes are as the spec says. A restart that we owe it is no part of that. */
const conclude = ({ cluster, run }: Scene, observed: Observed, unmet: string | undefined) => {
  const { shape } = observed
  const { step, pendingSteps = [], nextWindow } = run.status()
  const steps = pendingSteps.join(", ")
  if (unmet) {
    const isTroubled =
      step === "Upgrade" || entriesOf(shape).some(([name, nodes]) => healthOf(observed, name, nodes).ailing)
    const way =
      isTroubled && pendingSteps.some((other) => other === "Reconfigure" || other === "Upgrade")
        ? `. To restart nodes even so, at the risk of an outage, annotate the Cluster with ${annotations.forceRestart}=${cluster.metadata.generation}`
        : ""
    const message = `${step ? `${step}: ` : ""}${unmet}${steps && `. Held until then: ${steps}`}${way}`
    return new Waiting({ reason: "Converging", message })
  }
  if (shape.paused) return awaitingResume(pendingSteps)
  const message = `Held until the maintenance window opens at ${nextWindow}: ${steps}`
  return isOnlyRefresh(pendingSteps) ? Effect.void : new Waiting({ reason: "AwaitingWindow", message })
}

/** Leave to force a restart is spent once nothing is left to force. Kept, it would fire when a node next fails. */
const disarm = ({ cluster, run }: Scene) =>
  cluster.metadata.annotations?.[annotations.forceRestart] === undefined
    ? Effect.void
    : run.amend({ metadata: { annotations: { [annotations.forceRestart]: null } } })

/** Takes the Cluster's nodes, and the pools under them, one step towards the goal. */
export const rollOut: (scene: Scene, instance: Instance, cached: Observed | Absent, goal: Steps.Goal) => Task =
  Effect.fnUntraced(function* (scene, instance, cached, goal) {
    const { cluster, owner, site, plane, dataPlane } = scene
    const now = yield* Clock.currentTimeMillis
    if (cached.tidb) yield* report(scene, cached, goal, now)
    yield* guardData(scene, cached)
    if (!cached.tidb) return yield* create(scene, cached.shape, goal)

    const kube = yield* Kube
    let verdict = yield* judge(scene, kube, cached, goal, now)
    const hasArrived = !verdict.unmet && (cluster.status.step || cluster.status.version !== cached.shape.version)
    if (verdict.move || hasArrived) {
      // Steps start, and machines are taken away, only on the data plane's own word.
      const live = yield* observe(plane.live, owner)
      if (!live.tidb || !equals(live.shape, cached.shape)) return yield* behind
      verdict = yield* judge(scene, kube.live, live, goal, now)
      if (verdict.hold) yield* scene.run.recheck("5 seconds")
      const observed = { ...live, shape: yield* advance(scene, instance, verdict, goal) }
      verdict = { ...verdict, observed, unmet: pending(observed) ?? (verdict.move && "Waiting for TiDB Operator") }
      yield* report(scene, observed, goal, now)
    } else if (!cached.shape.paused) {
      yield* dataPlane.setPools(site, owner, poolsOf(owner, cached.shape), "grow")
    }
    if (!verdict.move) yield* Effect.zipRight(disarm(scene), restoreSafeguards(scene, verdict.observed))
    yield* keepCopy(scene, verdict.observed.shape)
    yield* sweepTiFlash(scene, verdict.observed)
    if (verdict.hold) return yield* verdict.hold
    yield* conclude(scene, verdict.observed, verdict.unmet)
  })
