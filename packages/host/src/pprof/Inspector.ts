/** Takes profiles from V8, through an inspector session inside the process. No port is opened. */

import type { HeapProfiler, Profiler } from "node:inspector"
import { Session } from "node:inspector/promises"
import { type Duration, Effect, type Scope } from "effect"

export const cpuPeriodMicros = 1_000
export const heapPeriodBytes = 128 << 10

/** Disconnecting also stops whatever the session had started. */
const connect = Effect.acquireRelease(
  Effect.sync(() => {
    const session = new Session()
    session.connect()
    return session
  }),
  (session) => Effect.sync(() => session.disconnect()),
)

export const cpuProfile = (duration: Duration.DurationInput): Effect.Effect<Profiler.Profile> =>
  Effect.gen(function* () {
    const session = yield* connect
    yield* Effect.promise(async () => {
      await session.post("Profiler.enable")
      await session.post("Profiler.setSamplingInterval", { interval: cpuPeriodMicros })
      await session.post("Profiler.start")
    })
    yield* Effect.sleep(duration)
    return (yield* Effect.promise(() => session.post("Profiler.stop"))).profile
  }).pipe(Effect.scoped)

export const collectGarbage: Effect.Effect<void> = Effect.scoped(
  Effect.flatMap(connect, (session) => Effect.promise(() => session.post("HeapProfiler.collectGarbage"))),
)

/** Samples allocations until the scope closes, and gives the effect that reports those which are still alive. */
export const sampleHeap: Effect.Effect<
  Effect.Effect<HeapProfiler.SamplingHeapProfile>,
  never,
  Scope.Scope
> = Effect.gen(function* () {
  const session = yield* connect
  yield* Effect.promise(() => session.post("HeapProfiler.startSampling", { samplingInterval: heapPeriodBytes }))
  return Effect.promise(async () => (await session.post("HeapProfiler.getSamplingProfile")).profile)
})
