import { Clock, Effect } from "effect"

/** Says at once whether one more request of a caller may pass. */
export type Limiter = (caller: string) => Effect.Effect<boolean>

const maxCallers = 10_000

/** `perSecond` for each caller, and twice that at once. */
export const make = (perSecond: number): Limiter => {
  const burst = 2 * perSecond
  const buckets = new Map<string, { readonly tokens: number; readonly at: number }>()
  return (caller) =>
    Effect.map(Clock.currentTimeMillis, (now) => {
      const { tokens: left = burst, at = now } = buckets.get(caller) ?? {}
      const tokens = Math.min(left + (Math.max(now - at, 0) / 1000) * perSecond, burst)
      // A map keeps the order of insertion, so its first caller is the one that has been quiet for longest.
      buckets.delete(caller)
      const [quietest] = buckets.keys()
      if (quietest !== undefined && buckets.size >= maxCallers) buckets.delete(quietest)
      buckets.set(caller, { tokens: tokens < 1 ? tokens : tokens - 1, at: now })
      return tokens >= 1
    })
}
