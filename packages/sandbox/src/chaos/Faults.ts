/** What a fault does to a pod here. There are no processes or packets, so most are only recorded. */

import { Kube, type KubeError } from "@infra/core/kube"
import { Effect } from "effect"
import { Pod } from "../kubernetes/Workloads.js"
import { failAnnotation, failedByChaos } from "../shoot/Kubelet.js"
import type { Chaos } from "./Kinds.js"

/** Where TiDB Operator mounts each container's data. */
const mounts: Readonly<Record<string, string>> = { pd: "/var/lib/pd", tikv: "/var/lib/tikv", tiflash: "/data0" }

export const isOneShot = ({ spec }: Chaos): boolean => spec.action === "pod-kill"

/** The kubelet's probes do not get through a partition either. */
const failsPod = ({ spec }: Chaos) => spec.action === "pod-failure" || spec.action === "partition"

/** Why the fault cannot be put in place, in upstream's words. */
export const obstacleOf = (
  { spec }: Chaos,
  pod: Pod | undefined,
  container: string | undefined,
): string | undefined => {
  if (!pod) return "pod not found"
  if (container && !pod.spec.containers.some(({ name }) => name === container))
    return `cannot find container ${container}`
  return spec.volumePath && spec.volumePath !== mounts[container ?? ""]
    ? "toda startup takes too long or an error occurs"
    : undefined
}

const setFailing = (pod: Pod, value: string | null) =>
  Effect.flatMap(Kube, (kube) => kube.patch(Pod, pod, { metadata: { annotations: { [failAnnotation]: value } } }))

export const inject = (chaos: Chaos, pod: Pod): Effect.Effect<void, KubeError, Kube> => {
  if (isOneShot(chaos)) return Effect.flatMap(Kube, (kube) => kube.delete(Pod, pod))
  return failsPod(chaos) ? setFailing(pod, failedByChaos) : Effect.void
}

export const recover = (chaos: Chaos, pod: Pod | undefined): Effect.Effect<void, KubeError, Kube> =>
  pod && failsPod(chaos) ? setFailing(pod, null) : Effect.void
