import { CloudError } from "@infra/core"
import { Clock, Effect } from "effect"

export interface Limit {
  /** How many calls may go at once after a quiet spell. */
  readonly burst: number
  readonly perSecond: number
}

/** Route53's rate and EC2's are documented. The others are cautious guesses, which a refusal by AWS corrects. */
const limits = {
  ec2: { burst: 100, perSecond: 20 },
  elasticloadbalancing: { burst: 40, perSecond: 10 },
  iam: { burst: 50, perSecond: 15 },
  kms: { burst: 50, perSecond: 20 },
  route53: { burst: 5, perSecond: 5 },
  s3: { burst: 200, perSecond: 100 },
  sts: { burst: 50, perSecond: 20 },
  tag: { burst: 20, perSecond: 10 },
} satisfies Record<string, Limit>

/** A service, by the prefix of its actions in IAM. */
export type ServiceName = keyof typeof limits

/** AWS counts the calls to these across all regions. */
const accountWide: ReadonlyArray<ServiceName> = ["iam", "route53"]

const longestWaitSeconds = 10
const recoverySeconds = 30
const leastShare = 0.1

/** A token bucket that shrinks when AWS pushes back, and grows again with time. */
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

export type Throttles = (account: string, service: ServiceName, region: string) => Throttle

/** One throttle for each thing that AWS counts, whichever credentials make the calls. */
export const shared = (): Throttles => {
  const throttles = new Map<string, Throttle>()
  return (account, service, region) => {
    const name = `${service} in the account ${account}${accountWide.includes(service) ? "" : `, ${region}`}`
    const throttle = throttles.get(name) ?? new Throttle(name, limits[service])
    throttles.set(name, throttle)
    return throttle
  }
}
