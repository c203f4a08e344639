import { Clock, Context, DefaultServices, Duration, Effect, Fiber, FiberRefs, Runtime } from "effect"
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
      const cancel = startTimer(runtime, duration, () => {
        expired = true
        work.unsafeInterruptAsFork(work.id())
      })
      work.addObserver(cancel)
      return restore(Fiber.await(work)).pipe(
        Effect.onInterrupt(() => Fiber.interrupt(work)),
        Effect.flatMap((exit): Effect.Effect<A, E | DeadlineExceeded> => (expired ? exceeded(duration) : exit)),
      )
    }),
  )

const systemClock = Context.get(DefaultServices.liveServices, Clock.Clock)

// Node's timers overflow after 24 days.
const longestMillis = 2 ** 31 - 1

/** Gives the function that cancels it. Only a clock other than the system's needs a fiber to sleep on it. */
const startTimer = <R>(runtime: Runtime.Runtime<R>, duration: Duration.DurationInput, ring: () => void) => {
  const services = FiberRefs.getOrDefault(runtime.fiberRefs, DefaultServices.currentServices)
  if (Context.get(services, Clock.Clock) === systemClock) {
    const timer = setTimeout(ring, Math.min(Duration.toMillis(duration), longestMillis))
    return () => clearTimeout(timer)
  }
  // The timer is not the reconcile: a test's clock tells by this whether a reconcile is asleep or at work.
  const outside = Runtime.provideService(runtime, CurrentReader, { reader: undefined })
  const timer = Runtime.runFork(outside, Effect.map(Effect.interruptible(Effect.sleep(duration)), ring))
  return () => timer.unsafeInterruptAsFork(timer.id())
}

const exceeded = (duration: Duration.DurationInput) =>
  new DeadlineExceeded({ message: `Gave up after ${Duration.format(duration)}, and will try again` })
