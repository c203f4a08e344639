import { Limiter } from "@infra/core/internal"
import { Effect } from "effect"
import { type Refusal, tooManyRequests } from "./Refusal.js"

/** Lets one request of a caller through, or refuses it at once. `what` completes "more than 20 ... a second". */
export const make = (perSecond: number, what: string): ((caller: string) => Effect.Effect<void, Refusal>) => {
  const passes = Limiter.make(perSecond)
  const refusal = tooManyRequests(`more than ${perSecond} ${what} a second; try again later`)
  return (caller) => Effect.flatMap(passes(caller), (may) => (may ? Effect.void : refusal))
}
