import { Recent } from "./Recent.js"

export interface Rate {
  readonly perSecond: number
  readonly burst: number
}

/** A token bucket for each key. */
export interface Buckets {
  /** The milliseconds until the key has a token; 0 if it has one now. */
  readonly wait: (key: string, now: number) => number
  /** Default: one token. Taking none still keeps the key from being forgotten. */
  readonly take: (key: string, now: number, count?: number) => void
}

export const make = ({ perSecond, burst }: Rate): Buckets => {
  const buckets = new Recent<{ readonly tokens: number; readonly at: number }>(10_000)
  const tokensOf = (key: string, now: number) => {
    const { tokens = burst, at = now } = buckets.get(key) ?? {}
    return Math.min(tokens + (Math.max(now - at, 0) / 1000) * perSecond, burst)
  }
  return {
    wait: (key, now) => Math.ceil((Math.max(1 - tokensOf(key, now), 0) / perSecond) * 1000),
    take: (key, now, count = 1) => void buckets.set(key, { tokens: tokensOf(key, now) - count, at: now }),
  }
}
