import { Redacted } from "effect"
import type { ChangefeedStatus } from "../../api/TiCDC.js"
import * as Tso from "../../api/Tso.js"
import type { ChangefeedRefused, Feed } from "../../ports/Changefeeds.js"
import { Stalled, Waiting } from "../../runtime/Outcome.js"
import { scrub } from "../storage/Scrub.js"

// What TiCDC says of a changefeed, in our words.

type Secrets = ReadonlyArray<Redacted.Redacted>

export const isRunning = (feed: Feed | undefined): boolean =>
  feed !== undefined && !["stopped", "failed", "finished"].includes(feed.state)

const lagSteps = [43_200, 7200, 1800, 300, 60]

/** In steps, which it leaves only when it is well below them, so that the status is not written at every look. */
const lagOf = (seconds: number, before = 0): number =>
  lagSteps.find((step) => seconds >= (step === before ? step / 2 : step)) ?? 0

const stateOf = ({ state, created }: ChangefeedStatus, feed: Feed | undefined): ChangefeedStatus["state"] => {
  // These say what is being done to it, which TiCDC cannot know.
  if (state === "Removing" || (state === "Updating" && feed)) return state
  if (isRunning(feed)) return feed?.state === "normal" ? "Running" : "Retrying"
  if (state === "Starting") return state
  if (!feed) return created ? "Lost" : "Pending"
  // One that was paused after it failed is tried again when that is lifted.
  return feed.state === "stopped" || state === "Paused" ? "Paused" : "Failed"
}

export const observed = (record: ChangefeedStatus, feed: Feed | undefined, now: number): Partial<ChangefeedStatus> => {
  const state = stateOf(record, feed)
  const behind = feed && isRunning(feed) ? (now - Tso.millisOf(feed.checkpointTs)) / 1000 : undefined
  const checkpointTs = behind === undefined ? (feed?.checkpointTs ?? record.checkpointTs) : undefined
  return {
    state,
    created: record.created || (feed && true),
    errorCode: ["Starting", "Updating"].includes(state) ? record.errorCode : feed?.error?.code,
    lagSeconds: behind === undefined ? undefined : lagOf(behind, record.lagSeconds),
    checkpointTs,
    checkpointTime: checkpointTs && Tso.timeOf(checkpointTs),
  }
}

export const isCollected = ({ code }: { readonly code: string }): boolean =>
  ["ErrStartTsBeforeGC", "ErrSnapshotLostByGC", "ErrGCTTLExceeded"].includes(code)

const wayPastGap =
  "Fill the sink anew (for a Cluster: a new Backup, and a Restore of it while this changefeed exists), or accept the gap by changing startTs to now or a recent TSO"

export const historyLost = (ts: string | undefined): Stalled =>
  new Stalled({
    reason: "HistoryLost",
    message: `The source no longer has the changes after ${ts ? `${Tso.timeOf(ts)} (${ts})` : "its checkpoint"}. ${wayPastGap}`,
  })

export const lost: Stalled = new Stalled({
  reason: "ChangefeedLost",
  message:
    "TiCDC no longer has it, and making it again from now would skip changes. Change startTs to a TSO that the sink has reached, or to now to accept the gap",
})

const wordsOf = ({ words }: { readonly words: Redacted.Redacted }, secrets: Secrets) =>
  scrub(Redacted.value(words), secrets, 600)

/** What is wrong with a changefeed that has the right settings, if anything. */
export const troubleOf = ({ state, error, checkpointTs }: Feed, secrets: Secrets): Waiting | Stalled | undefined => {
  if (state === "normal") return undefined
  const words = error ? wordsOf(error, secrets) : `its state is ${state}`
  if (state !== "failed" && state !== "finished")
    return new Waiting({ reason: "ChangefeedRetrying", message: `TiCDC is retrying: ${words}` })
  if (error && isCollected(error)) return historyLost(checkpointTs)
  const message = `It has failed: ${words}. Mend that, then edit it or set paused and lift it again; it goes on from its checkpoint`
  return new Stalled({ reason: "ChangefeedFailed", message })
}

/** These are about TiCDC's own moment, and not about what was asked. */
const passing = [
  ...["ErrUpstreamHasRunningImport", "ErrServerIsNotReady", "ErrPDEtcdAPIError", "ErrOwnerNotFound", "ErrNotOwner"],
  ...["ErrRequestForwardErr", "ErrCaptureNotExist", "ErrSchedulerRequestFailed", "ErrChangeFeedNotExists"],
]

export const outcomeOf = (
  refusal: ChangefeedRefused,
  about: {
    readonly secrets: Secrets
    /** Where it was to start. */
    readonly ts?: string | undefined
    /** Whether the nodes may lack a file that the sink needs. */
    readonly mayPass?: boolean
  },
): Waiting | Stalled => {
  const { code } = refusal
  if (isCollected(refusal)) return historyLost(about.ts)
  const words = wordsOf(refusal, about.secrets)
  if (code === "ErrTableIneligible") {
    const message = `TiCDC refused it: ${words}. Give these tables a primary key, or leave them out with filter`
    return new Stalled({ reason: "TableIneligible", message })
  }
  return passing.includes(code) || about.mayPass
    ? new Waiting({ reason: "Converging", message: `TiCDC does not take it yet: ${words}`, recheck: "10 seconds" })
    : new Stalled({
        reason: "ChangefeedRefused",
        message: `TiCDC refused it: ${words}. Check the sink, its credentials and the filter`,
      })
}
