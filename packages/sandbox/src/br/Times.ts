/** Which moment a snapshot is of, and the rows of that moment. */

import { Effect } from "effect"
import type { SandboxError } from "../SandboxError.js"
import * as Archive from "./Archive.js"
import * as Tso from "./Tso.js"

/** Reads `--backupts`. A date without a zone is in UTC, as the pod is. Undefined means now, as 0 does. */
export const parse = (text: string): Effect.Effect<bigint | undefined, SandboxError> => {
  const tso = Tso.parse(/ \d\d:[\d:.]+$|T[\d:.]+$/.test(text) ? `${text}Z` : text)
  return tso === undefined ? Archive.invalidArgument(`invalid backupts ${text}`) : Effect.succeed(tso || undefined)
}

export const collected = (tso: bigint, why: string): SandboxError =>
  Archive.refusal(
    "Backup:ErrBackupGCSafepointExceeded",
    "backup GC safepoint exceeded",
    `TS ${Tso.describe(tso)}: ${why}`,
  )

/** Refuses a time at which there were no rows. `createdAt` is in Unix seconds. */
export const check = (tso: bigint, now: bigint, createdAt = 0): Effect.Effect<void, SandboxError> => {
  if (Tso.millisOf(tso) > Tso.millisOf(now)) {
    return Archive.invalidArgument(`backupts ${Tso.describe(tso)} is in the future`)
  }
  return Tso.millisOf(tso) < createdAt * 1000 ? collected(tso, "the keyspace was made later") : Effect.void
}
