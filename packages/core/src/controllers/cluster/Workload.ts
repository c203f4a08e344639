import { Effect } from "effect"
import type { Cluster } from "../../api/Cluster.js"
import { Namespace } from "../../kube/Builtin.js"
import type { KubeError } from "../../kube/Errors.js"
import type { Kind } from "../../kube/Kind.js"
import type { KubeClient } from "../../kube/Kube.js"
import type { StringMap } from "../../kube/Meta.js"
import { labelsOf, type Owner, owns } from "../../ports/Owner.js"
import { Stalled, Waiting } from "../../runtime/Outcome.js"
import { Service, StatefulSet, TidbCluster, Volume, VolumeClaim } from "./Kinds.js"
import { namespaceOf, sqlPort } from "./Layout.js"
import type { Observed } from "./Progress.js"
import { type Design, privateServiceOf, tidbClusterOf } from "./Render.js"

// A Cluster's objects in its data plane.

export const ensureNamespace = (
  cluster: Cluster,
  owner: Owner,
  plane: KubeClient,
): Effect.Effect<void, Stalled | KubeError> =>
  Effect.gen(function* () {
    const name = namespaceOf(owner)
    const namespace = yield* plane.get(Namespace, { name })
    if (namespace && !owns(owner, namespace)) {
      const message = `The data plane's namespace ${name} does not carry this Cluster's owner label, so it is left alone`
      return yield* new Stalled({ reason: "ForeignResource", message })
    }
    if (namespace && !namespace.metadata.deletionTimestamp) return
    if (namespace || cluster.status.binding) {
      const message = `The data plane's namespace ${name} was deleted, and an empty database will not be put in its place. Its volumes are retained; recover them, or delete this Cluster`
      return yield* new Stalled({ reason: "DataLost", message })
    }
    yield* plane.create(Namespace, { metadata: { name, labels: labelsOf(owner) } })
  })

export const ensureTidb = (design: Design, plane: KubeClient): Effect.Effect<Observed, KubeError> =>
  Effect.gen(function* () {
    const namespace = namespaceOf(design.owner)
    // The operator writes its defaults and its own TOML over ours, so the live spec can't be compared.
    const tidb = yield* plane.apply(TidbCluster, tidbClusterOf(design), { drift: "ignore" })
    const sets = yield* plane.list(StatefulSet, { namespace })
    return { ...design, tidb, sets, claims: yield* plane.list(VolumeClaim, { namespace }) }
  })

export const ensurePrivateEndpoint = (
  owner: Owner,
  plane: KubeClient,
  annotations: StringMap,
): Effect.Effect<{ readonly host: string; readonly port: number }, Waiting | KubeError> =>
  Effect.gen(function* () {
    const service = yield* plane.apply(Service, privateServiceOf(owner, annotations))
    const ingress = service.status?.loadBalancer?.ingress?.[0]
    const host = ingress?.hostname || ingress?.ip
    if (host) return { host, port: sqlPort }
    return yield* new Waiting({ reason: "EndpointPending", message: "Waiting for the load balancer's address" })
  })

const going = (what: string, seenInCache: boolean) =>
  new Waiting({
    reason: "Removing",
    message: `Waiting for ${what} to go`,
    // What the cache has not seen may come and go without waking us.
    recheck: seenInCache ? undefined : "2 seconds",
  })

/** Removes all of it, and succeeds once the data plane's own server shows nothing left. */
export const removeWorkload = (owner: Owner, plane: KubeClient): Effect.Effect<void, Waiting | KubeError> =>
  Effect.gen(function* () {
    const name = namespaceOf(owner)
    const namespace = yield* plane.live.get(Namespace, { name })
    if (namespace && !owns(owner, namespace)) return

    const removeAll = <Body, Input>(kind: Kind<Body, Input>, what: string) =>
      Effect.gen(function* () {
        const query = { namespace: name }
        for (const metadata of yield* plane.live.listMetadata(kind, query)) yield* plane.delete(kind, { metadata })
        const cached = yield* plane.listMetadata(kind, query)
        if ((yield* plane.live.listMetadata(kind, query)).length > 0) return yield* going(what, cached.length > 0)
      })
    if (namespace) {
      yield* removeAll(Service, "the load balancer")
      // While the TidbCluster exists, the operator sets its volumes back to Retain.
      yield* removeAll(TidbCluster, "the TidbCluster")
    }

    const ofNamespace = { where: { "spec.claimRef.namespace": name } }
    const volumes = yield* plane.live.list(Volume, ofNamespace)
    for (const volume of volumes.filter(({ spec }) => spec.persistentVolumeReclaimPolicy !== "Delete")) {
      yield* plane.patch(Volume, volume, { spec: { persistentVolumeReclaimPolicy: "Delete" } })
    }
    if (namespace) {
      yield* plane.delete(Namespace, namespace)
      return yield* going("the namespace", (yield* plane.get(Namespace, { name })) !== undefined)
    }
    if (volumes.length > 0) return yield* going("the volumes", (yield* plane.list(Volume, ofNamespace)).length > 0)
  })
