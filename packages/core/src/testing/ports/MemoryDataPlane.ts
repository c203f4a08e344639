import { Effect, Schema, Scope } from "effect"
import { equals, merge } from "../../kube/Json.js"
import * as Kind from "../../kube/Kind.js"
import type { KubeClient } from "../../kube/Kube.js"
import type { DataPlaneDriver, Site } from "../../ports/DataPlane.js"
import { Waiting } from "../../runtime/Outcome.js"
import { clientOf } from "../Clusters.js"
import type { MemoryServer } from "../MemoryServer.js"
import type { Simulation } from "../Simulation.js"
import { simulationOf, type World } from "../World.js"
import * as MemoryCloud from "./MemoryCloud.js"
import * as MemoryWorkloads from "./MemoryWorkloads.js"

/** Planes are objects in a cluster of their own, which gives them tracked reads, conflicts and stale views. */
const fleet = "the fleet"

const Sizes = Schema.Struct({ machineType: Schema.String, minimum: Schema.Number, maximum: Schema.Number })

const Plane = Kind.make({
  apiVersion: "testing.cloud.pingcap.com/v1",
  kind: "Plane",
  scope: "Cluster",
  schema: Schema.Struct({
    spec: Schema.Struct({
      networkId: Schema.String,
      /** By `<owner id>/<pool>`. */
      pools: Schema.Record({ key: Schema.String, value: Sizes }),
    }),
    status: Schema.optional(Schema.Struct({ ready: Schema.Boolean })),
  }),
})

const nameOf = ({ owner }: Site): string => `${owner.namespace}.${owner.name}`
const clusterOf = (plane: string): string => `the data plane ${plane}`

const tended = new WeakSet<MemoryServer>()

const once = (server: MemoryServer, begin: () => void): void => {
  if (!tended.has(server)) begin()
  tended.add(server)
}

const runWorkloads = (simulation: Simulation, server: MemoryServer): void =>
  once(server, () => simulation.react(server, "5 seconds", () => MemoryWorkloads.run(server)))

/** Builds and removes planes. While one exists, its nodes keep its network from being deleted. */
const tend = (simulation: Simulation, cloud: Map<string, MemoryCloud.MemoryResource>): void => {
  const planes = simulation.server(fleet)
  for (const raw of planes.list(Plane)) {
    const { metadata } = raw
    const [cluster, nodes] = [clusterOf(metadata.name), `nodes-of-${metadata.name}`]
    if (metadata.deletionTimestamp) {
      simulation.servers.delete(cluster)
      cloud.delete(nodes)
      planes.remove(Plane, raw)
      continue
    }
    runWorkloads(simulation, simulation.server(cluster))
    const uses = [Schema.decodeUnknownSync(Plane.schema)(raw).spec.networkId]
    cloud.set(nodes, { purpose: "nodes", tag: undefined, configured: true, uses })
    planes.patch(Plane, metadata, { status: { ready: true } }, "status")
  }
}

/** A client of a Network's data plane, for a test to look into or meddle with. */
export const clusterOfNetwork = (network: {
  readonly namespace?: string | undefined
  readonly name: string
}): Effect.Effect<KubeClient, never, World | Scope.Scope> =>
  Effect.flatMap(simulationOf, (simulation) =>
    clientOf(simulation, clusterOf(`${network.namespace ?? "default"}.${network.name}`)),
  )

const notReady = (site: Site) =>
  new Waiting({ reason: "DataPlaneNotReady", message: `Waiting for the data plane ${nameOf(site)}` })

const removing = new Waiting({ reason: "Removing", message: "Waiting for the data plane to go", recheck: "5 seconds" })

/** A stand-in for any data plane. It takes twenty seconds to come or go, and runs a stand-in for TiDB Operator. */
export const driver = (name: string): Effect.Effect<DataPlaneDriver, never, World | Scope.Scope> =>
  Effect.gen(function* () {
    const simulation = yield* simulationOf
    const scope = yield* Effect.scope
    const cloud = yield* MemoryCloud.resources
    const planes = yield* clientOf(simulation, fleet)
    const server = simulation.server(fleet)
    once(server, () => simulation.react(server, "20 seconds", () => tend(simulation, cloud)))
    // A world that was copied has its planes already, and nothing that runs in them.
    for (const { metadata } of server.list(Plane)) {
      const plane = simulation.servers.get(clusterOf(metadata.name))
      if (plane) runWorkloads(simulation, plane)
    }
    const refOf = (site: Site) => ({ name: nameOf(site) })
    const usable = (plane: Kind.Type<typeof Plane> | undefined) =>
      plane?.status?.ready === true && !plane.metadata.deletionTimestamp

    return {
      name,
      verify: () => Effect.void,
      admit: () => Effect.void,
      ensure: Effect.fnUntraced(function* (site, networkId) {
        const draft = {
          metadata: { ...refOf(site), finalizers: ["testing.cloud.pingcap.com/nodes"] },
          spec: { networkId, pools: {} },
        }
        const plane = (yield* planes.get(Plane, refOf(site))) ?? (yield* planes.create(Plane, draft))
        return usable(plane) ? { name: nameOf(site), kubernetesVersion: "1.34.0" } : yield* notReady(site)
      }),
      remove: Effect.fnUntraced(function* (site) {
        const plane = yield* planes.live.get(Plane, refOf(site))
        if (plane) yield* Effect.zipRight(planes.delete(Plane, plane), removing)
      }),
      mayHoldWorkloads: (site) => Effect.map(planes.live.get(Plane, refOf(site)), usable),
      connect: (site) =>
        Effect.flatMap(planes.get(Plane, refOf(site)), (plane) =>
          usable(plane) ? Scope.extend(clientOf(simulation, clusterOf(nameOf(site))), scope) : notReady(site),
        ),
      setPools: Effect.fnUntraced(function* (site, owner, pools, mode) {
        const plane = yield* planes.live.get(Plane, refOf(site))
        if (!plane) return
        const live = plane.spec.pools
        const removals = Object.keys(live).filter((key) => mode === "exact" && key.startsWith(`${owner.id}/`))
        const wanted = pools.map(({ name, machineType, minimum, maximum }) => {
          const key = `${owner.id}/${name}`
          const floor = mode === "grow" ? live[key] : undefined
          return [
            key,
            {
              machineType,
              minimum: Math.max(minimum, floor?.minimum ?? 0),
              maximum: Math.max(maximum, floor?.maximum ?? 0),
            },
          ] as const
        })
        const patch = Object.fromEntries([...removals.map((key) => [key, null] as const), ...wanted])
        if (!equals(merge(live, patch), live)) yield* planes.patch(Plane, plane, { spec: { pools: patch } })
      }),
    }
  })
