import { Cache, Effect, Equal, Exit, Hash, Redacted } from "effect"
import { digest } from "../../kube/Json.js"
import type { CloudAccess, CloudDriver } from "../Cloud.js"
import { within } from "./Calls.js"

/** Equal for equal credentials, so that a changed Secret opens a new session. */
class AccessKey implements Equal.Equal {
  private readonly digest: string

  constructor(readonly access: CloudAccess) {
    this.digest = digest({ ...access, secret: access.secret && Redacted.value(access.secret) })
  }

  [Equal.symbol](other: Equal.Equal): boolean {
    return other instanceof AccessKey && other.digest === this.digest
  }

  [Hash.symbol](): number {
    return Hash.string(this.digest)
  }
}

/** The same `open`, with each account kept for ten minutes. */
export const cached = (open: CloudDriver["open"]): Effect.Effect<CloudDriver["open"]> =>
  Effect.map(
    Cache.makeWith({
      capacity: 1024,
      // No caller can end a shared look-up, so one that hung would hold up its account for good.
      lookup: ({ access }: AccessKey) => within("100 seconds", `Signing in to ${access.accountId}`, open(access)),
      // A failure is kept just long enough to serve the objects that ask together.
      timeToLive: (exit) => (Exit.isSuccess(exit) ? "10 minutes" : "200 millis"),
    }),
    // One caller's deadline must not interrupt the look-up that others are waiting for.
    (accounts) => (access) => Effect.disconnect(Effect.uninterruptible(accounts.get(new AccessKey(access)))),
  )
