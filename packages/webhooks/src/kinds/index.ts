import { Account, Cluster, type Kube, Network, Provider, ProviderType } from "@infra/core"
import { type Route, routesOf } from "../Routes.js"
import { account } from "./Account.js"
import { cluster } from "./Cluster.js"
import { network } from "./Network.js"
import { provider } from "./Provider.js"
import { providerType } from "./ProviderType.js"

export { account, cluster, network, provider, providerType }

export const routes: ReadonlyArray<Route<Kube>> = [
  ...routesOf(Account, account),
  ...routesOf(ProviderType, providerType),
  ...routesOf(Provider, provider),
  ...routesOf(Network, network),
  ...routesOf(Cluster, cluster),
]
