import { Effect, type Scope } from "effect"
import { Counter, Histogram } from "prom-client"
import { Metrics } from "./Metrics.js"

interface Description<Label extends string> {
  readonly name: string
  readonly help: string
  readonly labelNames: ReadonlyArray<Label>
}

type Registered<A> = Effect.Effect<A, never, Metrics | Scope.Scope>

/** A leader's metrics end with its term. */
const registered = <A extends Counter<string> | Histogram<string>>(name: string, metric: A): Registered<A> =>
  Effect.flatMap(Metrics, ({ registry }) =>
    Effect.acquireRelease(
      Effect.sync(() => registry.registerMetric(metric)),
      () => Effect.sync(() => registry.removeSingleMetric(name)),
    ),
  ).pipe(Effect.as(metric))

export const counter = <const Label extends string>(about: Description<Label>): Registered<Counter<Label>> =>
  Effect.suspend(() => registered(about.name, new Counter({ ...about, registers: [] })))

const latencies = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30]

export const histogram = <const Label extends string>(
  about: Description<Label>,
  buckets: Array<number> = latencies,
): Registered<Histogram<Label>> =>
  Effect.suspend(() => registered(about.name, new Histogram({ ...about, buckets, registers: [] })))
