import { type Clock, Effect } from "effect"
import type { Api, WriteError } from "../kube/Api.js"
import { isConflict, Unreachable } from "../kube/Errors.js"
import { equals } from "../kube/Json.js"
import type { Ref } from "../kube/Meta.js"
import * as Lease from "./Lease.js"

/** In milliseconds. */
export interface Timing {
  readonly lease: number
  readonly renewDeadline: number
  readonly retry: number
}

/** One process's dealings with a Lease. Other machines' clocks are never trusted, nor this one's time of day. */
export class Candidate {
  /** The record as it was last read or written. */
  record: Lease.Record | undefined
  /** Until when, by `now`, this process is certain to lead. */
  validUntil = Number.NEGATIVE_INFINITY
  private changedAt = 0

  constructor(
    private readonly at: {
      readonly api: Api
      readonly clock: Clock.Clock
      readonly ref: Ref
      readonly identity: string
      readonly timing: Timing
      readonly onSlowPath: () => void
    },
  ) {}

  /** Monotonic milliseconds. */
  now(): number {
    return Number(this.at.clock.unsafeCurrentTimeNanos() / 1000n) / 1000
  }

  /** Takes or keeps the lease if that is allowed, and says whether this process now holds it. */
  readonly claim: Effect.Effect<boolean, WriteError> = Effect.gen(this, function* () {
    if (this.isHolder()) {
      const renewed = yield* Effect.either(this.write())
      if (renewed._tag === "Right") return true
      this.at.onSlowPath()
    }
    this.see(yield* this.request(Lease.read(this.at.api, this.at.ref)))
    const { holderIdentity, leaseDurationSeconds = 0 } = this.record?.spec ?? {}
    // Even an ancient record gets a whole lease from when this process first saw it.
    if (holderIdentity && !this.isHolder() && this.now() < this.changedAt + leaseDurationSeconds * 1000) return false
    return yield* Effect.catchIf(Effect.as(this.write(), true), isConflict, () => Effect.succeed(false))
  })

  /** Lets the next candidate take over at once. */
  readonly release: Effect.Effect<void, WriteError> = Effect.gen(this, function* () {
    const { api, ref, clock } = this.at
    this.forfeit()
    this.see(yield* this.request(Lease.read(api, ref)))
    if (!this.isHolder()) return
    this.see(yield* this.request(Lease.write(api, ref, this.record, Lease.released(clock.unsafeCurrentTimeMillis()))))
  }).pipe(Effect.retry({ while: isConflict, times: 3 }))

  isValid(): boolean {
    return this.now() < this.validUntil
  }

  forfeit(): void {
    this.validUntil = Number.NEGATIVE_INFINITY
  }

  isHolder(): boolean {
    return this.record?.spec.holderIdentity === this.at.identity
  }

  private write(): Effect.Effect<void, WriteError> {
    return Effect.suspend(() => {
      const { api, ref, clock, identity, timing } = this.at
      // Rivals may count from the moment that the request arrives, so we count from when it leaves.
      const sentAt = this.now()
      const spec = Lease.held(
        this.record?.spec,
        identity,
        Math.ceil(timing.lease / 1000),
        clock.unsafeCurrentTimeMillis(),
      )
      return Effect.map(this.request(Lease.write(api, ref, this.record, spec)), (record) => {
        this.see(record)
        this.validUntil = sentAt + timing.renewDeadline
      })
    })
  }

  private see(record: Lease.Record | undefined): void {
    if (!equals(record?.spec, this.record?.spec)) this.changedAt = this.now()
    this.record = record
  }

  /** One hung request, or one dead connection, must leave time for another. */
  private request<A>(request: Effect.Effect<A, WriteError>): Effect.Effect<A, WriteError> {
    const hung = Effect.zipRight(this.at.api.reconnect, new Unreachable({ message: "the request timed out" }))
    return Effect.flatMap(
      Effect.timeoutOption(Effect.interruptible(request), this.at.timing.renewDeadline / 2),
      (answer) => (answer._tag === "Some" ? Effect.succeed(answer.value) : hung),
    )
  }
}
