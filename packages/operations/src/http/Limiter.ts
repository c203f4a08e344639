import { Clock, Effect } from "effect"
import { type Refusal, tooManyRequests } from "./Refusal.js"

/** Lets one request of a caller through, or refuses it at once. */
export type Limiter = (caller: string) => Effect.Effect<void, Refusal>

const maxCallers = 10_000

/** `perSecond` for each caller, and twice that at once. `what` completes "more than 20 ... a second". */
export const make = (perSecond: number, what: string): Limiter => {
  const burst = 2 * perSecond
  const buckets = new Map<string, { readonly tokens: number; readonly at: number }>()
  const refusal = tooManyRequests(`more than ${perSecond} ${what} a second; try again later`)
  return (caller) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const { tokens: left = burst, at = now } = buckets.get(caller) ?? {}
      const tokens = Math.min(left + (Math.max(now - at, 0) / 1000) * perSecond, burst)
      // A map keeps the order of insertion, so its first caller is the one that has been quiet for longest.
      buckets.delete(caller)
      const [quietest] = buckets.keys()
      if (quietest !== undefined && buckets.size >= maxCallers) buckets.delete(quietest)
      buckets.set(caller, { tokens: tokens < 1 ? tokens : tokens - 1, at: now })
      return tokens < 1 ? refusal : Effect.void
    })
}
