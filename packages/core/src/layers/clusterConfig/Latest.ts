import { type Duration, Effect, type Scope } from "effect"
import { equals } from "../../kube/Json.js"
import { CurrentReader, Topics } from "../../kube/Reader.js"
import type { ClusterConfigPort } from "../../ports/ClusterConfig.js"
import { type ConfigDocument, resolve } from "../../ports/ConfigDocument.js"
import { Waiting } from "../../runtime/Outcome.js"

/** The last good document. Reading it is tracked, like a read from a cache. */
export interface Latest extends ClusterConfigPort {
  /** Replaces the document and, if that is a change, wakes every reconcile that asked. */
  readonly publish: (document: ConfigDocument) => Effect.Effect<void>
}

const unanswered = new Waiting({
  reason: "ConfigUnavailable",
  message: "Waiting for the cluster config, and changing nothing meanwhile; the control plane's log says why",
})

export const make = (initial?: ConfigDocument): Latest => {
  const topics = new Topics()
  let current = initial
  return {
    resolve: (query) =>
      Effect.flatMap(CurrentReader, ({ reader }) => {
        reader?.follow(topics, "document")
        return current ? Effect.succeed(resolve(current, query)) : unanswered
      }),
    publish: (document) =>
      Effect.suspend(() => {
        if (equals(current, document)) return Effect.void
        current = document
        topics.wakeAll()
        return Effect.logInfo("Loaded a new cluster config")
      }),
  }
}

/**
 * Runs `refresh` now, and then at intervals until the scope closes, and gives the way to run it in between.
 * A lasting problem is logged once.
 */
export const poll = (
  source: string,
  interval: Duration.DurationInput,
  refresh: Effect.Effect<void, string>,
): Effect.Effect<Effect.Effect<void>, never, Scope.Scope> =>
  Effect.gen(function* () {
    let known: string | undefined
    const turn = yield* Effect.makeSemaphore(1)
    const attempt = Effect.gen(function* () {
      const problem = yield* Effect.match(refresh, { onFailure: (why) => why, onSuccess: () => undefined })
      if (problem === known) return
      known = problem
      yield* problem
        ? Effect.logWarning(`Cannot use ${source}, so clusters keep their config: ${problem}`)
        : Effect.logInfo(`Can use ${source} again`)
    }).pipe(turn.withPermits(1))
    yield* attempt
    yield* Effect.forkScoped(Effect.interruptible(Effect.forever(Effect.delay(attempt, interval))))
    return attempt
  })
