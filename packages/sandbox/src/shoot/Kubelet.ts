import { Json, Kube, type KubeError, type StringMap } from "@infra/core/kube"
import { Controller, Waiting } from "@infra/core/runtime"
import { Effect } from "effect"
import * as ApiVersion from "../keyspaces/ApiVersion.js"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import * as Time from "../kubernetes/Time.js"
import { hasEnded, isReady, isRunning, Pod } from "../kubernetes/Workloads.js"
import { SandboxError } from "../SandboxError.js"
import * as DeadNodes from "./DeadNodes.js"
import * as Mounts from "./Mounts.js"
import * as PodStatus from "./PodStatus.js"
import type { Runtime } from "./Runtime.js"

/** On a pod that a real process answers for: the loopback port where that process serves `containerPort`. */
export const portAnnotation = (containerPort: number | string): string => `sandbox.infra/port-${containerPort}`

/** On a pod that must not be ready before real processes serve these ports of it, separated by commas. */
export const readinessAnnotation = "sandbox.infra/ready-when-port"

/** On a pod that is to be reported as not ready, for as long as the annotation is there. */
export const failAnnotation = "sandbox.infra/fail"

/** That annotation's value on a pod that Chaos Mesh has failed. */
export const failedByChaos = "chaos-mesh"

/** On a pod that runs a stand-in: `TERM` or `KILL`, to send that signal without deleting the pod. */
const signalAnnotation = "sandbox.infra/signal"

export const backendOf = (pod: Pod, containerPort: number | string): number | undefined =>
  Number(pod.metadata.annotations?.[portAnnotation(containerPort)]) || undefined

/** Tells a pod where a real process serves one of its ports. */
export const setBackend = (
  pod: Pod,
  containerPort: number,
  port: number,
  others?: StringMap,
): Effect.Effect<void, KubeError, Kube> =>
  backendOf(pod, containerPort) === port
    ? Effect.void
    : Effect.flatMap(Kube, (kube) =>
        kube.patch(Pod, pod, { metadata: { annotations: { ...others, [portAnnotation(containerPort)]: `${port}` } } }),
      )

/** With nothing left to stop, a deleted pod needs no more of its grace period. */
const finish = Effect.fnUntraced(function* (server: ApiServer, { metadata: { namespace, name, uid } }: Pod) {
  const body = JSON.stringify({ gracePeriodSeconds: 0, preconditions: { uid } })
  const headers = { "content-length": body.length }
  const { status } = yield* server.send(`/api/v1/namespaces/${namespace}/pods/${name}`, {
    method: "DELETE",
    headers,
    body,
  })
  if (status >= 500) return yield* new SandboxError({ message: `Deleting the pod was answered with ${status}` })
})

const awaitPorts = (pod: Pod) => {
  const silent = pod.metadata.annotations?.[readinessAnnotation]?.split(",").find((port) => !backendOf(pod, port))
  return silent ? new Waiting({ reason: "Starting", message: `Nothing serves port ${silent} yet` }) : Effect.void
}

const isHealthy = (pod: Pod) => pod.metadata.annotations?.[failAnnotation] === undefined

const report = Effect.fnUntraced(function* (runtime: Runtime, pod: Pod, view: PodStatus.View) {
  const status = PodStatus.of(pod, view, runtime.addressOf(pod), yield* Time.now)
  if (!Json.contains(pod.status, status)) yield* (yield* Kube).patchStatus(Pod, pod, status)
})

/** A pod without a stand-in for its program only looks as if it ran. */
const pretend = Effect.fnUntraced(function* (runtime: Runtime, pod: Pod) {
  if (!isRunning(pod)) {
    yield* Effect.zipRight(Mounts.awaitSources(pod), awaitPorts(pod))
    yield* Effect.tapErrorTag(ApiVersion.admit(pod), "Waiting", ({ reason, message }) =>
      report(runtime, pod, PodStatus.waiting(reason, message)),
    )
  } else if (isReady(pod) === isHealthy(pod)) return
  yield* report(runtime, pod, {
    phase: "Running",
    ready: isHealthy(pod),
    state: { running: { startedAt: yield* Time.now } },
  })
})

const attend = Effect.fnUntraced(function* (runtime: Runtime, pod: Pod) {
  const container = runtime.get(pod)
  if (!container) {
    // It ran before the cluster slept, and nobody saw it end.
    if (isRunning(pod) && pod.spec.restartPolicy === "Never") return yield* report(runtime, pod, PodStatus.lost)
    return yield* Effect.tapErrorTag(runtime.start(pod), "Waiting", ({ reason, message }) =>
      report(runtime, pod, PodStatus.waiting(reason, message)),
    )
  }
  const { annotations, deletionTimestamp } = pod.metadata
  if (annotations?.[signalAnnotation] === "KILL") yield* container.signal("KILL")
  else if (deletionTimestamp || annotations?.[signalAnnotation] === "TERM") yield* container.signal("TERM")
  const view = container.view()
  yield* report(runtime, pod, { ...view, ready: view.ready && isHealthy(pod) })
})

/**
 * Starts each scheduled pod once what it mounts exists, and reports on it. A pod whose program has a stand-in in
 * `runtime` runs that; any other is just called running and ready.
 */
export const controller = (server: ApiServer, runtime: Runtime): Controller.Controller<Kube> =>
  Controller.plain(Pod, {
    name: "kubelet",
    reconcile: Effect.fnUntraced(function* (pod, run) {
      const { nodeName, restartPolicy, terminationGracePeriodSeconds } = pod.spec
      if (yield* DeadNodes.isOnDeadNode(pod)) return yield* DeadNodes.abandon(runtime, pod)
      if (!pod.metadata.deletionTimestamp) {
        if (nodeName && !hasEnded(pod)) yield* runtime.knows(pod) ? attend(runtime, pod) : pretend(runtime, pod)
        return
      }
      // A Job waits to hear how its pod ended, even one that never started.
      if (!hasEnded(pod) && (runtime.get(pod) || restartPolicy !== "Always")) {
        yield* runtime.get(pod) ? attend(runtime, pod) : report(runtime, pod, PodStatus.lost)
        return yield* run.recheck("100 millis")
      }
      if (nodeName && terminationGracePeriodSeconds) yield* finish(server, pod)
    }),
  })
