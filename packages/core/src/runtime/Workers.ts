import { Duration, Effect, FiberHandle, FiberSet, Random, type Scope } from "effect"
import { CurrentReader, Reader } from "../kube/Reader.js"
import type { Change } from "../kube/Store.js"
import { Monitor } from "./Monitor.js"
import type { Outcome } from "./Outcome.js"
import * as Slices from "./Slices.js"
import { type Item, type Priority, WorkQueue } from "./WorkQueue.js"

export interface Pace {
  /** How many objects are reconciled at once. Default: 16. */
  readonly concurrency?: number | undefined
  /**
   * A reconcile that has run for two seconds gives its place to the next, so that hung calls delay nobody else.
   * This is how many may do so at once. Default: 256; with 0, `concurrency` is a strict limit.
   */
  readonly stragglers?: number | undefined
  /** The wait after a first failure, which doubles up to `max`. Defaults: 250 ms and 5 minutes. */
  readonly backoff?: { readonly first: Duration.DurationInput; readonly max: Duration.DurationInput } | undefined
  /** How often an object is reconciled when nothing else asks for it, give or take a tenth. Default: 10 hours. */
  readonly resync?: Duration.DurationInput | undefined
}

export interface Result {
  readonly outcome: Outcome
  /** The soonest that the run asked to be repeated. */
  readonly recheckMillis: number | undefined
  /** The object does not exist, so nothing about its key need be kept. */
  readonly gone: boolean
}

interface Workers {
  readonly notice: (change: Change) => void
  /**
   * Hands out work until interrupted; interruption stops the reconciles under way and waits for them. Of all that was
   * noticed before, only the keys that `awaited` gives come ahead of later changes.
   */
  readonly run: (awaited: Effect.Effect<ReadonlyArray<string>>) => Effect.Effect<never>
}

interface KeyState {
  readonly reader: Reader
  failures: number
  /** Whether the current run has changed something that it had read. */
  echoed: boolean
}

const stragglerMillis = 2_000
const firstConflictMillis = 10

