import type { NodeState } from "../api/NodeScore.js"

// A pool's nodes and pods, as the policies and the drain procedure see them.

export interface Size {
  readonly cores: number
  readonly bytes: number
}

export interface NodeView extends Size {
  readonly name: string
  readonly zone: string
  readonly state: NodeState
}

/** Only one that is `active` gets new connections. One that is `retired` is about to be evicted, and one that has `failed` is evidence. */
export type PodState = "standby" | "activating" | "active" | "draining" | "retired" | "failed"

export const reasons = ["Maintenance", "Requested", "Upgrade", "Zone", "Crowded", "Hot", "Surplus"] as const
export type Reason = (typeof reasons)[number]

/** Why a pod is to be replaced, and on which node if that matters. */
export interface Departure {
  readonly reason: Reason
  readonly since: number
  readonly to?: string | undefined
}

/** Smoothed over some minutes. */
export interface Usage {
  readonly cores: number
  /** The most of late. It takes ten minutes to fall by half. */
  readonly peakCores: number
  readonly bytes: number | undefined
}

/** Its size is what it requests, which is also its limit. */
export interface PodView extends Size {
  readonly name: string
  readonly keyspace: string | undefined
  readonly state: PodState
  /** When it came into that state. */
  readonly since: number
  readonly revision: string
  readonly node: string | undefined
  readonly zone: string | undefined
  readonly isUp: boolean
  readonly hasEnded: boolean
  readonly departure?: Departure | undefined
  /** When a move of it was last given up. */
  readonly strandedAt?: number | undefined
  /** The pod that it was made to take over from. */
  readonly replaces?: string | undefined
  /** An operator wants it moved: to this node, or with the empty text to any other. */
  readonly request?: string | undefined
  /** Undefined unless it is known and fresh. */
  readonly usage?: Usage | undefined
}

/** Whether it takes logins or soon will, and so counts for its tenant's zones and its number of pods. */
export const isStaying = ({ state }: PodView): boolean => state === "active" || state === "activating"
