import { ClusterConfig, Controller, Controllers } from "@infra/core"
import { Collectors } from "@infra/core/internal"
import { Gardener } from "@infra/gardener"
import { Effect, ExecutionStrategy, Exit, Layer, Ref, Scope } from "effect"
import * as AuditLog from "./AuditLog.js"
import type { Settings } from "./Config.js"
import type { Flags } from "./Flags.js"
import { kinds } from "./Kinds.js"
import * as Layers from "./Layers.js"
import * as Leadership from "./Leadership.js"
import * as Listeners from "./Listeners.js"
import { checkControlPlane } from "./Preflight.js"
import { StartupError } from "./StartupError.js"
import * as Tracing from "./Tracing.js"

/** Runs the host until it is interrupted or loses its lease. `onStopping` runs as it begins to stop. */
export const run = (
  flags: Flags,
  settings: Settings,
  onStopping: Effect.Effect<void>,
  services: Layer.Layer<Layers.Services, StartupError> = Layers.make(flags, settings),
): Effect.Effect<never, StartupError> =>
  Effect.flatMap(AuditLog.make(settings.audit?.path), (audit) =>
    serve(flags, settings, { audit, onStopping }).pipe(
      Effect.scoped,
      Effect.provide(services),
      Effect.provide(Layer.merge(audit.layer, Tracing.layer(settings))),
    ),
  )

const serve = (
  flags: Flags,
  settings: Settings,
  { audit, onStopping }: { readonly audit: AuditLog.AuditLog; readonly onStopping: Effect.Effect<void> },
) =>
  Effect.gen(function* () {
    const notServing = yield* Ref.make<string | undefined>("the host is starting")
    const lead = yield* Leadership.make(flags, settings)
    yield* checkControlPlane(kinds, flags.namespace || undefined)
    const controllers = yield* Controller.warm(Controllers.all)

    // The webhooks start before the other listeners and also close before them, so each gets a scope.
    const listenerScope = Effect.flatMap(Effect.scope, (scope) => Scope.fork(scope, ExecutionStrategy.sequential))
    const [pages, webhooks] = [yield* listenerScope, yield* listenerScope]
    yield* Scope.extend(Listeners.webhooks(settings), webhooks)
    yield* Scope.extend(Listeners.probes(settings, { webhooks: Ref.get(notServing) }), pages)
    yield* Scope.extend(Listeners.metrics(settings, flags), pages)
    yield* audit.open
    yield* Ref.set(notServing, undefined)

    const work = collectors.pipe(
      Effect.zipRight((yield* ClusterConfig).refresh ?? Effect.void),
      Effect.zipRight(Effect.logInfo(`Reconciling as the installation ${settings.installation}`)),
      Effect.zipRight(controllers),
    )
    const failReadiness = Ref.set(notServing, "the host is stopping")
    return yield* Leadership.serveTerm(lead, work, {
      first: Effect.all([failReadiness, onStopping, Effect.logInfo("Stopping")], { discard: true }),
      last: Effect.zipRight(Scope.close(webhooks, Exit.void), Scope.close(pages, Exit.void)),
    }).pipe(
      Effect.tapError(({ message }) => Effect.logError(message)),
      Effect.mapError(({ _tag, message }) => new StartupError({ message, remedy: remedies[_tag] })),
    )
  })

const collectors = Effect.gen(function* () {
  yield* Collectors.objects(kinds)
  const { client } = yield* Layers.Garden
  if (client) yield* Gardener.collectShoots(client)
})

const remedies = {
  CacheNotSynced: "Check the API server, and that the host runs as the chart's ServiceAccount",
  LeadershipLost: "Start the host again, and it will stand by",
}
