import type { Kind, Kube } from "@infra/core"
import { judge as gateway } from "@infra/gateway/internal"
import { judges as dedicated } from "@infra/operations/internal"
import { judges as serverless } from "@infra/serverless/internal"
import type { Route } from "@infra/webhooks"
import { type Offline, routesTo } from "@infra/webhooks/internal"
import { kinds } from "./Kinds.js"

const judges = [...dedicated, ...serverless, gateway]

/** Those of the library, with the rules of the ConfigSources added to a Cluster's. */
export const routes: ReadonlyArray<Route<Kube>> = judges.flatMap(routesTo)

/** The same for a check without a server. Undefined for a kind that is not ours. */
export const rulesOf = (resource: Kind.Resource | undefined): Offline.Rules | undefined => {
  const definition = kinds.find((kind) => kind === resource)
  return definition && { definition, judge: judges.find((judge) => judge.resource === resource) }
}
