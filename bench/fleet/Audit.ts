import { Cluster, Json, Kind, type KubeError, keyOf, Secret } from "@infra/core"
import { Effect, Schema } from "effect"
import type { Server } from "../harness/Server.js"
import { type BenchError, insist } from "../harness/Suite.js"
import type { Address } from "./Kinds.js"
import { connect } from "./layers/Client.js"
import type { Size } from "./Tenants.js"

const Body = Schema.Struct({ spec: Schema.Unknown })
const StatefulSet = Kind.make({ apiVersion: "apps/v1", kind: "StatefulSet", schema: Body })
const Service = Kind.make({ apiVersion: "v1", kind: "Service", schema: Body })

/** Fails unless every Cluster has its connection Secret, and its data plane has what its latest spec asks for. */
export const check = ({ kube }: Server, world: Address, size: Size): Effect.Effect<void, BenchError | KubeError> =>
  Effect.gen(function* () {
    let checked = 0
    for (let tenant = 0; tenant < size.networks; tenant++) {
      const namespace = `tenant-${tenant}`
      const { live } = yield* connect(world, `${namespace}.main`)
      const objects = [...(yield* live.list(StatefulSet)), ...(yield* live.list(Service))]
      const specs = new Map(objects.map(({ metadata, spec }) => [keyOf(metadata), spec]))
      const secrets = new Set((yield* kube.live.listMetadata(Secret, { namespace })).map(({ name }) => name))
      for (const { metadata, spec, status } of yield* kube.live.list(Cluster, { namespace })) {
        const has = (name: string, wanted: object) =>
          Json.contains(specs.get(`${status.dataPlaneNamespace}/${name}`), wanted)
        const ranges = spec.access?.public?.allowedCidrs
        yield* insist(
          secrets.has(`${metadata.name}-connection`) &&
            has("db-private", { type: "LoadBalancer" }) &&
            has("db-tidb", { replicas: spec.tidb.replicas }) &&
            (!ranges || has("db-public", { loadBalancerSourceRanges: ranges })),
          `The Cluster ${keyOf(metadata)} does not have what its spec asks for`,
        )
        checked++
      }
    }
    yield* insist(checked === size.clusters, `There are ${checked} Clusters in place of ${size.clusters}`)
  }).pipe(Effect.scoped)
