import { type Kind, Kube } from "@infra/core"
import { Collector, subscribe } from "@infra/core/internal"
import { Effect, ExecutionStrategy, Exit, Layer, Ref, Scope } from "effect"
import * as AuditLog from "../AuditLog.js"
import type { Settings } from "../Config.js"
import type { Flags } from "../Flags.js"
import { kinds } from "../Kinds.js"
import * as Layers from "../Layers.js"
import * as Leadership from "../Leadership.js"
import * as Listeners from "../Listeners.js"
import { checkControlPlane } from "../Preflight.js"
import { StartupError } from "../StartupError.js"
import * as Tracing from "../Tracing.js"
import type { Name } from "./Names.js"
import { type Role, roles } from "./Roles.js"

/** Fills the caches of what the role watches, so that being ready means having them, on a standby too. */
const warm = ({ permissions }: Role, { namespace }: Flags) =>
  Effect.gen(function* () {
    const watched = kinds.filter(({ plural }) =>
      permissions.some(({ resource, verbs }) => resource === plural && verbs.includes("watch")),
    )
    yield* checkControlPlane(watched, namespace || undefined)
    const kube = yield* Kube
    // The cast forgets only the kind's type, of which nothing is read.
    for (const kind of watched) yield* subscribe(kube, kind as Kind.Kind<unknown>, () => {})
  })

const serve = (name: Name, flags: Flags, settings: Settings, onStopping: Effect.Effect<void>) =>
  Effect.gen(function* () {
    const role = roles[name]
    const notServing = yield* Ref.make<string | undefined>("it is starting")
    const lead = yield* Leadership.make(flags, role.lead ? settings : { ...settings, leaderElection: undefined }, name)
    yield* warm(role, flags)
    const info = { name: "infra_role_info", help: "The role of this process.", labelNames: ["role"] } as const
    yield* Collector.gauge(info, Effect.succeed([[{ role: name }, 1]]))

    const listeners = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    yield* Scope.extend(Listeners.probes(settings, { serving: Ref.get(notServing) }), listeners)
    yield* Scope.extend(Listeners.metrics(settings, flags), listeners)
    if (role.serve) yield* Layer.buildWithScope(role.serve(settings, flags), listeners)
    yield* Ref.set(notServing, undefined)

    const work = Effect.zipRight(
      Effect.logInfo(`Working as the ${name}`),
      Layer.launch(role.lead?.(settings, flags) ?? Layer.empty),
    )
    return yield* Leadership.serveTerm(lead, work, {
      first: Effect.all([Ref.set(notServing, "it is stopping"), onStopping, Effect.logInfo("Stopping")], {
        discard: true,
      }),
      last: Scope.close(listeners, Exit.void),
    }).pipe(
      Effect.catchTag(
        "LeadershipLost",
        ({ message }) => new StartupError({ message, remedy: "Start it again, and it will stand by" }),
      ),
    )
  })

/** Runs a role until it is interrupted or loses its lease. `onStopping` runs as it begins to stop. */
export const run = (
  name: Name,
  flags: Flags,
  settings: Settings,
  onStopping: Effect.Effect<void>,
): Effect.Effect<never, StartupError> =>
  Effect.flatMap(AuditLog.make(settings.audit?.path), (audit) =>
    audit.open.pipe(
      Effect.zipRight(serve(name, flags, settings, onStopping)),
      Effect.scoped,
      Effect.provide(Layers.forRoles(flags, settings)),
      Effect.provide(Layer.merge(audit.layer, Tracing.layer(settings))),
    ),
  )
