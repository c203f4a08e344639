import { Controller, Kube, Rbac } from "@infra/core"
import { DisruptionBudget, Quantity, untracked } from "@infra/core/internal"
import { Clock, Effect, Record as Records } from "effect"
import { labels } from "../api/Common.js"
import { NodeScore } from "../api/NodeScore.js"
import { TiDBPool } from "../api/TiDBPool.js"
import { TiDBServerTemplate } from "../api/TiDBServerTemplate.js"
import type { Ledger } from "../Ledger.js"
import { isOn } from "../Parts.js"
import * as Pod from "../pods/Pod.js"
import { usageOf } from "../pods/Scaling.js"
import * as Home from "../pools/Home.js"
import * as NodeScores from "./NodeScores.js"
import { nodesOf } from "./Nodes.js"
import { fleetOf, type Plan, plan, type Rules } from "./Plan.js"
import * as Machines from "./policies/Machines.js"
import * as StartupTaint from "./StartupTaint.js"

/** Every wake changes a pod, so they are looked at by the clock. */
const survey = (home: Home.Home, { histories, intervalMillis }: Ledger, now: number) =>
  Effect.gen(function* () {
    const [nodes, stored] = [yield* nodesOf(home, 4 * intervalMillis), yield* untracked(Pod.allIn(home))]
    const zones = new Map(nodes.map(({ name, zone }) => [name, zone]))
    const pods = stored.map((pod) => {
      const view = Pod.viewOf(pod, zones.get(pod.spec.nodeName ?? ""))
      return { ...view, usage: usageOf(histories.get(view.keyspace ?? ""), view.name, now - 3 * intervalMillis) }
    })
    return { nodes, pods, stored: new Map(stored.map((pod) => [pod.metadata.name, pod])) }
  })

const rulesOf = ({ spec, status }: TiDBPool, { parts }: Ledger) =>
  Effect.map(
    Effect.flatMap(Kube, (kube) => kube.get(TiDBServerTemplate, { name: spec.template })),
    (template): Rules => {
      const {
        revision = "",
        stableRevision: stable = revision,
        trustedRevision: trusted,
        haltedRevision: halted,
      } = status
      const sizeOf = (cpu: Quantity.Quantity, memory: Quantity.Quantity) => ({
        cores: Quantity.amount(cpu),
        bytes: Quantity.amount(memory),
      })
      const { resize } = template?.spec ?? {}
      const sizes = template &&
        resize && {
          least: sizeOf(template.spec.cpu, template.spec.memory),
          most: sizeOf(resize.maxCpu, resize.maxMemory),
        }
      return {
        parts,
        maxMoving: spec.maxMoving,
        rollout: { revision, stable, trusted, halted, isPaused: spec.upgradePaused === true },
        sizes,
      }
    },
  )

/** No eviction takes a pod that has clients. So `kubectl drain` waits until the evicter has moved them. */
const guard = (home: Home.Home) => {
  const selector = {
    matchExpressions: [{ key: labels.state, operator: "In", values: ["activating", "active", "draining"] }],
  }
  // Of pods without a controller, a budget can only ask for a number.
  const spec = { selector, minAvailable: 1_000_000 }
  return home.target.plane.apply(DisruptionBudget, { metadata: Home.metadataOf(home, "tidb"), spec })
}

/** It is stored before any pod is touched, since the failed ones are all the evidence for a halt. */
const record = (
  pool: TiDBPool,
  { rollout, isOutage, stuck }: Plan,
  machines: number | undefined,
  run: Controller.PlainRun,
) =>
  Effect.gen(function* () {
    const { stableRevision, haltedRevision, recoveryStopped } = pool.status
    const next = {
      stableRevision: rollout.stable,
      trustedRevision: rollout.trusted ?? null,
      haltedRevision: rollout.halted ?? null,
      recoveryStopped: isOutage || null,
      stuckMoves: stuck || null,
      machines: machines ?? null,
    }
    if (Records.every(next, (value, key) => value === (pool.status[key] ?? null))) return
    yield* (yield* Kube).patchStatus(TiDBPool, pool, next)
    if (rollout.stable !== stableRevision)
      yield* run.event({ reason: "Upgraded", message: `Every tenant's pods are of the revision ${rollout.stable}` })
    if (rollout.halted && !haltedRevision)
      yield* run.event({
        type: "Warning",
        reason: "UpgradeHalted",
        message: `Pods of the revision ${rollout.halted} have failed, so new ones are of ${rollout.stable}. Revert the change`,
      })
    if (isOutage && !recoveryStopped)
      yield* run.event({
        type: "Warning",
        reason: "RecoveryStopped",
        message: "Too many nodes look dead at once, so no pod is moved or removed",
      })
  })

