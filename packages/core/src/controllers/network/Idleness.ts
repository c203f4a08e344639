import { Clock, Duration, Effect } from "effect"
import { Backup } from "../../api/Backup.js"
import { Cluster } from "../../api/Cluster.js"
import { isResting } from "../../api/ClusterStatus.js"
import { millisOf } from "../../api/Duration.js"
import { Import } from "../../api/Import.js"
import { isUnfinished } from "../../api/JobStatus.js"
import { Network } from "../../api/Network.js"
import { Provider } from "../../api/Provider.js"
import { Restore } from "../../api/Restore.js"
import { TiCDC } from "../../api/TiCDC.js"
import type { KubeError } from "../../kube/Errors.js"
import { Kube, type Reads } from "../../kube/Kube.js"
import { untracked } from "../../kube/Reader.js"
import { Hibernation, type HibernationOptions } from "../../ports/Hibernation.js"
import type { Installation } from "../../ports/Installation.js"
import * as Controller from "../../runtime/Controller.js"
import * as Rbac from "../../runtime/Rbac.js"
import { conventions } from "../Conventions.js"
import { isServed } from "./Site.js"

/** In milliseconds, or undefined for a Network that never hibernates. */
export const idleLimitOf = ({ spec }: Network, defaults: HibernationOptions): number | undefined => {
  const { enabled = defaults.enabled ?? true, idleAfter } = spec.hibernation ?? {}
  if (!enabled || spec.existing) return undefined
  return idleAfter ? millisOf(idleAfter) : Duration.toMillis(defaults.idleAfter ?? "1 hour")
}

const isCapturing = ({ metadata, spec }: TiCDC): boolean =>
  metadata.deletionTimestamp !== undefined || (spec.changefeeds ?? []).some(({ paused }) => !paused)

/** Whether anything needs the Network's API server. */
export const isNeeded: (network: Network, reads: Reads) => Effect.Effect<boolean, KubeError, Kube> = Effect.fnUntraced(
  function* (network, reads) {
    const { name, namespace } = network.metadata
    const now = yield* Clock.currentTimeMillis
    const onIt = { namespace, where: { "spec.network": name } }
    const clusters = yield* reads.list(Cluster, onIt)
    if (!clusters.every((cluster) => isResting(cluster, now))) return true
    // One that does not decode may well be running.
    if ((yield* reads.listMetadata(Cluster, onIt)).length > clusters.length) return true
    for (const { metadata } of clusters) {
      const ofIt = { namespace, where: { "spec.clusterName": metadata.name } }
      const jobs = yield* Effect.all([reads.list(Backup, ofIt), reads.list(Restore, ofIt), reads.list(Import, ofIt)])
      if (jobs.flat().some(isUnfinished) || (yield* reads.list(TiCDC, ofIt)).some(isCapturing)) return true
    }
    return yield* Effect.exists((yield* Hibernation).users ?? [], (needs) => needs(network))
  },
)

/** One running Cluster settles the matter, so only that one is followed, and changes to the others wake nobody. */
const hasRunningCluster = Effect.fnUntraced(function* ({ metadata: { name, namespace } }: Network) {
  const [kube, now] = [yield* Kube, yield* Clock.currentTimeMillis]
  const clusters = yield* untracked(kube.list(Cluster, { namespace, where: { "spec.network": name } }))
  const found = clusters.find((cluster) => !isResting(cluster, now))
  const followed = found && (yield* Effect.orElseSucceed(kube.get(Cluster, found.metadata), () => undefined))
  return found !== undefined && followed === found
})

export const readsOfUsers: ReadonlyArray<Rbac.Permission> = [Cluster, Backup, Restore, Import, TiCDC].map(Rbac.read)

const { skip } = conventions<Network>({ served: isServed })

/**
 * Keeps `status.idleSince`, which is all that the Network's controller goes by. It is a controller of its own so that
 * a change to a Cluster costs these few cached reads, and not a reconcile of the whole Network.
 */
export const estimator: Controller.Controller<Kube | Installation> = Controller.plain(Network, {
  name: "idle-estimator",
  permissions: [...readsOfUsers, Rbac.read(Provider), Rbac.allow(Network, ["patch"], "status")],

  reconcile: Effect.fn("Network.estimateIdleness")(function* (network, run) {
    // The data plane shows in the status once its driver's watches have started and found it ready.
    if (!network.status.dataPlane || (yield* skip(network))) return
    const [kube, defaults] = [yield* Kube, yield* Hibernation]
    const mayHibernate = idleLimitOf(network, defaults) !== undefined
    if (mayHibernate) yield* run.recheck(defaults.checkIdleInterval ?? "5 minutes")
    const isIdle = mayHibernate && !(yield* hasRunningCluster(network)) && !(yield* isNeeded(network, kube))
    if (isIdle === (network.status.idleSince !== undefined)) return
    const idleSince = isIdle ? new Date(yield* Clock.currentTimeMillis).toISOString() : null
    yield* kube.patchStatus(Network, network, { idleSince })
  }),
})