/** Decides when each key runs: after a change to what it read, a backoff, or the time that it asked for. */
export const make = <R>(
  name: string,
  pace: Pace,
  reconcile: (key: string, failures: number) => Effect.Effect<Result, never, R>,
): Effect.Effect<Workers, never, R | Scope.Scope> =>
  Effect.gen(function* () {
    const { concurrency = 16, stragglers = 256 } = pace
    const clock = yield* Effect.clock
    const context = yield* Effect.context<R>()
    const now = () => clock.unsafeCurrentTimeMillis()
    const signal = yield* Effect.makeLatch()
    const keys = new Map<string, KeyState>()
    const startedAt = new Map<string, number>()
    let workingSince = 0
    const queue = new WorkQueue(() => monitor.ready())
    const monitor = (yield* Monitor).loop({
      name,
      concurrency,
      depth: (priority) => queue.depth(priority),
      running: () => [...startedAt.values()].map((time) => (now() - time) / 1000),
    })
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        monitor.stopped()
        for (const { reader } of keys.values()) reader.forget()
      }),
    )

    const add = (key: string, priority: Priority, delay?: number) => {
      queue.add(key, priority, now(), delay)
      signal.unsafeOpen()
    }

    const wake = (key: string) => add(key, "normal")
    const echo = (key: string) => {
      if (startedAt.has(key)) stateOf(key).echoed = true
      else wake(key)
    }

    const stateOf = (key: string): KeyState => {
      const known = keys.get(key)
      if (known) return known
      const state: KeyState = { reader: new Reader(wake, echo, key), failures: 0, echoed: false }
      keys.set(key, state)
      return state
    }

    const reschedule = ({ key, priority }: Item, state: KeyState, result: Result, chance: number) => {
      const failed = result.outcome._tag === "Failed" || result.outcome._tag === "Conflicted"
      if (result.gone) {
        state.reader.forget()
        keys.delete(key)
      } else if (state.echoed && !failed) add(key, priority)
      else if (failed || result.recheckMillis !== undefined) {
        monitor.delayed()
        add(key, priority, failed ? backoffOf(pace, result.outcome, state.failures, chance) : result.recheckMillis)
      } else add(key, "low", Duration.toMillis(pace.resync ?? "10 hours") * (0.9 + chance / 5))
      state.failures = failed ? state.failures + 1 : 0
    }

    const work = Effect.fnUntraced(
      function* (item: Item, started: number) {
        const state = stateOf(item.key)
        state.reader.forget()
        state.echoed = false
        const result = yield* Effect.provideService(reconcile(item.key, state.failures), CurrentReader, {
          reader: state.reader,
        })
        state.reader.compact()
        reschedule(item, state, result, yield* Random.next)
        monitor.finished({
          outcome: result.outcome,
          recheck: result.recheckMillis !== undefined,
          priority: item.priority,
          waitedSeconds: (started - Math.max(item.due, workingSince)) / 1000,
          seconds: (now() - started) / 1000,
        })
      },
      (run, item) =>
        Effect.ensuring(
          run,
          Effect.sync(() => {
            startedAt.delete(item.key)
            queue.done(item.key)
            signal.unsafeOpen()
          }),
        ),
    )

    /** When there is room for one more reconcile, if none ends before. */
    const roomAt = (): number => {
      if (startedAt.size < concurrency) return 0
      if (startedAt.size >= concurrency + stragglers) return Number.POSITIVE_INFINITY
      return ([...startedAt.values()].at(-concurrency) ?? 0) + stragglerMillis
    }

    const run = Effect.fnUntraced(function* (awaited: Effect.Effect<ReadonlyArray<string>>) {
      workingSince = now()
      // What a standby saw change is mostly its leader's finished work, which must not hold up what comes now.
      const changed = queue.demote()
      const first = new Set(yield* awaited)
      for (const key of [...changed.filter((key) => first.has(key)), ...first]) wake(key)
      const fibers = yield* FiberSet.make()
      const setAlarm = yield* alarmFor(signal, now)
      const slices = yield* Slices.make(() => signal.unsafeOpen())
      while (true) {
        signal.unsafeClose()
        if (!slices.hasTime() || (slices.isBusy() && startedAt.size >= concurrency)) {
          yield* signal.await
          continue
        }
        const item = roomAt() <= now() ? queue.take(now()) : undefined
        if (item) {
          startedAt.set(item.key, now())
          yield* FiberSet.run(fibers, work(item, now()))
          continue
        }
        const idle = queue.depth("normal") + queue.depth("low") === 0 || roomAt() > now()
        if (!idle) continue
        setAlarm(roomAt() > now() ? roomAt() : (queue.nextDue() ?? Number.POSITIVE_INFINITY))
        yield* signal.await
      }
    })

    return {
      run: (awaited) => Effect.provide(Effect.scoped(run(awaited)), context),
      notice: ({ key, initial, writers }) => {
        // A key's own write must not cut its backoff short. If it hid another's change, the tracked read tells.
        const reader = keys.get(key)?.reader
        if (!reader || !writers.includes(reader)) add(key, initial ? "low" : "normal")
      },
    }
  })

/** Opens `signal` by the time given. Ringing early is harmless, so a later time, which most are, costs nothing. */
const alarmFor = (signal: Effect.Latch, now: () => number) =>
  Effect.map(FiberHandle.makeRuntime<never>(), (replaceTimer) => {
    let setFor = Number.POSITIVE_INFINITY
    const ring = () => {
      setFor = Number.POSITIVE_INFINITY
      signal.unsafeOpen()
    }
    return (at: number): void => {
      if (at >= setFor) return
      setFor = at
      // Node's timers overflow after 24 days.
      replaceTimer(Effect.map(Effect.sleep(Math.min(Math.max(at - now(), 0), 2 ** 30)), ring))
    }
  })

const backoffOf = (pace: Pace, outcome: Outcome, failures: number, chance: number): number => {
  const first = outcome._tag === "Conflicted" ? firstConflictMillis : Duration.toMillis(pace.backoff?.first ?? 250)
  const full = Math.min(first * 2 ** failures, Duration.toMillis(pace.backoff?.max ?? "5 minutes"))
  return full * (0.75 + chance / 4)
}
