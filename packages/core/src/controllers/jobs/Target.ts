import { Effect, Redacted } from "effect"
import { Cluster } from "../../api/Cluster.js"
import type { Job, JobStatus } from "../../api/JobStatus.js"
import { Network } from "../../api/Network.js"
import { secretValue } from "../../kube/Builtin.js"
import { isDrafted } from "../../kube/Draft.js"
import { Kube, type KubeClient } from "../../kube/Kube.js"
import type { Cloud } from "../../ports/Cloud.js"
import { DataPlane, type DataPlaneDriver, type Site } from "../../ports/DataPlane.js"
import type { DatabaseError, Instance } from "../../ports/database/Instance.js"
import type { Installation } from "../../ports/Installation.js"
import * as Owner from "../../ports/Owner.js"
import type { ProvisionError } from "../../ports/Provision.js"
import { Waiting } from "../../runtime/Outcome.js"
import { OwnSecret, TidbCluster } from "../cluster/Kinds.js"
import { namespaceOf, secretNames, tidbName } from "../cluster/Layout.js"
import { observe } from "../cluster/nodes/Observe.js"
import type { Shape } from "../cluster/nodes/Shape.js"
import { existingParent, notReady } from "../Family.js"
import { siteOf } from "../network/Site.js"

// A Cluster as the controllers of other kinds see it.

export type Services = Kube | Installation | Cloud | DataPlane

export type Task<A = void, E = never> = Effect.Effect<A, ProvisionError | DatabaseError | E, Services>

/** A Cluster, and where it lives. */
export interface Place {
  readonly cluster: Cluster
  readonly owner: Owner.Owner
  readonly site: Site
  readonly dataPlane: DataPlaneDriver
  /** Its namespace in the data plane. */
  readonly namespace: string
}

/** The same, once its data plane has been reached. */
export interface Target extends Place {
  readonly plane: KubeClient
}

export const placeOf = (cluster: Cluster): Task<Place> =>
  Effect.gen(function* () {
    const site = yield* siteOf(yield* existingParent(cluster, Network, cluster.spec.network), existingParent)
    const owner = yield* Owner.of(Cluster, cluster)
    const dataPlane = yield* (yield* DataPlane).of(site.type)
    return { cluster, owner, site, dataPlane, namespace: namespaceOf(owner) }
  })

/** A job's Cluster, and never a later one of that name. */
export const findPlace = (job: Job, { clusterInstance }: JobStatus): Task<Place | undefined> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const ref = { namespace: job.metadata.namespace, name: job.spec.clusterName }
    const cluster = (yield* kube.get(Cluster, ref)) ?? (yield* kube.live.get(Cluster, ref))
    const place = cluster && (yield* placeOf(cluster))
    return clusterInstance === undefined || clusterInstance === place?.owner.id ? place : undefined
  })

/** Waits while the Network hibernates. It is for the idle estimator to see that the caller needs it. */
export const reach = (place: Place): Task<Target> => {
  const { network } = place.site
  return network.status.hibernation
    ? new Waiting({ reason: "NetworkAsleep", message: `Waiting for Network ${network.metadata.name} to wake` })
    : Effect.map(place.dataPlane.connect(place.site), (plane) => ({ ...place, plane }))
}

/** A protected Cluster goes on serving after it was told to go. */
export const isGoing = ({ metadata, spec }: Cluster): boolean =>
  metadata.deletionTimestamp !== undefined && !spec.deletionProtection

export const isPaused = ({ status }: Cluster): boolean => status.step === "Pause" || status.components?.pd?.wanted === 0

/** Succeeds if the Cluster is up, by its own account. It need not be Ready: a refused edit stops no Backup. */
export const awaitServing = (cluster: Cluster): Effect.Effect<void, Waiting> => {
  const { binding, version, step } = cluster.status
  const message = `Waiting for Cluster ${cluster.metadata.name} to be resumed`
  if (isPaused(cluster) && cluster.spec.paused) return new Waiting({ reason: "ClusterPaused", message })
  const isUp = binding && version && !isPaused(cluster) && step !== "Create" && step !== "Resume"
  return isUp ? Effect.void : notReady(Cluster, cluster)
}

const unready = ({ cluster }: Target, why: string) =>
  new Waiting({ reason: "ClusterNotReady", message: `Waiting for Cluster ${cluster.metadata.name}: ${why}` })

/** Succeeds if TiDB Operator finds every node healthy. */
export const awaitHealthy = (target: Target): Task =>
  Effect.gen(function* () {
    const tidb = yield* target.plane.get(TidbCluster, { namespace: target.namespace, name: tidbName })
    const ready = tidb?.status?.conditions?.find(({ type }) => type === "Ready")
    if (ready?.status !== "True" && !isDrafted(tidb))
      return yield* unready(target, ready?.message || "its nodes are not all up")
  })

/** What its nodes were last told to run. */
export const shapeOf = (target: Target): Task<Shape> =>
  Effect.flatMap(observe(target.plane, target.owner), ({ shape }) =>
    shape ? Effect.succeed(shape) : unready(target, "it has no nodes yet"),
  )

const secretOf = (target: Target, name: string) =>
  Effect.flatMap(target.plane.get(OwnSecret, { namespace: target.namespace, name }), (secret) =>
    secret ? Effect.succeed((key: string) => secretValue(secret, key) ?? "") : unready(target, `it has no ${name} yet`),
  )

export const instanceOf = (target: Target): Task<Instance> =>
  Effect.map(secretOf(target, secretNames.client), (value) => ({
    plane: target.plane,
    namespace: target.namespace,
    name: tidbName,
    tls: { ca: value("ca.crt"), cert: value("tls.crt"), key: Redacted.make(value("tls.key")) },
  }))

export const rootPasswordOf = (target: Target): Task<Redacted.Redacted> =>
  Effect.map(secretOf(target, secretNames.rootPassword), (value) => Redacted.make(value("root")))
