/** How far one `tidb-server` has come. Its states go one way. */

import { Deferred, Effect } from "effect"
import type { SandboxError } from "../SandboxError.js"
import type { Relay } from "./Relay.js"

export interface Life {
  /** Empty in standby. */
  keyspace: string
  maxIdleSeconds: number
  /** There once the SQL port is open. */
  relay: Relay | undefined
  isStopping: boolean
  readonly activated: Deferred.Deferred<void>
  readonly started: Deferred.Deferred<void, SandboxError>
  /** Ends the process at once, with this exit code. */
  readonly exit: Deferred.Deferred<number>
}

export const make = (keyspace: string, maxIdleSeconds: number): Effect.Effect<Life> =>
  Effect.map(
    Effect.all({
      activated: Deferred.make<void>(),
      started: Deferred.make<void, SandboxError>(),
      exit: Deferred.make<number>(),
    }),
    (signals) => ({ keyspace, maxIdleSeconds, relay: undefined, isStopping: false, ...signals }),
  )

/** The exit code of a process that SIGTERM reaches before it has a handler. */
export const terminated = 143
