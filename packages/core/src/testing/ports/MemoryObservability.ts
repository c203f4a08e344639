import { Effect, Layer } from "effect"
import {
  type Infrastructure,
  Observability,
  type ObservabilityAgent,
  ObservabilityError,
  type ObservabilityTarget,
} from "../../ports/Observability.js"
import { sideEffect } from "../Process.js"
import { simulationOf, World } from "../World.js"

/** The stand-in observability service. A test may change it. */
export interface MemoryObservability {
  /** While this is true, every call fails. */
  down: boolean
  /** By the target's id. */
  readonly built: Map<string, { readonly target: ObservabilityTarget; state: Infrastructure["state"] }>
}

export const service: Effect.Effect<MemoryObservability, never, World> = World.state(
  "the observability service",
  () => ({ down: false, built: new Map() }),
)

const outage = new ObservabilityError({ message: "the observability service is down" })
const failures = {
  replyLost: new ObservabilityError({ message: "the connection was cut" }),
  throttled: new ObservabilityError({ message: "too many requests" }),
}

/** An agent whose infrastructure takes five seconds to come or go. */
export const layer: Layer.Layer<Observability, never, World> = Layer.effect(
  Observability,
  Effect.zipWith(simulationOf, service, ({ time }, state) => {
    const { built } = state
    const call = <A>(answer: () => A) => Effect.suspend(() => (state.down ? outage : Effect.sync(answer)))
    const change = <A>(label: string, make: () => A) =>
      sideEffect(`${label} in the observability service`, call(make), failures)

    const agent: ObservabilityAgent = {
      get: (id) =>
        call(() => {
          const found = built.get(id)
          return found && { state: found.state }
        }),
      create: (target) =>
        change(`create ${target.id}`, () => {
          const entry = built.get(target.id) ?? { target, state: "Creating" }
          built.set(target.id, entry)
          time.after("5 seconds", () => {
            if (entry.state === "Creating") entry.state = "Ready"
          })
          return { state: entry.state }
        }),
      delete: (id) =>
        change(`delete ${id}`, () => {
          const entry = built.get(id)
          if (!entry || entry.state === "Deleting") return
          entry.state = "Deleting"
          time.after("5 seconds", () => built.delete(id))
        }),
    }
    return { agent }
  }),
)
