import { Duration, Effect, Fiber, Runtime } from "effect"
import { CurrentReader } from "../kube/Reader.js"
import { DeadlineExceeded } from "./Outcome.js"

/**
 * Interrupts `effect` after `duration`, and waits for it to end. Most reconciles only read caches and never wait, so
 * unlike a race this starts the effect at once, and sets a timer only if it is still running.
 */
export const withDeadline = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  duration: Duration.DurationInput,
): Effect.Effect<A, E | DeadlineExceeded, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(Effect.runtime<R>(), (runtime): Effect.Effect<A, E | DeadlineExceeded> => {
      const work = Runtime.runFork(runtime, restore(effect))
      const done = work.unsafePoll()
      if (done) return done

      let expired = false
      const expire = Effect.map(Effect.interruptible(Effect.sleep(duration)), () => {
        expired = true
        work.unsafeInterruptAsFork(work.id())
      })
      // The timer is not the reconcile: a test's clock tells by this whether a reconcile is asleep or at work.
      const timer = Runtime.runFork(Runtime.provideService(runtime, CurrentReader, { reader: undefined }), expire)
      work.addObserver(() => timer.unsafeInterruptAsFork(work.id()))
      return restore(Fiber.await(work)).pipe(
        Effect.onInterrupt(() => Fiber.interrupt(work)),
        Effect.flatMap((exit): Effect.Effect<A, E | DeadlineExceeded> => (expired ? exceeded(duration) : exit)),
      )
    }),
  )

const exceeded = (duration: Duration.DurationInput) =>
  new DeadlineExceeded({ message: `Gave up after ${Duration.format(duration)}, and will try again` })
