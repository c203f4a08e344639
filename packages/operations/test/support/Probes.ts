import { Metrics } from "@infra/core"
import { Planes } from "@infra/core/internal"
import { MemoryPorts, World } from "@infra/core/testing"
import { Effect, Layer } from "effect"
import { Probe } from "../../src/probe/Probe.js"

/** What the probes find: by check, a state or a whole finding. `whileFaulty` is laid over it while a fault is in place. */
export const database = World.state("the database", () => ({
  finds: {},
  whileFaulty: {},
  faults: 0,
  copies: 3,
  readySince: [0, 0, 0],
}))

export const set = (changes) => Effect.map(database, (state) => void Object.assign(state, changes))

export const readingOf = (finds) =>
  Object.fromEntries(
    ["pd", "tikv", "tidb", "sql"].map((check) => {
      const found = finds[check] ?? "Up"
      return [check, { seconds: 0.01, problem: "no answer", ...(found.state ? found : { state: found }) }]
    }),
  )

/** `onRead` is told of each probe. */
export const layerWith = (onRead = () => {}) =>
  Layer.mergeAll(
    MemoryPorts.layer,
    Metrics.layer,
    Planes.layer,
    Layer.effect(
      Probe,
      Effect.map(database, (state) => ({
        read: () =>
          Effect.sync(() => {
            onRead()
            return readingOf({ ...state.finds, ...(state.faults > 0 && state.whileFaulty) })
          }),
        readySince: () => Effect.sync(() => state.readySince),
        copiesOf: () => Effect.sync(() => state.copies),
      })),
    ),
  )

/** The samples of one metric, by their labels' values. */
export const samplesOf = (metrics, name) =>
  Effect.map(metrics.scrape, (text) =>
    Object.fromEntries(
      [...text.matchAll(new RegExp(`^${name}(?:\\{(.*)\\})? (\\S+)$`, "gm"))].map(([, labels = "", value]) => [
        [...labels.matchAll(/"([^"]*)"/g)].map(([, one]) => one).join(" "),
        Number(value),
      ]),
    ),
  )
