import { Json } from "@infra/core/kube"
import { Array as Arrays } from "effect"
import * as Quantity from "../kubernetes/Quantity.js"
import { groupNameOf, type NodeGroup } from "../shoot/NodeGroups.js"
import type { Machine } from "../shoot/Placement.js"
import { kubelet } from "./admission/Defaults.js"
import type { Pool, Profile, ShootSpec } from "./Kinds.js"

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

const ofPool = (spec: ShootSpec, pool: Pool, profile: Profile, length: number): ReadonlyArray<Machine> => {
  const { zones = [] } = pool
  const type = profile.machineTypes.find(({ name }) => name === pool.machine.type)
  if (!type) return []
  // A change to any of these replaces the machines, and so must change their names.
  const model = Json.digest([pool.machine, pool.volume, spec.kubernetes.version.split(".")[1]]).slice(0, 5)
  return Array.from({ length }, (_, i) => {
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

/** One Node for each machine of each pool's minimum or maximum, dealt out over the pool's zones. */
export const machinesOf = (
  spec: ShootSpec,
  profile: Profile,
  size: "minimum" | "maximum" = "minimum",
): ReadonlyArray<Machine> => spec.provider.workers.flatMap((pool) => ofPool(spec, pool, profile, pool[size]))

/** A group for each zone of each pool. Its limits are that zone's share: room in another zone is of no use to it. */
export const groupsOf = (spec: ShootSpec, profile: Profile): ReadonlyArray<NodeGroup> => {
  const required = Arrays.groupBy(machinesOf(spec, profile), groupNameOf)
  return Object.entries(Arrays.groupBy(machinesOf(spec, profile, "maximum"), groupNameOf)).map(([name, allowed]) => ({
    name,
    minimum: required[name]?.length ?? 0,
    maximum: allowed.length,
    template: allowed[0],
  }))
}
