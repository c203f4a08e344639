/** How changefeeds move on with time. */

import * as Tso from "../br/Tso.js"
import type { Feed } from "./Feeds.js"
import { refuse } from "./Refusal.js"

const minute = 60_000

/** TiDB's default `tidb_gc_life_time`. */
const gcLifeMillis = 10 * minute
/** How long a changefeed takes to start, during which its checkpoint stands still. */
const startMillis = 2000
const lagMillis = 500
/** How long upstream retries a sink by default. */
const stuckMillis = 30 * minute

const tsoAt = (millis: number) => (BigInt(millis) << 18n) + 1n

export const isActive = ({ state }: Feed): boolean => state === "normal" || state === "warning"

/** The newest time whose data is gone. A changefeed holds it back for as long as `--gc-ttl` allows. */
export const safePointOf = (feeds: ReadonlyArray<Feed>, now: number, gcTtlSeconds: number): bigint =>
  feeds
    .filter(({ state, checkpointTs }) => state !== "finished" && Tso.millisOf(checkpointTs) > now - 1000 * gcTtlSeconds)
    .reduce((point, { checkpointTs }) => (checkpointTs <= point ? checkpointTs - 1n : point), tsoAt(now - gcLifeMillis))

interface Look {
  readonly now: number
  readonly safePoint: bigint
  /** The owner's advertised address. */
  readonly addr: string
  /** What the sink says at present, and whether retrying it is pointless. */
  readonly problem: { readonly code: string; readonly message: string; readonly isFinal?: boolean } | undefined
}

/** The next state of a changefeed that is not paused and has not ended. */
export const advance = (feed: Feed, { now, safePoint, addr, problem: ofSink }: Look): Feed => {
  const lost = refuse(
    "ErrSnapshotLostByGC",
    `checkpoint-ts ${feed.checkpointTs} is earlier than or equal to GC safepoint at ${safePoint}`,
  )
  const problem = feed.checkpointTs <= safePoint ? { code: lost.code, message: lost.message, isFinal: true } : ofSink
  if (problem) {
    const trouble = { since: feed.trouble?.since ?? now, addr, code: `CDC:${problem.code}`, message: problem.message }
    return { ...feed, trouble, state: problem.isFinal || now - trouble.since > stuckMillis ? "failed" : "warning" }
  }
  const reached = now - feed.startedAt < startMillis ? 0n : tsoAt(now - lagMillis)
  const healthy = { ...feed, trouble: undefined }
  if (feed.targetTs > 0n && reached >= feed.targetTs)
    return { ...healthy, state: "finished", checkpointTs: feed.targetTs }
  return { ...healthy, state: "normal", checkpointTs: reached > feed.checkpointTs ? reached : feed.checkpointTs }
}
