import { Kube, type KubeError } from "@infra/core/kube"
import { Effect } from "effect"
import { isReady, Pod, type Service } from "../kubernetes/Workloads.js"
import { backendOf } from "./Kubelet.js"

/** For each port of a Service, the loopback port of the process behind a ready pod that it selects, if any. */
export const of = ({
  metadata,
  spec,
}: Service): Effect.Effect<ReadonlyMap<number, number | undefined>, KubeError, Kube> =>
  Effect.gen(function* () {
    const pods = spec.selector
      ? yield* (yield* Kube).list(Pod, { namespace: metadata.namespace, labels: spec.selector })
      : []
    return new Map(
      (spec.ports ?? []).map(({ port, targetPort = port }) => [
        port,
        pods
          .filter(isReady)
          .map((pod) => backendOf(pod, targetPort))
          .find(Boolean),
      ]),
    )
  })
