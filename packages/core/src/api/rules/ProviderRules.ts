import type { Account } from "../Account.js"
import { labels } from "../Names.js"
import type { Provider } from "../Provider.js"
import type { ProviderType } from "../ProviderType.js"
import type { Defaults } from "./Defaults.js"
import { type Fault, type Proposed, unchanged, unless } from "./Fault.js"

export const defaults = ({ spec }: Proposed<Provider>): Defaults<Provider> => ({
  metadata: { labels: { [labels.providerType]: spec.type } },
})

/** The rules that need nothing but the Provider. */
export const check = ({ spec }: Proposed<Provider>, before?: Proposed<Provider>): ReadonlyArray<Fault> => [
  ...unchanged("spec.type", spec.type, before?.spec.type),
  ...unchanged("spec.account", spec.account, before?.spec.account),
  ...unless(
    !spec.gardener || !spec.gardener.secretRef !== !spec.gardener.credentialsBindingName,
    "spec.gardener",
    spec.gardener,
    "give either secretRef or credentialsBindingName",
  ),
  ...(spec.allowedNamespaces.matchExpressions ?? []).flatMap(({ operator, values = [] }, i) =>
    unless(
      operator.endsWith("In") === values.length > 0,
      `spec.allowedNamespaces.matchExpressions[${i}].values`,
      values,
      "In and NotIn need values; Exists and DoesNotExist take none",
    ),
  ),
]

export const checkAgainst = ({ spec }: Proposed<Provider>, type: Proposed<ProviderType>): ReadonlyArray<Fault> =>
  unless(
    spec[type.spec.dataPlane] !== undefined,
    `spec.${type.spec.dataPlane}`,
    undefined,
    `is required by the data plane of ProviderType ${spec.type}`,
  )

export const checkAccount = (type: Proposed<ProviderType>, account: Proposed<Account>): ReadonlyArray<Fault> =>
  unless(
    account.spec.cloud === type.spec.cloud,
    "spec.account",
    account.metadata.name,
    `must be an Account on ${type.spec.cloud}, the cloud of ProviderType ${type.metadata.name}`,
  )
