import { Json, type Kind, type KubeClient, type KubeError } from "@infra/core/kube"
import { Effect } from "effect"
import * as Quantity from "../kubernetes/Quantity.js"
import { Node, Pod } from "../kubernetes/Workloads.js"
import { kubelet } from "./admission/Defaults.js"
import type { Pool, Profile, ShootSpec } from "./Kinds.js"

type Machine = Kind.DraftOf<typeof Node>

const statusOf = (spec: ShootSpec, type: Profile["machineTypes"][number]): Machine["status"] => {
  const { kubeReserved, evictionHard } = kubelet
  const cores = Quantity.parse(type.cpu) - Quantity.parse(kubeReserved.cpu)
  const bytes =
    Quantity.parse(type.memory) - Quantity.parse(kubeReserved.memory) - Quantity.parse(evictionHard.memoryAvailable)
  return {
    capacity: { cpu: String(type.cpu), memory: type.memory, pods: "110" },
    allocatable: { cpu: `${Math.round(cores * 1000)}m`, memory: `${Math.floor(bytes / 2 ** 20)}Mi`, pods: "110" },
    nodeInfo: { kubeletVersion: `v${spec.kubernetes.version}` },
    conditions: [{ type: "Ready", status: "True" }],
  }
}

const ofPool = (spec: ShootSpec, pool: Pool, profile: Profile): ReadonlyArray<Machine> => {
  const { zones = [] } = pool
  const type = profile.machineTypes.find(({ name }) => name === pool.machine.type)
  if (!type) return []
  // A change to any of these replaces the machines, and so must change their names.
  const model = Json.digest([pool.machine, pool.volume, spec.kubernetes.version.split(".")[1]]).slice(0, 5)
  return Array.from({ length: pool.minimum }, (_, i) => {
    const name = `${pool.name}-z${(i % zones.length) + 1}-${model}-${Math.floor(i / zones.length)}`
    const labels = {
      ...pool.labels,
      "kubernetes.io/hostname": name,
      "kubernetes.io/os": "linux",
      "kubernetes.io/arch": "amd64",
      "node.kubernetes.io/instance-type": type.name,
      "topology.kubernetes.io/region": spec.region,
      "topology.kubernetes.io/zone": zones[i % zones.length] ?? "",
      "worker.gardener.cloud/pool": pool.name,
    }
    return { metadata: { name, labels }, spec: { taints: pool.taints }, status: statusOf(spec, type) }
  })
}

/** One Node for each machine of each pool's minimum, dealt out over the pool's zones. */
export const machinesOf = (spec: ShootSpec, profile: Profile): ReadonlyArray<Machine> =>
  spec.provider.workers.flatMap((pool) => ofPool(spec, pool, profile))

/** Makes the Shoot's Nodes exactly these. Pods go with the Node that they were on. */
export const reconcile = (kube: KubeClient, machines: ReadonlyArray<Machine>): Effect.Effect<void, KubeError> =>
  Effect.gen(function* () {
    const nodes = yield* kube.live.list(Node)
    for (const machine of machines) {
      const exists = nodes.some(({ metadata }) => metadata.name === machine.metadata.name)
      const node = yield* kube.apply(Node, { metadata: machine.metadata, spec: machine.spec })
      if (!exists || !node.status?.allocatable) yield* kube.patchStatus(Node, node, machine.status)
    }
    for (const node of nodes) {
      const { name } = node.metadata
      if (machines.some(({ metadata }) => metadata.name === name)) continue
      yield* kube.delete(Node, node)
      for (const pod of yield* kube.live.list(Pod, { where: { "spec.nodeName": name } })) yield* kube.delete(Pod, pod)
    }
  })
