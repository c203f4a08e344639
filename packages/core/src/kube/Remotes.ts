import { Effect, ExecutionStrategy, Exit, Fiber, Runtime, Scope } from "effect"
import type { KubeClient } from "./Kube.js"

/** Clients of other clusters, which come and go while the process runs. Reads from them are tracked like any other. */
export interface Remotes {
  /**
   * The client kept under `name`, opened on first use. When `identity` differs from last time, the cluster behind
   * the name has been replaced: the old client is closed and a new one opened.
   */
  readonly get: (
    name: string,
    identity: string,
    open: Effect.Effect<KubeClient, never, Scope.Scope>,
  ) => Effect.Effect<KubeClient>
  /** Ends the client's watches and connections, and wakes everything that read from it. */
  readonly close: (name: string) => Effect.Effect<void>
}

interface Remote {
  readonly identity: string
  readonly client: KubeClient
  readonly scope: Scope.CloseableScope
}

export const make: Effect.Effect<Remotes, never, Scope.Scope> = Effect.gen(function* () {
  const parent = yield* Effect.scope
  const fork = Runtime.runFork(yield* Effect.runtime())
  const turn = (yield* Effect.makeSemaphore(1)).withPermits(1)
  const remotes = new Map<string, Remote>()

  const close = (name: string) =>
    Effect.suspend(() => {
      const remote = remotes.get(name)
      remotes.delete(name)
      return remote ? Scope.close(remote.scope, Exit.void) : Effect.void
    })

  const reopen: Remotes["get"] = (name, identity, open) =>
    Effect.gen(function* () {
      yield* close(name)
      const scope = yield* Scope.fork(parent, ExecutionStrategy.sequential)
      // The client outlives the reconcile that asked for it, so it must not inherit that one's context.
      const client = yield* Effect.flatten(Fiber.await(fork(Scope.extend(open, scope))))
      remotes.set(name, { identity, client, scope })
      return client
    })

  const keptOr = (name: string, identity: string, otherwise: Effect.Effect<KubeClient>) =>
    Effect.suspend(() => {
      const remote = remotes.get(name)
      return remote?.identity === identity ? Effect.succeed(remote.client) : otherwise
    })

  return {
    get: (name, identity, open) =>
      keptOr(name, identity, turn(keptOr(name, identity, Effect.uninterruptible(reopen(name, identity, open))))),
    close: (name) => turn(Effect.uninterruptible(close(name))),
  }
})
