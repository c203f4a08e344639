import { Cache, Effect, Equal, Exit, Hash, Redacted } from "effect"
import { digest } from "../../kube/Json.js"
import { withDeadline } from "../../runtime/Deadline.js"
import type { CloudAccess, CloudDriver } from "../Cloud.js"
import { CloudError } from "../CloudResource.js"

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

/** No caller can end a shared look-up, so one that hung would hold up its account for as long as the process lives. */
const inTime = (open: CloudDriver["open"], access: CloudAccess) =>
  Effect.catchTag(
    withDeadline(Effect.interruptible(open(access)), "90 seconds"),
    "DeadlineExceeded",
    () => new CloudError({ kind: "Unavailable", message: `Signing in to ${access.accountId} took over 90 seconds` }),
  )

/** The same `open`, with each account kept for ten minutes. */
export const cached = (open: CloudDriver["open"]): Effect.Effect<CloudDriver["open"]> =>
  Effect.map(
    Cache.makeWith({
      capacity: 1024,
      lookup: ({ access }: AccessKey) => inTime(open, access),
      // A failure is kept just long enough to serve the objects that ask together.
      timeToLive: (exit) => (Exit.isSuccess(exit) ? "10 minutes" : "200 millis"),
    }),
    // One caller's deadline must not interrupt the look-up that others are waiting for.
    (accounts) => (access) => Effect.disconnect(Effect.uninterruptible(accounts.get(new AccessKey(access)))),
  )
