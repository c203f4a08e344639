import { Cluster, Secret, secretValue } from "@infra/core"
import { MemoryPorts } from "@infra/core/testing"
import { Effect } from "effect"
import { expect } from "vitest"
import { applyNetwork, examples } from "./support/Examples.js"
import { lifeOf } from "./support/Life.js"

const { network, cluster } = examples

lifeOf(Cluster, cluster, {
  before: applyNetwork,
  change: (world) =>
    world.patch(Cluster, cluster.metadata, {
      spec: { version: "v8.5.7", tidb: { replicas: 1 }, tikv: { replicas: 4, storage: "300Gi" } },
    }),
  whenReady: (world) =>
    Effect.gen(function* () {
      const { status } = yield* world.get(Cluster, cluster.metadata)
      const plane = yield* MemoryPorts.dataPlaneOf(network.metadata)
      const set = secretValue(
        yield* plane.live.get(Secret, { namespace: status.dataPlaneNamespace, name: "db-init" }),
        "root",
      )
      expect(set).toHaveLength(32)
      expect(secretValue(yield* world.get(Secret, status.binding), "password")).toBe(set)
    }),
  whenGone: (world) =>
    Effect.map(world.get(Secret, { name: "orders-connection" }), (left) => expect(left).toBeUndefined()),
})
