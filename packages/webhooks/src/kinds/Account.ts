import type { Account } from "@infra/core"
import { Rules } from "@infra/core/internal"
import { Effect } from "effect"
import type { Rulebook } from "../Webhook.js"

export const account: Rulebook<Pick<Account, "spec">, never> = {
  defaults: () => Effect.succeed({}),
  validate: (object, before) => Effect.succeed({ faults: Rules.account.check(object, before) }),
}
