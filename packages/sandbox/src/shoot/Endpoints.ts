import { Kube, type KubeError } from "@infra/core/kube"
import { Effect } from "effect"
import { isReady, Pod, type Service } from "../kubernetes/Workloads.js"
import { loopback } from "../system/Sockets.js"
import { backendOf } from "./Kubelet.js"

/** Where a process of this sandbox listens. */
export interface Backend {
  readonly address: string
  readonly port: number
}

/** What serves a pod's port, which is given by its number or its name. A made-up pod IP is never the answer. */
export const at = (pod: Pod, target: number | string): Backend | undefined => {
  const named = pod.spec.containers.flatMap(({ ports = [] }) => ports).find(({ name }) => name === target)
  const port = backendOf(pod, named?.containerPort ?? target)
  const ip = pod.status?.podIP
  return port ? { address: ip?.startsWith("127.") ? ip : loopback, port } : undefined
}

/** For each port of a Service, the processes behind the ready pods that it selects. */
export const of = ({
  metadata,
  spec,
}: Service): Effect.Effect<ReadonlyMap<number, ReadonlyArray<Backend>>, KubeError, Kube> =>
  Effect.gen(function* () {
    const pods = spec.selector
      ? yield* (yield* Kube).list(Pod, { namespace: metadata.namespace, labels: spec.selector })
      : []
    return new Map(
      (spec.ports ?? []).map(({ port, targetPort = port }) => [
        port,
        pods.filter(isReady).flatMap((pod) => at(pod, targetPort) ?? []),
      ]),
    )
  })
