import { general, type Refusal } from "../Refusal.js"

/** One request's part of the memory that all requests share. */
export interface Share {
  /** Refuses if there is no room for this many more bytes. */
  readonly claim: (bytes: number) => Refusal | undefined
  readonly release: () => void
}

export const busy = (): Refusal => general("Busy", 503, "The gateway is busy. Try again later.")

export const make = (total: number): (() => Share) => {
  let free = total
  return () => {
    let held = 0
    let isReleased = false
    return {
      claim: (bytes) => {
        if (isReleased || bytes > free) return busy()
        free -= bytes
        held += bytes
        return undefined
      },
      release: () => {
        free += held
        held = 0
        isReleased = true
      },
    }
  }
}
