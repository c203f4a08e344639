import { Kube, Namespace, Network, Provider, ProviderType, Rbac } from "@infra/core"
import { Rules } from "@infra/core/internal"
import { Effect } from "effect"
import type { Rulebook } from "../Webhook.js"
import { checkParent, find, findOffer, keepsSpec, withInstanceId } from "./Lookup.js"

const checkAdmission = (object: Rules.Proposed<Network>, provider: Provider) =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const { namespace: name = "" } = object.metadata
    const { shootName } = object.spec
    const query = { where: { "spec.shootName": shootName } }
    const check = (namespace: Namespace | undefined, namesakes: ReadonlyArray<Network["metadata"]>) =>
      Rules.network.checkAdmission(object, { provider, namespaceLabels: namespace?.metadata.labels, namesakes })
    const cached = check(yield* find(Namespace, { name }), shootName ? yield* kube.listMetadata(Network, query) : [])
    if (cached.length === 0) return cached
    // The namespace may have been labelled, or the other Network deleted, a moment ago.
    return check(
      yield* kube.live.get(Namespace, { name }),
      shootName ? yield* kube.live.listMetadata(Network, query) : [],
    )
  })

export const network: Rulebook<Pick<Network, "spec">, Kube> = {
  permissions: [Provider, ProviderType, Network, Namespace].map(Rbac.read),

  defaults: (object, before) =>
    Effect.map(findOffer(object.spec.provider), (offer) =>
      withInstanceId(Rules.network.defaults(object, offer, before), object, before),
    ),

  validateLeaving: Rules.network.checkIdentity,

  validate: Effect.fnUntraced(function* (object, before) {
    if (before && keepsSpec(object, before)) return { faults: Rules.network.checkIdentity(object, before) }
    const { provider, type } = yield* findOffer(object.spec.provider)
    const at = { field: "spec.provider", value: object.spec.provider, creating: !before }
    return {
      faults: [
        ...Rules.network.check(object),
        ...(before ? Rules.network.checkIdentity(object, before) : []),
        ...checkParent(at, "the Provider", provider),
        ...(provider ? checkParent({ ...at, creating: false }, "its ProviderType", type) : []),
        ...(type ? Rules.network.checkPlace(object, type, before?.spec.zones) : []),
        ...(provider && !before ? yield* checkAdmission(object, provider) : []),
      ],
      warnings: Rules.network.warnings(object),
    }
  }),
}
