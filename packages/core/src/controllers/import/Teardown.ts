import { Effect } from "effect"
import type { Import, ImportStatus } from "../../api/Import.js"
import { Network } from "../../api/Network.js"
import type { Kind } from "../../kube/Kind.js"
import { Kube, type KubeClient } from "../../kube/Kube.js"
import { hasEnded } from "../../kube/Pods.js"
import { DataPlane } from "../../ports/DataPlane.js"
import { Importer } from "../../ports/Importer.js"
import { labelsOf, type Owner } from "../../ports/Owner.js"
import { Waiting } from "../../runtime/Outcome.js"
import { claimedFrom, OwnSecret, ServiceAccount, Volume } from "../cluster/Kinds.js"
import { existingParent } from "../Family.js"
import type { Place, Task } from "../jobs/Target.js"
import { isGoing } from "../jobs/Target.js"
import type { Scene, Subject } from "../jobs/Work.js"
import { siteOf } from "../network/Site.js"
import { borrowerOf, revoke } from "./Access.js"
import { BatchJob, Pod, SortClaim } from "./Kinds.js"
import { accountOf, nameOf } from "./Workload.js"
import { workspaceOf } from "./Workspace.js"

type Own = Subject<Import, ImportStatus>

/** Where an Import's objects lie. */
interface Ground {
  readonly plane: KubeClient
  readonly namespace: string
}

/** Gives what it found. */
const removeAll = <Body, Input>(owner: Owner, { plane, namespace }: Ground, kind: Kind<Body, Input>) =>
  Effect.tap(plane.live.list(kind, { namespace, labels: labelsOf(owner) }), (found) =>
    Effect.forEach(found, (object) => plane.delete(kind, object)),
  )

/** The class may retain its volumes, which is meant for TiKV's. One that an administrator made by hand is left. */
const unretain = (owner: Owner, { plane, namespace }: Ground) =>
  Effect.gen(function* () {
    for (const volume of yield* plane.live.list(Volume, claimedFrom(namespace))) {
      const { claimRef, persistentVolumeReclaimPolicy } = volume.spec
      const isProvisioned = volume.metadata.annotations?.["pv.kubernetes.io/provisioned-by"]
      if (claimRef?.name === nameOf(owner) && isProvisioned && persistentVolumeReclaimPolicy !== "Delete")
        yield* plane.patch(Volume, volume, { spec: { persistentVolumeReclaimPolicy: "Delete" } })
    }
  })

/** All but the Secret. It succeeds when no pod runs any more. */
const removeWorkload = ({ job, owner }: Own, ground: Ground) =>
  Effect.gen(function* () {
    yield* removeAll(owner, ground, BatchJob)
    const running = (yield* removeAll(owner, ground, Pod)).find((pod) => !hasEnded(pod))
    if (running) {
      const message = `Waiting for the pod ${running.metadata.name} to end`
      return yield* new Waiting({ reason: "Stopping", message, recheck: "2 seconds" })
    }
    if (job.spec.mode === "Physical") yield* Effect.all([removeAll(owner, ground, SortClaim), unretain(owner, ground)])
    yield* removeAll(owner, ground, ServiceAccount)
  })

/** If not even its own password is accepted, the account was most likely never made, or is dropped already. */
const dropAccount = (scene: Scene<Import, ImportStatus>) =>
  Effect.gen(function* () {
    if (yield* (yield* Importer).close(yield* workspaceOf(scene))) return
    const message = `No password is accepted. If there is an account ${accountOf(scene.owner)}, drop it and the databases named after it`
    yield* scene.run.event({ type: "Warning", reason: "AccountNotChecked", message })
  })

/** The Jobs go before the checkpoints, so that nothing can start over. Rows that were loaded stay. */
export const stop = (scene: Scene<Import, ImportStatus>): Task =>
  Effect.gen(function* () {
    const { owner, target } = scene
    const { plane, namespace, cluster } = target
    yield* removeWorkload(scene, target)
    // The Secret was there before the account, and stays until that is gone.
    const secret = yield* plane.live.get(OwnSecret, { namespace, name: nameOf(owner) })
    if (!secret) return
    if (!isGoing(cluster)) yield* dropAccount(scene)
    yield* plane.delete(OwnSecret, secret)
  })

/** The Cluster's object was forced away, so nobody has stopped the pod. The account stays, without a known password. */
const releaseOrphan = (subject: Own): Task =>
  Effect.gen(function* () {
    const { job, owner, run } = subject
    const { footing } = run.status()
    const network =
      footing && (yield* (yield* Kube).get(Network, { namespace: job.metadata.namespace, name: footing.network }))
    if (!footing || !network) return
    const site = yield* siteOf(network, existingParent)
    const dataPlane = yield* (yield* DataPlane).of(site.type)
    // Nothing runs in a Network that sleeps, and without a Cluster nothing would wake it.
    if (!network.status.hibernation && (yield* dataPlane.mayHoldWorkloads(site))) {
      const ground = { plane: yield* dataPlane.connect(site), namespace: footing.namespace }
      yield* removeWorkload(subject, ground)
      yield* removeAll(owner, ground, OwnSecret)
    }
    yield* dataPlane.setPools(site, owner, [], "exact")
    yield* revoke(subject, { site, identity: footing.identity })
  })

export const release = (subject: Own, place: Place | undefined): Task =>
  place
    ? Effect.zipRight(
        place.dataPlane.setPools(place.site, subject.owner, [], "exact"),
        revoke(subject, borrowerOf(place)),
      )
    : releaseOrphan(subject)
