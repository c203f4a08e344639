import { conditionOf, type Metrics } from "@infra/core"
import { Instruments } from "@infra/core/internal"
import { Array as Arrays, Clock, Effect, type Scope } from "effect"
import type { Sighting } from "./Objects.js"

const minutes = [0.1, 0.5, 1, 2, 5, 10, 15, 20, 30, 45, 60, 120, 360, 1440]

/** The phases before an object is Ready for the first time. */
const firstPhases = [undefined, "Creating", "Pending", "Running"]

/** Gives the function that is shown the objects from time to time, and counts each that has become Ready, once. */
export const make: Effect.Effect<(all: ReadonlyArray<Sighting>) => void, never, Metrics | Scope.Scope> = Effect.gen(
  function* () {
    const histogram = yield* Instruments.histogram(
      {
        name: "infra_object_time_to_ready_seconds",
        help: "From an object's creation until it was first Ready. For a job, that is its end.",
        labelNames: ["kind"],
      },
      minutes.map((count) => 60 * count),
    )
    // Timestamps have whole seconds.
    const startedAt = Math.floor((yield* Clock.currentTimeMillis) / 1000) * 1000
    /** By kind, and then by uid: whether it is still awaited. */
    const known = new Map<string, Map<string, boolean>>()
    const follow = ({ kind, metadata, status }: Sighting): readonly [string, boolean] => {
      const [ready, createdAt] = [conditionOf(status, "Ready"), Date.parse(metadata.creationTimestamp)]
      // What was Ready before we started has been counted by the process before.
      const isNew = createdAt >= startedAt || (ready?.status !== "True" && firstPhases.includes(status.phase))
      const isAwaited = known.get(kind)?.get(metadata.uid) ?? isNew
      if (isAwaited && ready?.status === "True")
        histogram.observe({ kind }, Math.max(Date.parse(ready.lastTransitionTime) - createdAt, 0) / 1000)
      return [metadata.uid, isAwaited && ready?.status !== "True"]
    }
    // A kind that is missing may only have been unreadable, so its objects are not forgotten.
    return (all) => {
      for (const [kind, objects] of Object.entries(Arrays.groupBy(all, ({ kind }) => kind)))
        known.set(kind, new Map(objects.map(follow)))
    }
  },
)
