import { Account, Kube, Network, NetworkPeer, Provider, ProviderType, Rbac } from "@infra/core"
import { Rules } from "@infra/core/internal"
import { Effect } from "effect"
import type { Rulebook } from "../Webhook.js"
import { checkParent, confirmed, findBeside, inert, surroundingsOf, withInstanceId } from "./Lookup.js"

const checkNew = Effect.fnUntraced(function* (object: Rules.Proposed<NetworkPeer>) {
  const { live } = yield* Kube
  const { namespace } = object.metadata
  // A rival from the same `kubectl apply` would not be in the cache yet.
  const networks = yield* live.list(Network, { namespace })
  const [source, target] = [object.spec.source, object.spec.target].map((name) =>
    networks.find(({ metadata }) => metadata.name === name),
  )
  const around = yield* surroundingsOf(source)
  return [
    ...checkParent({ field: "spec.source", value: object.spec.source, creating: true }, "the Network", source),
    ...(object.spec.target
      ? checkParent({ field: "spec.target", value: object.spec.target, creating: true }, "the Network", target)
      : []),
    ...Rules.networkPeer.checkRoutes(object, networks, yield* live.list(NetworkPeer, { namespace })),
    ...(around ? Rules.networkPeer.checkCloud(object, around, (yield* surroundingsOf(target))?.cloud) : []),
  ]
})

export const networkPeer: Rulebook<Pick<NetworkPeer, "spec">, Kube> = {
  permissions: [Account, ProviderType, Provider, Network, NetworkPeer].map(Rbac.read),

  defaults: (object, before) =>
    Effect.map(findBeside(object, Network, object.spec.source), (source) =>
      withInstanceId(Rules.inherit(source, { network: object.spec.source }), object, before),
    ),

  validate: confirmed(function* (object, before) {
    const faults = Rules.networkPeer.check(object, before)
    if (before) return { faults: [...faults, ...Rules.sameInstance(object.metadata, before.metadata)] }
    return { faults: [...faults, ...(yield* checkNew(object))], warnings: [inert(NetworkPeer)] }
  }),

  validateLeaving: (object, before) => Rules.sameInstance(object.metadata, before.metadata),
}
