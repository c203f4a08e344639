import { Effect, Redacted } from "effect"
import type { Account } from "../../api/Account.js"
import { secretValue } from "../../kube/Builtin.js"
import { digest } from "../../kube/Json.js"
import type { Kube } from "../../kube/Kube.js"
import { Cloud } from "../../ports/Cloud.js"
import type { CloudAccount } from "../../ports/CloudAccount.js"
import type { ProvisionError } from "../../ports/Provision.js"
import { Waiting } from "../../runtime/Outcome.js"
import { type Holder, secretAt } from "../HeldSecrets.js"

export const holderOf = ({ metadata }: Account): Holder => ({
  finalizer: `cloud.pingcap.com/account-${digest(metadata.name).slice(0, 16)}`,
})

/** The Account's cloud, with credentials that are known to be that account's. */
export const openAccount: (account: Account) => Effect.Effect<CloudAccount, ProvisionError, Kube | Cloud> =
  Effect.fnUntraced(function* (account) {
    const { cloud, id: accountId, secretRef, assumeRole } = account.spec
    const stored = secretRef && (yield* secretAt(secretRef))
    // Nothing is built with credentials that could vanish before it is removed again.
    if (stored && !stored.metadata.finalizers?.includes(holderOf(account).finalizer)) {
      return yield* new Waiting({ reason: "AccountNotReady", message: `Waiting for Account ${account.metadata.name}` })
    }
    const entries = Object.keys(stored?.data ?? {}).map((key) => [key, secretValue(stored, key) ?? ""] as const)
    const secret = stored && Redacted.make(Object.fromEntries(entries))
    return yield* (yield* Cloud).open({ cloud, accountId, secret, assumeRole })
  })
