import { Account, type Cluster, type Kube, Network, Provider, ProviderType, Rbac } from "@infra/core"
import { Rules } from "@infra/core/internal"
import { Effect } from "effect"
import type { Rulebook } from "../Webhook.js"
import { checkParent, confirmed, findBeside, findOffer, keepsSpec, surroundingsOf, withInstanceId } from "./Lookup.js"

const findHome = Effect.fnUntraced(function* (cluster: Rules.Proposed<Cluster>) {
  const network = yield* findBeside(cluster, Network, cluster.spec.network)
  return { network, ...(network && (yield* findOffer(network.spec.provider))) }
})

/** The spec without what says how long things are kept. Editing that is part of deleting, which nothing may block. */
const built = ({ spec }: Rules.Proposed<Cluster>) => ({
  spec: { ...spec, deletionProtection: undefined, backup: spec.backup && { ...spec.backup, retention: undefined } },
})

export const cluster: Rulebook<Pick<Cluster, "spec">, Kube> = {
  permissions: [Account, Network, Provider, ProviderType].map(Rbac.read),

  defaults: (object, before) =>
    Effect.map(findHome(object), (home) =>
      withInstanceId(Rules.cluster.defaults(object, home, before?.spec), object, before),
    ),

  validate: confirmed(function* (object, before) {
    const home = yield* findHome(object)
    const identity = [
      ...(before ? Rules.cluster.checkIdentity(object, before) : []),
      ...Rules.cluster.checkLabels(object, home),
    ]
    if (before && keepsSpec(built(object), built(before))) {
      const retained = object.spec.backup?.retention === before.spec.backup?.retention
      return { faults: [...identity, ...(retained ? [] : Rules.features.checkRetention(object))] }
    }
    const { network, provider, type } = home
    const around = yield* surroundingsOf(network)
    const at = { field: "spec.network", value: object.spec.network, creating: !before }
    return {
      faults: [
        ...identity,
        ...Rules.cluster.check(object, before?.spec),
        ...Rules.features.check(object, before),
        ...(around ? Rules.features.checkOutsiders(object, around, before) : []),
        ...checkParent(at, "the Network", network),
        ...(type ? Rules.cluster.checkFit(object, type, before?.spec) : []),
        ...(type ? Rules.settings.check(object, type, before?.spec) : []),
        ...(network ? checkParent({ ...at, creating: false }, "its Provider, or that one's type,", type) : []),
        ...(network && provider && type
          ? Rules.cluster.checkOffer(object, { network, provider, type }, before?.spec)
          : []),
      ],
      warnings: [...Rules.cluster.warnings(object, before?.spec), ...Rules.features.warnings(object)],
    }
  }),

  validateLeaving: Rules.cluster.checkIdentity,

  validateDelete: (object) => Effect.succeed({ faults: Rules.cluster.checkDeletion(object) }),
}
