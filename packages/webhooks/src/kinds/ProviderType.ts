import type { ProviderType } from "@infra/core"
import { Rules } from "@infra/core/internal"
import { Effect } from "effect"
import type { Rulebook } from "../Webhook.js"
import { keepsSpec } from "./Lookup.js"

export const providerType: Rulebook<Pick<ProviderType, "spec">, never> = {
  defaults: () => Effect.succeed({}),
  validate: (object, before) =>
    Effect.succeed({ faults: keepsSpec(object, before) ? [] : Rules.providerType.check(object, before) }),
}
