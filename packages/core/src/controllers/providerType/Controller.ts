import { Effect } from "effect"
import { labels } from "../../api/Names.js"
import { Provider } from "../../api/Provider.js"
import { ProviderType } from "../../api/ProviderType.js"
import * as Rules from "../../api/rules/index.js"
import { Kube } from "../../kube/Kube.js"
import type { Installation } from "../../ports/Installation.js"
import * as Controller from "../../runtime/Controller.js"
import * as Rbac from "../../runtime/Rbac.js"
import { conventions, refuse } from "../Conventions.js"
import { awaitUnused } from "../Family.js"

const countProviders = (type: ProviderType) =>
  Effect.gen(function* () {
    const query = { labels: { [labels.providerType]: type.metadata.name } }
    return { providers: (yield* (yield* Kube).listMetadata(Provider, query)).length }
  })

/** A ProviderType counts the Providers that are labelled with it. */
export const controller: Controller.Controller<Kube | Installation> = Controller.make(ProviderType, {
  ...conventions<ProviderType>({ served: (type, names) => Effect.succeed(names.includes(type.metadata.name)) }),
  permissions: [Rbac.read(Provider)],

  apply: Effect.fn("ProviderType.apply")(function* (type, run) {
    yield* run.report(yield* countProviders(type))
    yield* refuse(Rules.providerType.check(type))
  }),

  cleanup: Effect.fn("ProviderType.cleanup")(function* (type, run) {
    yield* run.report(yield* countProviders(type))
    yield* awaitUnused(Provider, { where: { "spec.type": type.metadata.name } })
  }),
})
