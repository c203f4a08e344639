import type { Standing } from "../Score.js"
import type { PodView, Reason } from "../View.js"

/** One pool at one moment. */
export interface Fleet {
  readonly now: number
  /** How long a node must be silent to be dead, and a pod must serve to be trusted. */
  readonly settleMillis: number
  readonly pods: ReadonlyArray<PodView>
  /** The same by keyspace. */
  readonly families: ReadonlyMap<string, ReadonlyArray<PodView>>
  readonly standings: ReadonlyMap<string, Standing>
}

/** A pod that had better be replaced. */
export interface Proposal {
  readonly pod: PodView
  readonly reason: Reason
  /** Makes it a matter of choice: it moves only to a node with room that this accepts. Otherwise the scheduler finds one. */
  readonly accepts?: (standing: Standing) => boolean
  readonly to?: string | undefined
}

export type Policy = (fleet: Fleet) => ReadonlyArray<Proposal>

export const isActive = ({ state }: PodView): boolean => state === "active"

/** No pod is moved by choice this soon after it came, which is what keeps the policies from chasing each other. */
const restMillis = 10 * 60_000

export const isRested = (pod: PodView, now: number): boolean => isActive(pod) && now >= pod.since + restMillis

/** Whether a move of it has been given up within the hour. */
export const isStranded = ({ strandedAt }: PodView, now: number): boolean =>
  strandedAt !== undefined && now < strandedAt + 60 * 60_000

/** Those that have never been stranded first, and then by how long ago that was. */
export const byTurn = (a: PodView, b: PodView): number => (a.strandedAt ?? 0) - (b.strandedAt ?? 0)
