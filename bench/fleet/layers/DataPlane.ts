import { type DataPlaneDriver, type KubeClient, Remotes, type Site, Waiting } from "@infra/core"
import { Effect, type Scope } from "effect"
import { type Address, Plane, Pool, servers } from "../Kinds.js"
import { connect } from "./Client.js"

// A stand-in for Gardener's driver. Each data plane is reached as a Shoot is: by the real client, with its caches.

const unused = () => Effect.dieMessage("The fleet has no use for this part of a data plane")

const nameOf = ({ owner }: Site): string => `${owner.namespace}.${owner.name}`

const issuerOf = (site: Site): string => `https://${nameOf(site)}.invalid`

const poolOf = (site: Site, pool: { readonly name: string }) => ({ name: `${nameOf(site)}.${pool.name}` })

const driverOf = (world: Address, planes: KubeClient, remotes: Remotes.Remotes): DataPlaneDriver => {
  const notReady = (site: Site) =>
    new Waiting({ reason: "DataPlaneNotReady", message: `Waiting for the data plane ${nameOf(site)}` })
  return {
    name: "gardener",
    verify: () => Effect.void,
    admit: () => Effect.void,
    ensure: Effect.fnUntraced(function* (site) {
      const metadata = { name: nameOf(site) }
      const plane = (yield* planes.get(Plane, metadata)) ?? (yield* planes.create(Plane, { metadata }))
      if (!plane.status) return yield* notReady(site)
      return { ...metadata, kubernetesVersion: "1.34.0", issuer: issuerOf(site) }
    }),
    issuerOf: (site) => Effect.succeed(issuerOf(site)),
    volumeDriver: () => Effect.succeed({ principal: "the volume driver" }),
    connect: Effect.fnUntraced(function* (site) {
      const plane = yield* planes.get(Plane, { name: nameOf(site) })
      if (!plane?.status) return yield* notReady(site)
      return yield* remotes.get(site.owner.id, plane.metadata.uid, connect(world, nameOf(site)))
    }),
    setPools: Effect.fnUntraced(function* (site, owner, pools, mode) {
      // As with Gardener, machines are taken away only after a live read.
      if (mode === "exact") yield* planes.live.get(Plane, { name: nameOf(site) })
      for (const pool of pools) {
        const known = yield* planes.get(Pool, poolOf(site, pool))
        const nodes = Math.max(pool.nodes, mode === "grow" ? (known?.spec.nodes ?? 0) : 0)
        if (!known) yield* planes.create(Pool, { metadata: poolOf(site, pool), spec: { owner: owner.id, nodes } })
        else if (known.spec.nodes !== nodes) yield* planes.patch(Pool, known, { spec: { nodes } })
      }
    }),
    awaitPools: Effect.fnUntraced(function* (site, pools) {
      for (const pool of pools) {
        const known = yield* planes.get(Pool, poolOf(site, pool))
        if (!known || known.status?.observedGeneration !== known.metadata.generation)
          return yield* new Waiting({ reason: "AwaitingMachines", message: `Waiting for the pool ${pool.name}` })
      }
    }),
    remove: unused,
    mayHoldWorkloads: unused,
    addressOf: unused,
  }
}

export const driver = (world: Address): Effect.Effect<DataPlaneDriver, never, Scope.Scope> =>
  Effect.zipWith(connect(world, servers.planes), Remotes.make, (planes, remotes) => driverOf(world, planes, remotes))
