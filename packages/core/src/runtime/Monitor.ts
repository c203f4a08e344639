import { Context } from "effect"
import type { Outcome } from "./Outcome.js"
import type { Priority } from "./WorkQueue.js"

/** A running controller, as seen from outside. */
export interface LoopState {
  readonly name: string
  readonly concurrency: number
  readonly depth: (priority: Priority) => number
  /** For how many seconds each reconcile under way has been running. */
  readonly running: () => ReadonlyArray<number>
}

interface LoopMonitor {
  readonly ready: () => void
  readonly delayed: () => void
  readonly finished: (run: {
    readonly outcome: Outcome
    /** Whether the run asked to be repeated after some time. */
    readonly recheck: boolean
    readonly priority: Priority
    /** Since the key was due at that priority, or since the controller began to work if that was later. */
    readonly waitedSeconds: number
    readonly seconds: number
  }) => void
  readonly stopped: () => void
}

interface ElectionMonitor {
  readonly slowPath: () => void
  readonly stopped: () => void
}

const nothing = () => {}

/** Where controllers and the election report what they do. `Metrics.layer` turns this into Prometheus metrics. */
export class Monitor extends Context.Reference<Monitor>()("@infra/core/Monitor", {
  defaultValue: (): {
    readonly loop: (state: LoopState) => LoopMonitor
    readonly election: (lease: string, state: () => "Leading" | "Standby" | "Unreachable") => ElectionMonitor
  } => ({
    election: () => ({ slowPath: nothing, stopped: nothing }),
    loop: () => ({ ready: nothing, delayed: nothing, finished: nothing, stopped: nothing }),
  }),
}) {}
