/** The stand-in for Chaos Mesh's controller. */

import { Json, Kube } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Clock, Effect, Random } from "effect"
import * as Finalizers from "../kubernetes/Finalizers.js"
import * as Time from "../kubernetes/Time.js"
import { Pod } from "../kubernetes/Workloads.js"
import * as Faults from "./Faults.js"
import { type Chaos, type ChaosKind, kinds, type Target } from "./Kinds.js"

const finalizer = "chaos-mesh/records"
const annotations = { pause: "experiment.chaos-mesh.org/pause", clean: "chaos-mesh.chaos-mesh.org/cleanFinalizer" }

const units: Readonly<Record<string, number>> = { ms: 1, s: 1e3, m: 6e4, h: 36e5 }

/** It counts from the creation, and without one never ends. */
const expiryOf = ({ metadata, spec: { duration } }: Chaos) =>
  duration === undefined
    ? Number.POSITIVE_INFINITY
    : [...duration.matchAll(/([\d.]+)(ms|s|m|h)/g)].reduce(
        (sum, [, count, unit = ""]) => sum + Number(count) * (units[unit] ?? 0),
        Date.parse(metadata.creationTimestamp),
      )

/** Pods are chosen once. Those that have ended match too, unless the selector names phases. */
const select = Effect.fnUntraced(function* ({ kind }: ChaosKind, { metadata, spec }: Chaos) {
  const {
    namespaces: [namespace = metadata.namespace] = [],
    labelSelectors: labels,
    podPhaseSelectors: phases,
  } = spec.selector
  const pods = yield* (yield* Kube).live.list(Pod, { namespace, labels })
  const matching = yield* Random.shuffle(pods.filter(({ status }) => phases?.includes(status?.phase ?? "") ?? true))
  const count = { one: 1, fixed: Number(spec.value) }[spec.mode] ?? pods.length
  return [...matching].slice(0, count).map((pod): Target => {
    const container = ["PodChaos", "NetworkChaos"].includes(kind)
      ? []
      : [spec.containerNames?.[0] ?? pod.spec.containers[0]?.name]
    const id = [namespace, pod.metadata.name, ...container].join("/")
    return { id, selectorKey: ".", phase: "Not Injected", injectedCount: 0, recoveredCount: 0 }
  })
})

/** A record that is half injected must be injected before it can be recovered, so it may never be. */
const advance = Effect.fnUntraced(function* (chaos: Chaos, target: Target, isWanted: boolean) {
  if (target.phase === (isWanted ? "Injected" : "Not Injected")) return target
  const [namespace, name = "", container] = target.id.split("/")
  const [pod, timestamp] = [yield* (yield* Kube).live.get(Pod, { namespace, name }), yield* Time.now]
  const { events = [], injectedCount, recoveredCount } = target
  if (target.phase === "Injected") {
    yield* Faults.recover(chaos, pod)
    const event = { type: "Succeeded", operation: "Recover", timestamp } as const
    return { ...target, phase: "Not Injected", recoveredCount: recoveredCount + 1, events: [...events, event] } as const
  }
  const message = Faults.obstacleOf(chaos, pod, container)
  if (message || !pod) {
    const failed =
      events.at(-1)?.message === message ? [] : [{ type: "Failed", operation: "Apply", timestamp, message } as const]
    return {
      ...target,
      phase: pod && chaos.spec.volumePath ? "Not Injected/Wait" : "Not Injected",
      events: [...events, ...failed],
    } as const
  }
  yield* Faults.inject(chaos, pod)
  const event = { type: "Succeeded", operation: "Apply", timestamp } as const
  return { ...target, phase: "Injected", injectedCount: injectedCount + 1, events: [...events, event] } as const
})

const conditionsOf = (targets: ReadonlyArray<Target>, isPaused: boolean) => {
  const areAll = (phase: string) => targets.length > 0 && targets.every((target) => target.phase === phase)
  const all = {
    Selected: targets.length > 0,
    AllInjected: areAll("Injected"),
    AllRecovered: areAll("Not Injected"),
    Paused: isPaused,
  }
  return Object.entries(all).map(([type, holds]) => ({ type, status: holds ? "True" : "False" }))
}

const controllerOf = (kind: ChaosKind) =>
  Controller.plain(kind, {
    backoff: { first: "100 millis", max: "5 seconds" },
    reconcile: Effect.fnUntraced(function* (found, run) {
      const [kube, now] = [yield* Kube, yield* Clock.currentTimeMillis]
      const chaos = yield* Finalizers.set(kind, found, finalizer, true)
      const { deletionTimestamp, annotations: given = {} } = chaos.metadata
      const isPaused = given[annotations.pause] === "true"
      const isWanted = !deletionTimestamp && (Faults.isOneShot(chaos) || (!isPaused && now < expiryOf(chaos)))
      if (isWanted && chaos.spec.duration && !Faults.isOneShot(chaos)) yield* run.recheck(expiryOf(chaos) - now)

      const chosen = chaos.status?.experiment.containerRecords ?? (isWanted ? yield* select(kind, chaos) : [])
      const targets = yield* Effect.forEach(chosen, (target) => advance(chaos, target, isWanted))
      const experiment = {
        desiredPhase: isWanted ? "Run" : "Stop",
        containerRecords: targets.length > 0 ? targets : undefined,
      } as const
      const status = { experiment, conditions: conditionsOf(targets, isPaused) }
      // A kill must be on record even if the object was written meanwhile, or it would be done again.
      const latest = (yield* kube.live.get(kind, chaos.metadata)) ?? chaos
      const stored = Json.contains(latest.status, status) ? latest : yield* kube.patchStatus(kind, latest, status)
      if (isWanted && targets.some(({ phase }) => phase !== "Injected")) yield* run.recheck("1 second")

      const isRecovered = targets.every(({ phase }) => phase === "Not Injected")
      if (deletionTimestamp && (isRecovered || given[annotations.clean] === "forced"))
        yield* kube.patch(kind, stored, { metadata: { finalizers: [] } })
    }),
  })

export const controllers: ReadonlyArray<Controller.Controller<Kube>> = kinds.map(controllerOf)
