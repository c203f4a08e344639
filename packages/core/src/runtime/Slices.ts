import { Effect, FiberRef, Scheduler } from "effect"

const sliceMillis = 10
const longTurnMillis = 100

/** Keeps a controller from taking the event loop away from timers and sockets, the lease's among them. */
interface Slices {
  /**
   * Whether another reconcile may start in this turn of the event loop. Those that read only caches would otherwise
   * follow each other as microtasks, however many there are.
   */
  readonly hasTime: () => boolean
  /** Whether the last turn was so long that reconciles are slow for want of the processor, and more would not help. */
  readonly isBusy: () => boolean
}

/** `onNextTurn` is called after a turn in which either held work back. Any other scheduler, such as a test's, is left to decide alone. */
export const make = (onNextTurn: () => void): Effect.Effect<Slices> =>
  Effect.map(FiberRef.get(FiberRef.currentScheduler), (scheduler) => {
    if (scheduler !== Scheduler.defaultScheduler) return { hasTime: () => true, isBusy: () => false }
    let beganAt: number | undefined
    let [refused, busy] = [false, false]
    const elapsed = () => performance.now() - (beganAt ?? 0)
    const turn = () => {
      const mustRetry = refused || busy
      busy = elapsed() > longTurnMillis
      beganAt = undefined
      if (mustRetry || busy) onNextTurn()
    }
    return {
      isBusy: () => busy,
      hasTime: () => {
        if (beganAt === undefined) {
          beganAt = performance.now()
          setImmediate(turn)
        }
        refused = elapsed() > sliceMillis
        return !refused
      },
    }
  })
