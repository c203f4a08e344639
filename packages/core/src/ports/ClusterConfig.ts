import { Context, Effect } from "effect"
import type { Waiting } from "../runtime/Outcome.js"
import { type ConfigQuery, type ResolvedConfig, resolve } from "./ConfigDocument.js"

export interface ClusterConfigPort {
  /**
   * It is asked on each reconcile, so it must be cheap, and it wakes the caller when the answer may have changed.
   * With no answer it is `Waiting`: a guess would restart running databases with other settings.
   */
  readonly resolve: (query: ConfigQuery) => Effect.Effect<ResolvedConfig, Waiting>
  /** Asks the source now. A new leader does this first, since the last one may have applied a newer answer. */
  readonly refresh?: Effect.Effect<void> | undefined
}

/** Images, component settings and job resources. Without a layer, they are the built-in ones. */
export class ClusterConfig extends Context.Reference<ClusterConfig>()("@infra/core/ClusterConfig", {
  defaultValue: (): ClusterConfigPort => ({ resolve: (query) => Effect.sync(() => resolve({ defaults: {} }, query)) }),
}) {}
