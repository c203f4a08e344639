import { Clock, Effect } from "effect"
import { CloudError } from "../CloudResource.js"

export interface Limit {
  /** How many calls may go at once after a quiet spell. */
  readonly burst: number
  readonly perSecond: number
}

const longestWaitSeconds = 10
const recoverySeconds = 30
const leastShare = 0.1

/** A token bucket that shrinks when the cloud pushes back, and grows again with time. */
export class Throttle {
  private readonly queue = Effect.unsafeMakeSemaphore(1)
  private waiting = 0
  private tokens: number
  /** How much of the limit is in force. */
  private share = 1
  private refilledAt = 0
  private slowedAt = Number.NEGATIVE_INFINITY

  constructor(
    private readonly name: string,
    private readonly limit: Limit,
  ) {
    this.tokens = limit.burst
  }

  /** Waits for one call's turn. It fails at once if that is too far off, which frees the worker for other accounts. */
  take(): Effect.Effect<void, CloudError> {
    return Effect.flatMap(this.refill(), () => {
      if (this.secondsUntil(this.waiting + 1) > longestWaitSeconds) {
        return new CloudError({ kind: "Throttled", message: `Too many calls are waiting for ${this.name}` })
      }
      return Effect.acquireUseRelease(
        Effect.sync(() => this.waiting++),
        () => this.queue.withPermits(1)(this.nextToken()),
        () => Effect.sync(() => this.waiting--),
      )
    })
  }

  /** Halves the rate for everybody, including those who wait already. */
  slowDown(): Effect.Effect<void> {
    return Effect.map(this.refill(), (now) => {
      this.tokens = 0
      // Calls that were in flight together are refused together, and that is one signal.
      if (Math.abs(now - this.slowedAt) < 1000) return
      this.slowedAt = now
      this.share = Math.max(this.share / 2, leastShare)
    })
  }

  private secondsUntil(tokens: number): number {
    return (tokens - this.tokens) / (this.limit.perSecond * this.share)
  }

  private refill(): Effect.Effect<number> {
    return Effect.map(Clock.currentTimeMillis, (now) => {
      const seconds = Math.max(now - this.refilledAt, 0) / 1000
      const earned = seconds * this.limit.perSecond * this.share
      this.share = Math.min(this.share + seconds / recoverySeconds, 1)
      this.tokens = Math.min(this.tokens + earned, this.limit.burst)
      this.refilledAt = now
      return now
    })
  }

  private nextToken(): Effect.Effect<void> {
    return Effect.flatMap(this.refill(), () => {
      if (this.tokens < 1)
        return Effect.zipRight(Effect.sleep(Math.ceil(this.secondsUntil(1) * 1000)), this.nextToken())
      this.tokens--
      return Effect.void
    })
  }
}

/** Gives the same throttle whenever it is asked for the same name. */
export const throttles = (): ((name: string, limit: Limit) => Throttle) => {
  const known = new Map<string, Throttle>()
  return (name, limit) => {
    const throttle = known.get(name) ?? new Throttle(name, limit)
    known.set(name, throttle)
    return throttle
  }
}
