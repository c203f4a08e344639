import { Context } from "effect"

export interface WatchState {
  /** The cluster's name, as given to `Kube.make`. */
  readonly cluster: string
  readonly resource: string
  /** Whether the first list has arrived. */
  readonly synced: boolean
  /** Seconds since the server was last heard from: a list, an event or a bookmark. */
  readonly stalenessSeconds: number
  /** Why the last list or watch failed, until the server is heard from again. */
  readonly problem: string | undefined
}

/** Where the client reports what it does. `Metrics.layer` turns this into Prometheus metrics. */
export class Telemetry extends Context.Reference<Telemetry>()("@infra/core/Telemetry", {
  defaultValue: (): {
    readonly request: (request: { host: string; method: string; code: string; seconds: number }) => void
    readonly retry: (request: { host: string; method: string; code: string }) => void
    /** Says that a client of this host has closed. */
    readonly closed: (host: string) => void
    /** Announces a watch, and returns the function that withdraws it. */
    readonly watch: (state: () => WatchState) => () => void
    /** Counts the changes that only a relist brought to light. */
    readonly missed: (watch: WatchState, changes: number) => void
  } => ({ request: () => {}, retry: () => {}, closed: () => {}, watch: () => () => {}, missed: () => {} }),
}) {}
