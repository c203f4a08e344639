import { expect, it } from "vitest"
import type { Pod } from "../src/kubernetes/Workloads.js"
import { type NodeGroup, plan, type Situation } from "../src/shoot/NodeGroups.js"
import type { Host, Waiter } from "../src/shoot/Placement.js"
import { metadataOf, runningPod } from "./Objects.js"

const machineOf = (name: string) => ({
  metadata: { name, labels: { zone: name.charAt(0), "kubernetes.io/hostname": name } },
  status: { allocatable: { cpu: "4", memory: "1Gi" } },
})
const group = (name: string, minimum: number, maximum: number): NodeGroup => ({
  name,
  minimum,
  maximum,
  template: machineOf(name),
})
const empty = (name: string): Host => ({ machine: machineOf(name), pods: [] })
const busy = (name: string): Host => ({ machine: machineOf(name), pods: [runningPod(name)] })

const apart = { topologyKey: "kubernetes.io/hostname", labelSelector: {} }
const waiter = (spec: Partial<Pod["spec"]> = {}, zone?: string): Waiter => ({
  pod: {
    metadata: metadataOf("waiter"),
    spec: {
      containers: [],
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } },
      ...spec,
    },
    status: { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] },
  },
  volumes: zone
    ? [{ nodeSelectorTerms: [{ matchExpressions: [{ key: "zone", operator: "In", values: [zone] }] }] }]
    : [],
})

const planned = (groups: ReadonlyArray<NodeGroup>, hosts: ReadonlyArray<Host>, rest?: Partial<Situation>) =>
  plan(groups, { hosts, waiters: [], unneeded: new Set(hosts.map(({ machine }) => machine.metadata.name)), ...rest })
    .map(({ metadata }) => metadata.name)
    .sort()

it("removes only empty machines when the minimum is lowered", () => {
  expect(planned([group("a", 1, 3)], [empty("a-0"), busy("a-1"), busy("a-2")])).toEqual(["a-1", "a-2"])
})

it("keeps a machine that has only just become empty", () => {
  expect(planned([group("a", 0, 1)], [empty("a-0")], { unneeded: new Set() })).toEqual(["a-0"])
})

it("removes busy machines with their group, and above its maximum once the empty ones are gone", () => {
  expect(planned([group("a", 0, 1)], [empty("a-0"), busy("a-1"), busy("a-2"), busy("b-0")])).toEqual(["a-1"])
})

it("adds a machine in the zone of a pod's volume, and none elsewhere when that zone is full", () => {
  const waiters = [waiter({}, "b")]
  expect(planned([group("a", 0, 2), group("b", 0, 2)], [busy("b-0")], { waiters })).toEqual(["b-0", "b-1"])
  expect(planned([group("a", 0, 2), group("b", 0, 1)], [busy("b-0")], { waiters })).toEqual(["b-0"])
})

it("adds one machine for each waiting pod, over the zones, and counts those that are there already", () => {
  const waiters = [waiter(), waiter()]
  expect(planned([group("a", 0, 3), group("b", 0, 3)], [empty("a-0")], { waiters })).toEqual(["a-0", "b-0"])
})

it("adds no machine that the pod could not use", () => {
  const large = waiter({ containers: [{ name: "c", image: "i", resources: { requests: { cpu: "4100m" } } }] })
  expect(planned([group("a", 0, 3)], [], { waiters: [large, waiter({ nodeSelector: { zone: "b" } })] })).toEqual([])
  const template = { ...machineOf("a"), spec: { taints: [{ key: "pool", effect: "NoSchedule" }] } }
  expect(planned([{ ...group("a", 0, 3), template }], [], { waiters: [waiter()] })).toEqual([])
})
