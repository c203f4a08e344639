import { Effect } from "effect"
import type { Account } from "../../api/Account.js"
import type { Kube } from "../../kube/Kube.js"
import { Cloud } from "../../ports/Cloud.js"
import { DataPlane, type Site } from "../../ports/DataPlane.js"
import type { ProvisionError } from "../../ports/Provision.js"
import { Stalled } from "../../runtime/Outcome.js"

/** Who a Provider's data planes are to the cloud, if that is known. Fails unless their credentials are the Account's. */
export const volumeDriverOf = (
  offer: Pick<Site, "provider" | "type">,
  { spec }: Account,
): Effect.Effect<string | undefined, ProvisionError, Kube | Cloud | DataPlane> =>
  Effect.gen(function* () {
    const known = yield* (yield* (yield* DataPlane).of(offer.type)).volumeDriver(offer)
    if ("principal" in known) return known.principal
    const opened = yield* (yield* Cloud).open({ cloud: spec.cloud, accountId: spec.id, secret: known.secret }).pipe(
      Effect.catchTag("Stalled", ({ reason, message, recheck }) => {
        const whose = `The Secret that Provider ${offer.provider.metadata.name} gives its data plane`
        return new Stalled({ reason, recheck, message: `${whose} cannot be used: ${message}` })
      }),
    )
    return opened.principal
  })
