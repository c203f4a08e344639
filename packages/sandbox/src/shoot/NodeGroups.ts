/** Which machines a cluster should have. */

import { Array as Arrays, Order } from "effect"
import type { Pod } from "../kubernetes/Workloads.js"
import { fits, type Host, type Machine, type Waiter } from "./Placement.js"

/** Machines that are all alike and in one zone, named `<name>-<number>`. */
export interface NodeGroup {
  readonly name: string
  readonly minimum: number
  readonly maximum: number
  readonly template: Machine
}

export interface Situation {
  readonly hosts: ReadonlyArray<Host>
  readonly waiters: ReadonlyArray<Waiter>
  /** The Nodes that have been empty for long enough to go. */
  readonly unneeded: ReadonlySet<string>
}

type Hosts = ReadonlyArray<Host>

export const groupNameOf = ({ metadata }: Machine): string => metadata.name.replace(/-\d+$/, "")

const membersOf = (group: NodeGroup, hosts: Hosts) => hosts.filter(({ machine }) => groupNameOf(machine) === group.name)

const machineOf = ({ template }: NodeGroup, name: string): Machine => ({
  ...template,
  metadata: { name, labels: { ...template.metadata.labels, "kubernetes.io/hostname": name } },
})

const newHost = (group: NodeGroup, hosts: Hosts): Host => {
  let number = 0
  while (hosts.some(({ machine }) => machine.metadata.name === `${group.name}-${number}`)) number++
  return { machine: machineOf(group, `${group.name}-${number}`), pods: [] }
}

const busyFirst = Order.mapInput(Order.boolean, ({ pods }: Host) => pods.length === 0)

const withinLimits = (group: NodeGroup, hosts: Hosts): Hosts => {
  const members = Arrays.sort(membersOf(group, hosts), busyFirst).slice(0, group.maximum)
  while (members.length < group.minimum) members.push(newHost(group, members))
  return members
}

const isUnschedulable = ({ status }: Pod) => status?.conditions?.some(({ reason }) => reason === "Unschedulable")

/** Reserves a place for a pod, on a new machine if there is no other and the scheduler has given up. */
const accommodate = (groups: ReadonlyArray<NodeGroup>, hosts: Hosts, waiter: Waiter): Hosts => {
  const sizeOf = (group: NodeGroup) => membersOf(group, hosts).length
  const additions = groups
    .filter((group) => isUnschedulable(waiter.pod) && sizeOf(group) < group.maximum)
    .toSorted((a, b) => sizeOf(a) - sizeOf(b))
    .map((group) => newHost(group, hosts))
  const place = [...hosts, ...additions].find((host) => fits(waiter, host, hosts))
  return place ? [...hosts.filter((host) => host !== place), { ...place, pods: [...place.pods, waiter.pod] }] : hosts
}

/** Busy machines go only with their group or above its maximum; empty ones, down to its minimum. */
export const plan = (
  groups: ReadonlyArray<NodeGroup>,
  { hosts, waiters, unneeded }: Situation,
): ReadonlyArray<Machine> => {
  const allowed: Hosts = groups.flatMap((group) => withinLimits(group, hosts))
  const grown = waiters.reduce((all, waiter) => accommodate(groups, all, waiter), allowed)
  return groups.flatMap((group) => {
    const [needed, spare] = Arrays.partition(
      membersOf(group, grown),
      ({ machine, pods }) => pods.length === 0 && unneeded.has(machine.metadata.name),
    )
    const kept = [...needed, ...Arrays.take(spare, group.minimum - needed.length)]
    return kept.map(({ machine }) => machineOf(group, machine.metadata.name))
  })
}
