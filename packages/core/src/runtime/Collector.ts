import { Effect, FiberSet, type Scope } from "effect"
import { Gauge } from "prom-client"
import type { KubeError } from "../kube/Errors.js"
import { Metrics } from "./Metrics.js"

export type Sample<Label extends string> = readonly [labels: Readonly<Record<Label, string>>, value: number]

/** A read of a cache waits for its first list, and one slow cluster must not cost the whole scrape. */
const patience = "1 second"

/** What a cache holds, or undefined while it can't say. */
export const cached = <A>(read: Effect.Effect<A, KubeError>): Effect.Effect<A | undefined> =>
  Effect.orElseSucceed(Effect.timeout(read, patience), () => undefined)

/**
 * Publishes a gauge until the scope closes. It is read anew at each scrape, so what has gone leaves no series behind.
 * Samples with the same labels are added up.
 */
export const gauge = <const Label extends string>(
  metric: { readonly name: string; readonly help: string; readonly labelNames: ReadonlyArray<Label> },
  read: Effect.Effect<ReadonlyArray<Sample<NoInfer<Label>>>>,
): Effect.Effect<void, never, Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    const { registry } = yield* Metrics
    const run = yield* FiberSet.makeRuntimePromise<never>()
    const register = () =>
      new Gauge<string>({
        ...metric,
        registers: [registry],
        async collect() {
          const samples = await run(read)
          this.reset()
          for (const [labels, value] of samples) this.inc(labels, value)
        },
      })
    yield* Effect.acquireRelease(Effect.sync(register), () =>
      Effect.sync(() => registry.removeSingleMetric(metric.name)),
    )
  })
