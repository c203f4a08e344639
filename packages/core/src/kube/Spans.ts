import { Context, DefaultServices, Effect, Tracer } from "effect"

const builtIn = Context.get(DefaultServices.liveServices, Tracer.Tracer)

/** `Effect.withSpan` for hot paths. Effect's built-in tracer exports nothing, so it is not given spans to make. */
export const traced = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  describe: () => Tracer.SpanOptions & { readonly name: string },
): Effect.Effect<A, E, R> =>
  Effect.withFiberRuntime(({ currentTracer }) => {
    if (currentTracer === builtIn) return effect
    const { name, ...options } = describe()
    return Effect.withSpan(effect, name, { captureStackTrace: false, ...options })
  })
