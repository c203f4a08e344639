import { type Kube, type Metrics, Rbac } from "@infra/core"
import { Collectors } from "@infra/core/internal"
import { type Duration, Effect, Layer, Schedule } from "effect"
import { kinds } from "../Kinds.js"
import * as Api from "./Api.js"
import * as Changefeeds from "./Changefeeds.js"
import * as Objects from "./Objects.js"
import * as Readiness from "./Readiness.js"

export interface Options {
  /** How often the API is asked, and the objects are looked at between scrapes. Default: 15 seconds. */
  readonly interval?: Duration.DurationInput | undefined
  /** The namespace that `Kube` is limited to, if it is. */
  readonly namespace?: string | undefined
}

export const permissions: ReadonlyArray<Rbac.Permission> = kinds.map(Rbac.read)

/** Publishes the state of every object, and how the API server answers for our kinds. It only reads. */
export const layer = ({
  interval = "15 seconds",
  namespace,
}: Options = {}): Layer.Layer<never, never, Kube | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      yield* Collectors.objects(kinds)
      yield* Objects.publish
      const tasks = [
        yield* Api.prober(namespace),
        Effect.map(Objects.survey, yield* Readiness.make),
        Effect.ignoreLogged(Changefeeds.reporter()),
      ]
      for (const task of tasks)
        yield* Effect.forkScoped(Effect.interruptible(Effect.repeat(task, Schedule.spaced(interval))))
    }),
  ).pipe(Layer.provide(Collectors.changefeeds))
