import { Effect, Layer, Logger, LogLevel } from "effect"
import * as Latest from "../../layers/clusterConfig/Latest.js"
import { ClusterConfig } from "../../ports/ClusterConfig.js"
import type { ConfigDocument } from "../../ports/ConfigDocument.js"
import { World } from "../World.js"

interface Source {
  document: ConfigDocument | undefined
}

const source = World.state("the cluster config", (): Source => ({ document: { defaults: {} } }))

/** The running processes' copies. They are kept out of the state, which exploration compares. */
const followers = new WeakMap<Source, Set<Latest.Latest>>()

/** Changes what the stand-in answers. Undefined is an outage: a running process keeps its answer, a new one has none. */
export const set = (document: ConfigDocument | undefined): Effect.Effect<void, never, World> =>
  Effect.gen(function* () {
    const state = yield* source
    state.document = document
    if (document) yield* Effect.forEach(followers.get(state) ?? [], (latest) => latest.publish(document))
  }).pipe(Logger.withMinimumLogLevel(LogLevel.None))

/** The built-in config, until a test sets another. */
export const layer: Layer.Layer<ClusterConfig, never, World> = Layer.scoped(
  ClusterConfig,
  Effect.gen(function* () {
    const state = yield* source
    const latest = Latest.make(state.document)
    const all = followers.get(state) ?? new Set()
    followers.set(state, all.add(latest))
    yield* Effect.addFinalizer(() => Effect.sync(() => all.delete(latest)))
    return latest
  }),
)
