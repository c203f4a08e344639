import type { Effect } from "effect"
import type { SandboxError } from "../../SandboxError.js"
import type * as Sdk from "../Sdk.js"

export type Tags = ReadonlyArray<{ readonly Key?: string | undefined; readonly Value?: string | undefined }> | undefined

export interface Found {
  readonly type: string
  readonly id: string | undefined
  readonly tags?: Tags
  /** Default: that of the call, or `global` for a global service. */
  readonly region?: string
}

/** Lists what one service holds, less what every account starts with. */
export type Reader = (target: Sdk.Target) => Effect.Effect<ReadonlyArray<Found>, SandboxError>
