import { type Kube, type Provider, ProviderType, Rbac } from "@infra/core"
import { Rules } from "@infra/core/internal"
import { Effect } from "effect"
import type { Rulebook } from "../Webhook.js"
import { checkParent, confirmed, find, keepsSpec } from "./Lookup.js"

export const provider: Rulebook<Pick<Provider, "spec">, Kube> = {
  permissions: [Rbac.read(ProviderType)],

  defaults: (object) => Effect.succeed(Rules.provider.defaults(object)),

  validate: confirmed(function* (object, before) {
    if (keepsSpec(object, before)) return { faults: [] }
    const type = yield* find(ProviderType, { name: object.spec.type })
    return {
      faults: [
        ...Rules.provider.check(object, before),
        ...checkParent({ field: "spec.type", value: object.spec.type, creating: !before }, "the ProviderType", type),
        ...(type ? Rules.provider.checkAgainst(object, type) : []),
      ],
    }
  }),
}
