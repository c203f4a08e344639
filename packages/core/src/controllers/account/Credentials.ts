import { Effect, Redacted } from "effect"
import type { Account } from "../../api/Account.js"
import { Secret, secretValue } from "../../kube/Builtin.js"
import type { KubeError } from "../../kube/Errors.js"
import { digest } from "../../kube/Json.js"
import { Kube } from "../../kube/Kube.js"
import { keyOf, type Ref } from "../../kube/Meta.js"
import { Cloud } from "../../ports/Cloud.js"
import type { CloudAccount } from "../../ports/CloudAccount.js"
import type { ProvisionError } from "../../ports/Provision.js"
import { Stalled, Waiting } from "../../runtime/Outcome.js"

/** Accounts can share a Secret, so each holds it by a finalizer of its own. */
const holdOf = (account: Account): string => `cloud.pingcap.com/account-${digest(account.metadata.name).slice(0, 16)}`

const secretAt = (ref: Ref) =>
  Effect.gen(function* () {
    const secret = yield* (yield* Kube).get(Secret, ref)
    const message = `The Account's Secret ${keyOf(ref)} does not exist; create it`
    // A host that watches another namespace is not woken when it comes.
    return secret ?? (yield* new Waiting({ reason: "SecretNotFound", message, recheck: "1 minute" }))
  })

/** Keeps the Secret at `ref`, which cleanups will need, and lets go of any other that the Account held. */
export const holdOnly = (
  account: Account,
  ref: Ref | undefined,
): Effect.Effect<void, Waiting | Stalled | KubeError, Kube> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const hold = holdOf(account)
    // The last look is the server's, since a host that watches one namespace may hold a Secret in another.
    const held = yield* (ref ? kube : kube.live).listMetadata(Secret, { where: { "metadata.finalizers": hold } })
    const isWanted = (other: Ref) => ref !== undefined && keyOf(other) === keyOf(ref)
    const secret = ref && !held.some(isWanted) ? yield* secretAt(ref) : undefined
    if (secret && !secret.metadata.finalizers?.includes(hold)) {
      if (secret.metadata.deletionTimestamp) {
        return yield* new Stalled({
          reason: "SecretDeleting",
          message: `The Secret ${keyOf(secret.metadata)} is being deleted`,
        })
      }
      const finalizers = [...(secret.metadata.finalizers ?? []), hold]
      yield* kube.patch(Secret, secret, { metadata: { finalizers } })
    }
    for (const metadata of held.filter((other) => !isWanted(other))) {
      const finalizers = metadata.finalizers?.filter((name) => name !== hold)
      yield* kube.patch(Secret, { metadata }, { metadata: { finalizers } })
    }
  })

/** The Account's cloud, with credentials that are known to be that account's. */
export const openAccount = (account: Account): Effect.Effect<CloudAccount, ProvisionError, Kube | Cloud> =>
  Effect.gen(function* () {
    const { cloud, id: accountId, secretRef, assumeRole } = account.spec
    const stored = secretRef && (yield* secretAt(secretRef))
    // Nothing is built with credentials that could vanish before it is removed again.
    if (stored && !stored.metadata.finalizers?.includes(holdOf(account))) {
      return yield* new Waiting({ reason: "AccountNotReady", message: `Waiting for Account ${account.metadata.name}` })
    }
    const entries = Object.keys(stored?.data ?? {}).map((key) => [key, secretValue(stored, key) ?? ""] as const)
    const secret = stored && Redacted.make(Object.fromEntries(entries))
    return yield* (yield* Cloud).open({ cloud, accountId, secret, assumeRole })
  })
