import { Effect } from "effect"
import { Backup } from "../../api/Backup.js"
import { isMigrated, isUnfinished } from "../../api/JobStatus.js"
import { Restore } from "../../api/Restore.js"
import type { Changefeed, ChangefeedStatus, Position } from "../../api/TiCDC.js"
import * as Tso from "../../api/Tso.js"
import { Kube } from "../../kube/Kube.js"
import { Stalled, Waiting } from "../../runtime/Outcome.js"
import type { Task } from "../jobs/Target.js"
import type { Scene } from "./Scene.js"

// Where a changefeed starts. A copy that was restored from its source needs exactly what came after the snapshot.

/** A Restore into the sink, of a Backup of the source. */
interface Load {
  readonly name: string
  readonly state: "Unfinished" | "Succeeded" | "Failed"
  readonly hasBegun: boolean
  readonly completedAt: string | undefined
  /** The source's moment that it loads. Until the Backup has told, it is a little earlier, or unknown. */
  readonly ts: string | undefined
  readonly isExact: boolean
}

export interface Origin {
  /** Where it must go before it runs: a TSO or `now`. Without one it goes on from its checkpoint. */
  readonly move?: string | undefined
  /** What to record once it is there. */
  readonly position: Position
  /** The history to keep until then. `Keep` is whatever is being kept. */
  readonly hold?: { readonly ts: string; readonly isExact: boolean } | "Keep" | undefined
  readonly awaitedRestore?: string | undefined
  /** Why it may not start. It does not stop one that runs. */
  readonly obstacle?: Waiting | Stalled | undefined
}

/** PD's clock is not ours. */
const skewMillis = 60_000

const loadOf = ({ source }: Scene, restore: Restore) =>
  Effect.gen(function* () {
    const { metadata, spec, status } = restore
    const where = { "metadata.name": spec.backupName }
    const [backup] = status.restoredTs
      ? []
      : yield* (yield* Kube).list(Backup, { namespace: metadata.namespace, where })
    const taken =
      backup && !isMigrated(backup)
        ? { name: backup.spec.clusterName, instance: backup.status.clusterInstance }
        : undefined
    const { name, instance = source.owner.id } = status.sourceCluster ?? taken ?? {}
    if (isMigrated(restore) || name !== source.cluster.metadata.name || instance !== source.owner.id) return []
    const asked = Date.parse(spec.pointInTime ?? "")
    const exact = status.restoredTs ?? (asked ? `${Tso.at(asked)}` : backup?.status.snapshotTs)
    const begun = Date.parse(backup?.status.startedAt ?? "")
    const load: Load = {
      name: metadata.name,
      state: isUnfinished(restore) ? "Unfinished" : (status.result ?? "Failed"),
      hasBegun: status.startedAt !== undefined,
      completedAt: status.completedAt,
      ts: exact ?? (begun ? `${Tso.at(begun - skewMillis)}` : undefined),
      isExact: exact !== undefined,
    }
    return [load]
  })

export const loadsOf = (scene: Scene, { sink }: Changefeed): Task<ReadonlyArray<Load>> =>
  Effect.gen(function* () {
    if (!sink.clusterName) return []
    const query = { namespace: scene.ticdc.metadata.namespace, where: { "spec.clusterName": sink.clusterName } }
    const restores = yield* (yield* Kube).list(Restore, query)
    return (yield* Effect.forEach(restores, (restore) => loadOf(scene, restore))).flat()
  })

const latest = (loads: ReadonlyArray<Load>, state: Load["state"]) =>
  loads
    .filter((load) => load.state === state)
    .sort((a, b) => (b.completedAt ?? "").localeCompare(a.completedAt ?? ""))[0]

const holdFor = ({ ts, isExact }: Load): Origin["hold"] => (ts ? { ts, isExact } : "Keep")

const unfilled = (restore: string, what: string) =>
  new Stalled({
    reason: "SinkNotRestored",
    message: `Restore ${restore}, whose snapshot it was to start from, ${what}. Restore the sink again, or set startTs`,
  })

export const originOf = (
  { startTs, sink }: Changefeed,
  record: ChangefeedStatus,
  loads: ReadonlyArray<Load>,
): Origin => {
  const before = record.created ? (record.position ?? {}) : undefined
  const actedOn = before?.sinkCluster === sink.clusterName ? before?.restoredAt : undefined
  const restored = latest(loads, "Succeeded")
  const isNews = restored !== undefined && (restored.completedAt ?? "") > (actedOn ?? "")
  const restoredAt = isNews ? restored.completedAt : actedOn
  const at = (move: string | undefined): Origin => ({
    move,
    position: {
      from: move === "now" ? undefined : (move ?? before?.from),
      startTs,
      sinkCluster: restoredAt && sink.clusterName,
      restoredAt,
    },
    hold: move && move !== "now" ? { ts: move, isExact: true } : undefined,
  })
  if (startTs && startTs !== before?.startTs) return at(startTs)

  const origin = at(isNews ? restored.ts : before ? undefined : "now")
  const { awaitedRestore } = record
  const unfinished = latest(loads, "Unfinished")
  if (unfinished) {
    const obstacle = new Waiting({ reason: "AwaitingTurn", message: `Waiting for Restore ${unfinished.name} to end` })
    // A checkpoint stays good until the sink is touched.
    const awaited = before && !unfinished.hasBegun ? awaitedRestore : unfinished.name
    return { ...origin, hold: holdFor(unfinished), awaitedRestore: awaited, obstacle }
  }
  // It stays on record until it has been acted on, since a Restore that has ended is soon deleted.
  if (isNews) return { ...origin, awaitedRestore: restored.name }

  // From now, or from its checkpoint, it would leave the sink without all that the Restore was to bring.
  const awaited = before ? loads.find(({ name }) => name === awaitedRestore) : latest(loads, "Failed")
  if (awaited?.state === "Failed") {
    const obstacle = unfilled(awaited.name, "has failed")
    return { ...origin, hold: holdFor(awaited), awaitedRestore: awaited.name, obstacle }
  }
  return awaitedRestore && !awaited && sink.clusterName
    ? { ...origin, hold: "Keep", awaitedRestore, obstacle: unfilled(awaitedRestore, "is gone") }
    : origin
}
