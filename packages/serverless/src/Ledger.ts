import type { Needs } from "./fleet/policies/Machines.js"
import type { Fleet } from "./fleet/policies/Policy.js"
import type { Parts } from "./Parts.js"
import type { History } from "./pods/Scaling.js"

/** What the leader's controllers share in memory. All of it is learnt again after a restart, and until then nothing is concluded from it. */
export interface Ledger {
  readonly intervalMillis: number
  readonly parts: Parts
  /** By keyspace, for those that are awake. */
  readonly histories: Map<string, History>
  /** By pool: its last look. */
  readonly pools: Map<string, { readonly needs: Needs | undefined; readonly fleet: Fleet }>
  /** By pool: the background work that waits. */
  readonly backlogs: Map<string, { readonly tenants: number; readonly seconds: number }>
  /** Notes what was done, for the metrics. */
  readonly count: (pool: string, action: string, times?: number) => void
}

export const make = (intervalMillis: number, parts: Parts = {}, count: Ledger["count"] = () => {}): Ledger => ({
  intervalMillis,
  parts,
  histories: new Map(),
  pools: new Map(),
  backlogs: new Map(),
  count,
})
