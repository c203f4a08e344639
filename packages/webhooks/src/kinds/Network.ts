import { Kube, Namespace, Network, Provider, ProviderType, Rbac } from "@infra/core"
import { Rules } from "@infra/core/internal"
import { Effect } from "effect"
import type { Rulebook } from "../Webhook.js"
import { checkParent, confirmed, findNamespace, findOffer, keepsSpec, withInstanceId } from "./Lookup.js"

const checkAdmission = Effect.fnUntraced(function* (object: Rules.Proposed<Network>, provider: Provider) {
  const kube = yield* Kube
  const namespace = yield* findNamespace(object, [provider.spec.allowedNamespaces])
  // A rival from the same `kubectl apply` would not be in the cache yet. A name that we made up has none.
  const reads = Rules.network.choseShootName(object) ? kube.live : kube
  const namesakes = yield* reads.listMetadata(Network, { where: { "spec.shootName": object.spec.shootName ?? "" } })
  const namespaceLabels = namespace?.metadata.labels
  return Rules.network
    .checkAdmission(object, { provider, namespaceLabels, namesakes })
    .map((fault) => (!namespace && fault.field === "spec.provider" ? { ...fault, unresolved: true } : fault))
})

export const network: Rulebook<Pick<Network, "spec">, Kube> = {
  permissions: [Provider, ProviderType, Network, Namespace].map(Rbac.read),

  defaults: (object, before) =>
    Effect.map(findOffer(object.spec.provider), (offer) =>
      withInstanceId(Rules.network.defaults(object, offer, before), object, before),
    ),

  validateLeaving: Rules.network.checkIdentity,

  validate: confirmed(function* (object, before) {
    // What was stored while webhooks were off gets its Shoot's name on any edit, which is not the editor's doing.
    const named = before && { spec: { ...before.spec, shootName: Rules.network.defaults(before, {}).spec?.shootName } }
    if (before && (keepsSpec(object, before) || keepsSpec(object, named)))
      return { faults: Rules.network.checkIdentity(object, before) }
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
