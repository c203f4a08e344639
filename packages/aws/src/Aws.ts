import { type CloudAccess, type CloudDriver, Json } from "@infra/core"
import { Cache, Effect, Equal, Exit, Hash, Redacted } from "effect"
import { blueprintsOf } from "./Blueprints.js"
import { dialect } from "./Dialect.js"
import type { Options } from "./Session.js"
import * as Session from "./Session.js"
import * as Throttle from "./Throttle.js"

export type { Options } from "./Session.js"

/** Equal for equal credentials, so that a changed Secret opens a new session. */
class AccessKey implements Equal.Equal {
  private readonly digest: string

  constructor(readonly access: CloudAccess) {
    this.digest = Json.digest({ ...access, secret: access.secret && Redacted.value(access.secret) })
  }

  [Equal.symbol](other: Equal.Equal): boolean {
    return other instanceof AccessKey && other.digest === this.digest
  }

  [Hash.symbol](): number {
    return Hash.string(this.digest)
  }
}

/** AWS, for `Cloud.layer`. An SDK is loaded when its service is first called. One driver's calls share their rate limits. */
export const driver = (options: Options = {}): Effect.Effect<CloudDriver> =>
  Effect.gen(function* () {
    const throttles = Throttle.shared()
    const accounts = yield* Cache.makeWith({
      capacity: 1024,
      lookup: ({ access }: AccessKey) => Effect.map(Session.open(access, options, throttles), blueprintsOf),
      // A failure is kept just long enough to serve the objects that ask together.
      timeToLive: (exit) => (Exit.isSuccess(exit) ? "10 minutes" : "200 millis"),
    })
    return {
      name: "aws",
      // One caller's deadline must not interrupt the look-up that others are waiting for.
      open: (access) => Effect.disconnect(Effect.uninterruptible(accounts.get(new AccessKey(access)))),
      dialect,
    }
  })
