import { Clock, Duration, Effect, Random } from "effect"
import type { Run } from "../runtime/Loop.js"
import type { Owner } from "./Owner.js"

export interface Question {
  /** Tells it from the owner's other questions and resources. One purpose always has one type of answer. */
  readonly purpose: string
  /** All that the answer depends on. */
  readonly about: unknown
  /** For what changes by itself, and must be noticed sooner than drift. */
  readonly every?: Duration.DurationInput | undefined
}

interface Answer {
  readonly about: string
  readonly value: unknown
  readonly until: number
}

interface Recollection {
  readonly answers: Map<string, Answer>
  /** Since when each purpose has gone without an answer. */
  readonly failingSince: Map<string, number>
  /** Shared by the owner's answers, so that one run checks them all. */
  nextCheck: number
}

/** What the cloud last said, by owner. It only saves calls: a new process starts without it, and asks. */
export class Memory {
  private readonly owners = new Map<string, Recollection>()

  constructor(private readonly driftInterval: Duration.DurationInput) {}

  /** `question` is read again after `ask`, which may have learnt an id. A failure is never remembered. */
  recall<A, E, R>(
    owner: Owner,
    question: () => Question,
    ask: Effect.Effect<A, E, R>,
    run: Pick<Run, "recheck">,
  ): Effect.Effect<A, E, R> {
    return Effect.gen(this, function* () {
      const now = yield* Clock.currentTimeMillis
      const known = this.of(owner)
      const { purpose, about, every = Duration.infinity } = question()
      let answer = known.answers.get(purpose)
      if (!answer || answer.until <= now || answer.about !== JSON.stringify(about)) {
        known.answers.delete(purpose)
        const value = yield* ask
        known.failingSince.delete(purpose)
        const jitter = 0.8 + (yield* Random.next) * 0.4
        if (known.nextCheck <= now) known.nextCheck = now + Duration.toMillis(this.driftInterval) * jitter
        const until = Math.min(known.nextCheck, now + Duration.toMillis(every) * jitter)
        answer = { about: JSON.stringify(question().about), value, until }
        known.answers.set(purpose, answer)
      }
      yield* run.recheck(answer.until - now)
      // The cast holds because one purpose always has one type of answer.
      return answer.value as A
    })
  }

  /** Notes a failure, and gives the milliseconds since the first one in a row. */
  failingFor(owner: Owner, purpose: string): Effect.Effect<number> {
    return Effect.map(Clock.currentTimeMillis, (now) => {
      const { failingSince } = this.of(owner)
      const since = failingSince.get(purpose) ?? now
      failingSince.set(purpose, since)
      return now - since
    })
  }

  forget(owner: Owner, purpose?: string): void {
    if (purpose === undefined) return void this.owners.delete(owner.id)
    const known = this.owners.get(owner.id)
    known?.answers.delete(purpose)
    known?.failingSince.delete(purpose)
  }

  private of({ id }: Owner): Recollection {
    const known = this.owners.get(id) ?? { answers: new Map(), failingSince: new Map(), nextCheck: 0 }
    this.owners.set(id, known)
    return known
  }
}
