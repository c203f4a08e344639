import { Clock, Effect } from "effect"
import * as Buckets from "./Buckets.js"

/** Says at once whether one more request of a caller may pass. */
export type Limiter = (caller: string) => Effect.Effect<boolean>

/** `perSecond` for each caller, and twice that at once. */
export const make = (perSecond: number): Limiter => {
  const buckets = Buckets.make({ perSecond, burst: 2 * perSecond })
  return (caller) =>
    Effect.map(Clock.currentTimeMillis, (now) => {
      const passes = buckets.wait(caller, now) === 0
      buckets.take(caller, now, passes ? 1 : 0)
      return passes
    })
}
