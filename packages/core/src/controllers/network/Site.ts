import { Effect } from "effect"
import { Account } from "../../api/Account.js"
import { Network } from "../../api/Network.js"
import { Provider } from "../../api/Provider.js"
import { ProviderType } from "../../api/ProviderType.js"
import type { KubeError } from "../../kube/Errors.js"
import { Kube } from "../../kube/Kube.js"
import type { Site } from "../../ports/DataPlane.js"
import type { Installation } from "../../ports/Installation.js"
import * as Owner from "../../ports/Owner.js"
import type * as Controller from "../../runtime/Controller.js"
import { Stalled, type Waiting } from "../../runtime/Outcome.js"
import { existingParent, type FindParent } from "../Family.js"

export type Run = Omit<Controller.Run<Pick<Network, "status">>, "amend">

export const siteOf: (
  network: Network,
  parent: FindParent,
) => Effect.Effect<Site, Waiting | Stalled | KubeError, Kube | Installation> = Effect.fnUntraced(
  function* (network, parent) {
    const provider = yield* parent(network, Provider, network.spec.provider)
    const type = yield* parent(provider, ProviderType, provider.spec.type)
    return { owner: yield* Owner.of(Network, network), network, provider, type }
  },
)

/** A Network without its Provider is nobody's in particular, so every host may say so, and let it be deleted. */
export const isServed = (
  network: Network,
  providerTypes: ReadonlyArray<string>,
): Effect.Effect<boolean, KubeError, Kube> =>
  Effect.map(
    Effect.flatMap(Kube, (kube) => kube.get(Provider, { name: network.spec.provider })),
    (provider) => provider === undefined || providerTypes.includes(provider.spec.type),
  )

/** The domain of a Network's private zone. Clients keep names under it, so it never changes. */
export const domainOf = ({ name, namespace }: Owner.Owner): string => `${name}.${namespace}.tidb.internal`

/** Where a Network is in its cloud. Its rules demand both, unless it is on an existing cluster, which has neither. */
export const placeOf = ({ spec }: Network): { readonly region: string; readonly cidr: string } => ({
  region: spec.region ?? "",
  cidr: spec.cidr ?? "",
})

/** The Provider's Account. Only a Provider on a cloud has one. */
export const accountOf = (
  { provider }: Pick<Site, "provider">,
  parent: FindParent = existingParent,
): Effect.Effect<Account, Waiting | Stalled | KubeError, Kube> =>
  provider.spec.account
    ? parent(provider, Account, provider.spec.account)
    : new Stalled({ reason: "InvalidSpec", message: `Provider ${provider.metadata.name} has no Account` })
