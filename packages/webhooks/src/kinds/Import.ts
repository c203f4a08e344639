import { Account, Cluster, type Import, Kube, Network, Provider, ProviderType, Rbac } from "@infra/core"
import { Rules } from "@infra/core/internal"
import { Effect } from "effect"
import type { Rulebook } from "../Webhook.js"
import { checkCluster, clusterOf, defaults, defaultsFrom, validator } from "./Job.js"
import { checkParent, findBeside, findOffer, surroundingsOf } from "./Lookup.js"

const checkSource = Effect.fnUntraced(function* (object: Rules.Proposed<Import>, cluster: Cluster) {
  const network = yield* findBeside(object, Network, cluster.spec.network)
  const around = yield* surroundingsOf(network)
  const type = network && (yield* findOffer(network.spec.provider)).type
  if (!network || !type || !around) {
    return checkParent(
      { field: "spec.clusterName", value: cluster.metadata.name, creating: true },
      "its Network or Provider",
      undefined,
    )
  }
  // The server is asked, since a cache may hold only one namespace.
  const named = yield* (yield* Kube).live.list(Network, Rules.dataImport.namingBucketOf(object.spec.source.uri))
  return Rules.dataImport.checkAround(object, {
    ...around,
    network,
    type,
    keepers: Rules.dataImport.keepersAmong(named),
  })
})

export const dataImport: Rulebook<Pick<Import, "spec">, Kube> = {
  permissions: [Account, ProviderType, Provider, Network, Cluster].map(Rbac.read),
  defaults: (object, before) =>
    Rules.job.isMigrated(object) ? Effect.succeed(defaultsFrom(undefined, object, before)) : defaults(object, before),
  validateLeaving: Rules.job.checkIdentity,

  validate: validator(Rules.dataImport, (object) =>
    Effect.gen(function* () {
      if (Rules.job.isMigrated(object)) return { faults: [] }
      const cluster = yield* clusterOf(object)
      return {
        faults: [...checkCluster(object, cluster), ...(cluster ? yield* checkSource(object, cluster) : [])],
      }
    }),
  ),
}
