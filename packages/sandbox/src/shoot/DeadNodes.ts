import { Json, Kube, type KubeError } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Effect } from "effect"
import * as Time from "../kubernetes/Time.js"
import { isReady, Node, Pod } from "../kubernetes/Workloads.js"
import type { Runtime } from "./Runtime.js"

/** On a Node whose machine is to be gone, for as long as the annotation is there. */
const annotation = "sandbox.infra/dead"

export const isOnDeadNode = ({ spec: { nodeName: name } }: Pod): Effect.Effect<boolean, KubeError, Kube> =>
  name
    ? Effect.map(
        Effect.flatMap(Kube, (kube) => kube.get(Node, { name })),
        (node) => node?.metadata.annotations?.[annotation] !== undefined,
      )
    : Effect.succeed(false)

/** Its processes end, and no kubelet says so. The control plane marks it not ready, and a deletion never finishes. */
export const abandon = (runtime: Runtime, pod: Pod): Effect.Effect<void, KubeError, Kube> =>
  Effect.gen(function* () {
    yield* runtime.get(pod)?.signal("KILL") ?? Effect.void
    const lost = { type: "Ready", status: "False", lastTransitionTime: yield* Time.now }
    const conditions = pod.status?.conditions?.map((condition) => (condition.type === "Ready" ? lost : condition))
    if (isReady(pod)) yield* (yield* Kube).patchStatus(Pod, pod, { conditions })
  })

/** Does at once what the node lifecycle controller does when a kubelet has been silent for 50 seconds. */
export const controller: Controller.Controller<Kube> = Controller.plain(Node, {
  name: "node-lifecycle",
  reconcile: Effect.fnUntraced(function* (found) {
    const [kube, isDead] = [yield* Kube, found.metadata.annotations?.[annotation] !== undefined]
    const key = "node.kubernetes.io/unreachable"
    const before = found.spec?.taints ?? []
    const taints = [
      ...before.filter((taint) => taint.key !== key),
      ...(isDead ? [{ key, effect: "NoSchedule" } as const] : []),
    ]
    const node = Json.equals(taints, before) ? found : yield* kube.patch(Node, found, { spec: { taints } })
    if ((node.status?.conditions?.[0]?.status === "Unknown") === isDead) return
    yield* kube.patchStatus(Node, node, {
      conditions: [{ type: "Ready", status: isDead ? "Unknown" : "True", lastTransitionTime: yield* Time.now }],
    })
  }),
})
