import { general, type Refusal } from "../Refusal.js"
import { Tally } from "../tenants/Tally.js"

/** One request's part of the memory that all requests share. */
export interface Share {
  /** Refuses if there is no room for this many more bytes. */
  readonly claim: (bytes: number) => Refusal | undefined
  readonly release: () => void
}

export const busy = (): Refusal => general("Busy", 503, "The gateway is busy. Try again later.")

/** A body is read before any login, so no one address may hold more than a quarter, or else what one request can need. */
export const make = (total: number, perRequest: number): ((origin: string) => Share) => {
  const [taken, most] = [new Tally(), Math.max(total / 4, perRequest)]
  return (origin) => {
    let held = 0
    let isReleased = false
    return {
      claim: (bytes) => {
        if (isReleased || taken.total + bytes > total || taken.of(origin) + bytes > most) return busy()
        taken.add(origin, bytes)
        held += bytes
        return undefined
      },
      release: () => {
        taken.add(origin, -held)
        held = 0
        isReleased = true
      },
    }
  }
}
