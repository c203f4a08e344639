import { Kind } from "@infra/core"
import { maybe } from "@infra/core/internal"
import { Effect, Schema } from "effect"
import type { Home, Task } from "../pools/Home.js"
import { listNodes, Node } from "./Nodes.js"

/** Its value names the driver. Without one, any will do. */
const startupTaint = "serverless.pingcap.com/csi-not-ready"

const CsiNode = Kind.make({
  apiVersion: "storage.k8s.io/v1",
  kind: "CSINode",
  plural: "csinodes",
  scope: "Cluster",
  statusSubresource: false,
  schema: Schema.Struct({
    spec: Schema.Struct({ drivers: maybe(Schema.Array(Schema.Struct({ name: Schema.String }))) }),
  }),
})

/** Lifts the taint from each node whose driver has registered, and gives how many that were. */
export const lift = (home: Home): Task<number> =>
  Effect.gen(function* () {
    const { plane } = home.target
    let lifted = 0
    for (const node of yield* listNodes(home)) {
      const taints = node.spec?.taints ?? []
      const taint = taints.find(({ key }) => key === startupTaint)
      const drivers = taint && (yield* plane.get(CsiNode, { name: node.metadata.name }))?.spec.drivers
      if (!drivers?.some(({ name }) => name === (taint?.value || name))) continue
      yield* plane.patch(Node, node, { spec: { taints: taints.filter((other) => other !== taint) } })
      lifted++
    }
    return lifted
  })
