import { Recent } from "./Recent.js"

export interface Rate {
  readonly perSecond: number
  readonly burst: number
}

/** A token bucket for each key. */
export interface Buckets {
  /** The milliseconds until the key has a token; 0 if it has one now. */
  readonly wait: (key: string, now: number) => number
  readonly take: (key: string, now: number) => void
}

export const make = ({ perSecond, burst }: Rate): Buckets => {
  const buckets = new Recent<{ readonly tokens: number; readonly at: number }>(10_000)
  const tokensOf = (key: string, now: number) => {
    const { tokens = burst, at = now } = buckets.get(key) ?? {}
    return Math.min(tokens + (Math.max(now - at, 0) / 1000) * perSecond, burst)
  }
  return {
    wait: (key, now) => Math.ceil((Math.max(1 - tokensOf(key, now), 0) / perSecond) * 1000),
    take: (key, now) => void buckets.set(key, { tokens: tokensOf(key, now) - 1, at: now }),
  }
}
