import { Kube, Secret } from "@infra/core/kube"
import { Controller, Waiting } from "@infra/core/runtime"
import { Effect } from "effect"
import * as Time from "../kubernetes/Time.js"
import { isReady, Pod } from "../kubernetes/Workloads.js"

/** On a pod that a real process answers for: the loopback port where that process serves `containerPort`. */
export const portAnnotation = (containerPort: number | string): string => `sandbox.infra/port-${containerPort}`

/** On a pod that must not be ready before a real process serves this port of it. */
export const readinessAnnotation = "sandbox.infra/ready-when-port"

export const backendOf = (pod: Pod, containerPort: number | string): number | undefined =>
  Number(pod.metadata.annotations?.[portAnnotation(containerPort)]) || undefined

/** Reports each scheduled pod as running and ready, once the Secrets that it mounts exist. It runs no container. */
export const controller: Controller.Controller<Kube> = Controller.plain(Pod, {
  name: "kubelet",
  reconcile: Effect.fnUntraced(function* (pod) {
    const kube = yield* Kube
    const { namespace, annotations, deletionTimestamp } = pod.metadata
    if (!pod.spec.nodeName || deletionTimestamp || isReady(pod)) return
    for (const { secret } of pod.spec.volumes ?? []) {
      if (secret && !(yield* kube.get(Secret, { namespace, name: secret.secretName }))) {
        return yield* new Waiting({ reason: "FailedMount", message: `The Secret ${secret.secretName} does not exist` })
      }
    }
    const awaited = annotations?.[readinessAnnotation]
    if (awaited && !backendOf(pod, awaited)) return

    const now = yield* Time.now
    yield* kube.patchStatus(Pod, pod, {
      phase: "Running",
      conditions: ["PodScheduled", "Initialized", "ContainersReady", "Ready"].map((type) => ({
        type,
        status: "True",
        lastTransitionTime: now,
      })),
      containerStatuses: pod.spec.containers.map(({ name, image }) => ({
        name,
        image,
        ready: true,
        state: { running: { startedAt: now } },
      })),
    })
  }),
})
