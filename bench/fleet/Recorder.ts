import { monitorEventLoopDelay } from "node:perf_hooks"
import { Monitor } from "@infra/core/internal"
import { Effect, Layer, Schema } from "effect"

const Seconds = Schema.Array(Schema.Number)

/** What one controller has done since the last report. */
const Loop = Schema.Struct({
  /** How long the key of each run had waited, by its priority. */
  normal: Seconds,
  low: Seconds,
  failed: Schema.Number,
})

export const Report = Schema.Struct({
  loops: Schema.Record({ key: Schema.String, value: Loop }),
  longestStallMillis: Schema.Number,
})
export type Report = typeof Report.Type

interface Recorder {
  /** Listens in on the monitor that it is given, which goes on keeping its metrics. */
  readonly layer: Layer.Layer<never>
  readonly report: () => Report
  /** How many keys are ready to run or running. */
  readonly backlog: () => number
}

export const make = (): Recorder => {
  const stalls = monitorEventLoopDelay({ resolution: 10 })
  stalls.enable()
  let loops: Record<string, { normal: Array<number>; low: Array<number>; failed: number }> = {}
  const backlogs: Array<() => number> = []
  const around = (monitor: Monitor["Type"]): Monitor["Type"] => ({
    ...monitor,
    loop: (state) => {
      const inner = monitor.loop(state)
      backlogs.push(() => state.depth("normal") + state.depth("low") + state.running().length)
      return {
        ...inner,
        finished: (run) => {
          const loop = loops[state.name] ?? { normal: [], low: [], failed: 0 }
          loops[state.name] = loop
          loop[run.priority].push(run.waitedSeconds)
          if (run.outcome._tag === "Failed" || run.outcome._tag === "Stalled") loop.failed++
          inner.finished(run)
        },
      }
    },
  })
  return {
    layer: Layer.effect(Monitor, Effect.map(Monitor, around)),
    backlog: () => backlogs.reduce((sum, backlog) => sum + backlog(), 0),
    report: () => {
      const report = { loops, longestStallMillis: stalls.max / 1e6 }
      loops = {}
      stalls.reset()
      return report
    },
  }
}
