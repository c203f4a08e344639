import { Clock, Effect } from "effect"
import { isResting } from "../../api/ClusterStatus.js"
import { annotations } from "../../api/Names.js"
import { Network } from "../../api/Network.js"
import { Waiting } from "../../runtime/Outcome.js"
import { conditionOf } from "../../runtime/Status.js"
import { isAnnotated } from "../Conventions.js"
import { notReady } from "../Family.js"
import { awaitingResume } from "./nodes/Rollout.js"
import { type Home, sceneOf, type Task } from "./Scene.js"
import { ownConnection } from "./secrets/Connection.js"

// A paused Cluster lets its Network hibernate by saying that it is resting, and wakes it by no longer saying so.

const asleep = (network: Network) => {
  const { message } = notReady(Network, network)
  const why = conditionOf(network.status, "Ready")?.status === "False" ? message : `${message} to wake`
  return new Waiting({ reason: "NetworkAsleep", message: why })
}

/** Does `work`, and notes whether it left the Cluster paused with nothing more to do. */
export const noteRest: (home: Home, work: Task) => Task = Effect.fnUntraced(function* (home, work) {
  const { cluster, run } = home
  const result = yield* Effect.either(work)
  const isDone = result._tag === "Right" || (result.left instanceof Waiting && result.left.reason === "AwaitingResume")
  // When somebody else hibernates the data plane, we may find it gone before the Network says so.
  const resting = isDone
    ? cluster.spec.paused
    : isResting(cluster, yield* Clock.currentTimeMillis) && !(yield* Effect.isSuccess(sceneOf(home)))
  yield* run.report({ restingGeneration: resting ? cluster.metadata.generation : undefined })
  yield* result
})

/** In place of all other work, while the Network is not awake. */
export const rest: (home: Home) => Task = Effect.fnUntraced(function* ({ cluster, owner, site, run }) {
  const now = yield* Clock.currentTimeMillis
  if (isResting(cluster, now) && (yield* ownConnection(cluster, owner))) {
    yield* run.recheck(Date.parse(cluster.status.renewalDue ?? "") - now)
    return yield* awaitingResume(cluster.status.pendingSteps ?? [])
  }
  yield* run.report({ restingGeneration: undefined })
  return yield* asleep(site.network)
})

const longestWakeUpMillis = 30 * 60_000

/**
 * For a deletion, which needs only an API server that answers. One that is marked as abandoned still gives a wake-up
 * its time, since a sleeping data plane is not one that is gone for good.
 */
export const awaitAwake: (home: Home) => Task = Effect.fnUntraced(function* (home) {
  const { cluster, site, run } = home
  if (yield* Effect.isSuccess(sceneOf(home))) return
  if (!isAnnotated(cluster, annotations.abandon)) return yield* asleep(site.network)
  const left =
    Date.parse(cluster.metadata.deletionTimestamp ?? "") + longestWakeUpMillis - (yield* Clock.currentTimeMillis)
  if (left > 0 && !site.network.status.operation?.errors)
    return yield* Effect.zipRight(run.recheck(left), asleep(site.network))
})