const carryOut = (
  home: Home.Home,
  stored: ReadonlyMap<string, Pod.TidbPod>,
  { removals, reprieves, strandings, moves, resizes }: Plan,
  { count }: Ledger,
) =>
  Effect.gen(function* () {
    const act = (
      action: string,
      { name }: { readonly name: string },
      change: (pod: Pod.TidbPod) => Home.Task<unknown>,
    ) => {
      const pod = stored.get(name)
      return pod ? Effect.map(change(pod), (done) => done && count(home.pool.metadata.name, action)) : Effect.void
    }
    for (const { pod, reason } of removals) yield* act(`Remove${reason}`, pod, (one) => Pod.discard(home, one))
    for (const pod of reprieves) yield* act("Reprieve", pod, (one) => Pod.setDeparture(home, one, undefined))
    const now = yield* Clock.currentTimeMillis
    for (const pod of strandings) yield* act("GiveUp", pod, (one) => Pod.strand(home, one, now))
    for (const { pod, departure } of moves)
      yield* act(`Move${departure.reason}`, pod, (one) => Pod.setDeparture(home, one, departure))
    for (const { pod, size, fits } of resizes)
      yield* act(fits ? "Resize" : "Recommend", pod, (one) => (fits ? Pod.resize : Pod.recommend)(home, one, size))
  })

/** Looks at a pool's nodes and pods, and marks the pods that should go. Each tenant's own controller then replaces them. */
export const make = (ledger: Ledger): Controller.Controller<Home.Services> =>
  Controller.plain(TiDBPool, {
    name: "fleet",
    permissions: [
      ...Home.permissions,
      Rbac.read(TiDBServerTemplate),
      Rbac.write(NodeScore),
      ...[NodeScore, TiDBPool].map((kind) => Rbac.allow(kind, ["patch"], "status")),
      Rbac.allow(TiDBPool, ["update"], "finalizers"),
    ],
    backoff: { first: "250 millis", max: "30 seconds" },

    reconcile: Effect.fn("TiDBPool.tendFleet")(function* (pool, run) {
      const [{ metadata, spec, status }, { parts, intervalMillis, pools }] = [pool, ledger]
      if (!(yield* Home.isTended(pool))) return
      const [home, now] = [yield* Home.homeOf(pool, metadata.name), yield* Clock.currentTimeMillis]
      yield* run.recheck(intervalMillis)
      if (isOn(parts, "startupTaint")) ledger.count(metadata.name, "LiftTaint", yield* StartupTaint.lift(home))
      const seen = yield* survey(home, ledger, now)

      const workers = isOn(parts, "nodeScaler") ? spec.workers : undefined
      const needs = workers && Machines.observe(pools.get(metadata.name)?.needs, now, seen, workers.headroomPercent)
      const wanted = workers && needs && Machines.wantedOf(needs, workers.count)
      const fleet = fleetOf(
        now,
        4 * intervalMillis,
        wanted ? Machines.withSurplus(seen.nodes, seen.pods, wanted) : seen.nodes,
        seen.pods,
      )
      const decided = plan(fleet, yield* rulesOf(pool, ledger))
      pools.set(metadata.name, { needs, fleet })

      const machines =
        workers?.maxCount && (wanted && !decided.isOutage ? Math.min(wanted, workers.maxCount) : status.machines)
      yield* record(pool, decided, machines, run)
      yield* carryOut(home, seen.stored, decided, ledger)
      if (metadata.deletionTimestamp) return
      yield* guard(home)
      yield* NodeScores.publish(home, isOn(parts, "nodeScore") ? fleet.standings : new Map())
    }),
  })
