import { type Kube, type Metrics, Rbac } from "@infra/core"
import { Collectors } from "@infra/core/internal"
import { type Duration, Effect, Layer, Schedule } from "effect"
import { kinds as own } from "../Kinds.js"
import * as Api from "./Api.js"
import * as Changefeeds from "./Changefeeds.js"
import * as Objects from "./Objects.js"
import * as Readiness from "./Readiness.js"

export interface Options {
  /** How often the API is asked, and the objects are looked at between scrapes. Default: 15 seconds. */
  readonly interval?: Duration.DurationInput | undefined
  /** The namespace that `Kube` is limited to, if it is. */
  readonly namespace?: string | undefined
  /** Kinds of other groups to publish too. `permissions` does not cover them. */
  readonly moreKinds?: ReadonlyArray<Collectors.PhasedKind> | undefined
}

export const permissions: ReadonlyArray<Rbac.Permission> = own.map(Rbac.read)

/** Publishes the state of every object, and how the API server answers for our kinds. It only reads. */
export const layer = ({
  interval = "15 seconds",
  namespace,
  moreKinds = [],
}: Options = {}): Layer.Layer<never, never, Kube | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const kinds = [...own, ...moreKinds]
      const survey = Objects.survey(kinds)
      yield* Collectors.objects(kinds)
      yield* Objects.publish(survey)
      const tasks = [
        yield* Api.prober(kinds, namespace),
        Effect.map(survey, yield* Readiness.make),
        Effect.ignoreLogged(Changefeeds.reporter()),
      ]
      for (const task of tasks)
        yield* Effect.forkScoped(Effect.interruptible(Effect.repeat(task, Schedule.spaced(interval))))
    }),
  ).pipe(Layer.provide(Collectors.changefeeds))
