import {
  Cluster,
  Controller,
  type Installation,
  Json,
  Kube,
  Namespace,
  Owner,
  Rbac,
  Stalled,
  Waiting,
} from "@infra/core"
import {
  awaitUnused,
  Conventions,
  configOf,
  heldParent,
  NetworkPolicy,
  OwnConfigMap,
  Target,
  untracked,
  userFinalizer,
} from "@infra/core/internal"
import { Effect } from "effect"
import { labels } from "../api/Common.js"
import { Keyspace } from "../api/Keyspace.js"
import * as Rules from "../api/Rules.js"
import { ServerlessCluster } from "../api/Tenant.js"
import { TiDBPool } from "../api/TiDBPool.js"
import { TiDBServerTemplate } from "../api/TiDBServerTemplate.js"
import { TidbPod } from "../pods/Pod.js"
import * as Blueprint from "./Blueprint.js"
import * as Home from "./Home.js"
import { admissionOf, isolate, namePods } from "./Isolation.js"
import * as Secrets from "./Secrets.js"

type Run = Home.Run<typeof TiDBPool>

/** While it is held, a Cluster that is deleted keeps its tenants' data, and goes on serving them. */
const setHold = ({ metadata: { name } }: TiDBPool, cluster: Cluster, isHeld: boolean) =>
  Home.setHold(
    Cluster,
    cluster,
    `${`tidbpool.${name}`.slice(0, 50).replace(/\W+$/, "")}-${Json.digest(name).slice(0, 8)}`,
    isHeld,
  )

/** Its Gateway, which is of another package, says by a finalizer that it is there. */
const awaitUnheld = ({ metadata: { finalizers = [] } }: TiDBPool) =>
  finalizers.some((one) => one.startsWith(userFinalizer))
    ? new Waiting({ reason: "InUse", message: "Still used by its Gateway; deletion finishes when that is deleted" })
    : Effect.void

const ensureNamespace = ({ owner, namespace: name, target: { plane } }: Home.Home) =>
  Effect.gen(function* () {
    const found = yield* plane.get(Namespace, { name })
    if (!found)
      return yield* Effect.asVoid(plane.create(Namespace, { metadata: { name, labels: Owner.labelsOf(owner) } }))
    const message = `The data plane's namespace ${name} is not this pool's, or is being deleted`
    if (!Owner.owns(owner, found) || found.metadata.deletionTimestamp)
      return yield* new Stalled({ reason: "ForeignResource", message })
  })

/** Stores what new pods are made from, and removes what no pod is made from any more. */
const publish = (home: Home.Home, template: TiDBServerTemplate, given: unknown, run: Run) =>
  Effect.gen(function* () {
    const { target, namespace } = home
    const version = target.cluster.status.version ?? ""
    const data = Blueprint.render(template, yield* configOf(target, version), version, given)
    const revision = Json.digest(data).slice(0, 10)
    const metadata = Home.metadataOf(home, Blueprint.configMapOf(revision), { [labels.revision]: revision })
    yield* target.plane.apply(OwnConfigMap, { metadata, data })
    const pods = yield* untracked(target.plane.list(TidbPod, { namespace }))
    // A wake may be making a pod of the last revision at this moment.
    const used = [
      revision,
      run.status().revision,
      run.status().stableRevision,
      ...pods.map(({ metadata }) => metadata.labels?.[labels.revision]),
    ]
    for (const stored of yield* target.plane.list(OwnConfigMap, { namespace }))
      if (!used.includes(stored.metadata.labels?.[labels.revision])) yield* target.plane.delete(OwnConfigMap, stored)
    yield* run.report({ revision, stableRevision: run.status().stableRevision ?? revision })
  })

const removing = (message: string) => new Waiting({ reason: "Removing", message, recheck: "5 seconds" })

/** The keyspaces of tenants that have gone are given up with their pool. */
const removeKeyspaces = ({ metadata }: TiDBPool) =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const all = yield* kube.live.list(Keyspace, { where: { "spec.pool": metadata.name } })
    for (const keyspace of all) yield* kube.delete(Keyspace, keyspace)
    if (all.length > 0) return yield* removing(`Waiting for ${all.length} Keyspaces to go`)
  })

const tearDown = (pool: TiDBPool) =>
  Effect.gen(function* () {
    const home = yield* Home.remainsOf(pool.metadata.name)
    if (!home) return
    const { plane, dataPlane, site } = home.target
    const namespace = yield* plane.live.get(Namespace, { name: home.namespace })
    if (namespace && Owner.owns(home.owner, namespace)) {
      yield* plane.delete(Namespace, namespace)
      return yield* removing(`Waiting for the data plane's namespace ${home.namespace} to go`)
    }
    const policy = yield* plane.live.get(NetworkPolicy, admissionOf(home))
    if (policy) yield* plane.delete(NetworkPolicy, policy)
    yield* dataPlane.setPools(site, home.owner, [], "exact")
  })

/** A pool gets a namespace and machines beside its Cluster, and all that its pods need there. */
export const controller: Controller.Controller<Home.Services> = Controller.make(TiDBPool, {
  ...Home.conventions<TiDBPool>(({ metadata }) => metadata.name),
  permissions: [
    ...Home.permissions,
    ...[TiDBServerTemplate, ServerlessCluster, Keyspace].map(Rbac.read),
    Rbac.allow(Cluster, ["patch"]),
    Rbac.allow(Keyspace, ["delete"]),
  ],

  apply: Effect.fn("TiDBPool.apply")(function* (given, run) {
    const place = yield* Home.findPlace(given)
    if (!place) return yield* Effect.fail(Home.lostCluster(given))
    const pool = yield* Conventions.withDefaults(given, run, Rules.poolDefaults(place.cluster))
    const template = yield* heldParent(pool, TiDBServerTemplate, pool.spec.template)
    yield* Conventions.refuse([
      ...Rules.checkCluster(pool, place.cluster),
      ...Rules.checkTemplate(template),
      ...Rules.checkWorkers(pool, place.site.type, template),
    ])
    yield* setHold(pool, place.cluster, true)
    yield* Target.awaitServing(place.cluster)

    const home = yield* Home.reach(pool, place)
    yield* run.save({
      instanceId: home.owner.instanceId,
      clusterInstance: place.owner.id,
      dataPlaneNamespace: home.namespace,
    })
    const workers = Blueprint.workersOf(home)
    yield* place.dataPlane.setPools(place.site, home.owner, workers, "grow")
    yield* ensureNamespace(home)
    yield* isolate(home)
    yield* Secrets.ensureSeed(home)
    const expiries = yield* Secrets.ensureCertificates(home, [yield* namePods(home)], run)
    yield* publish(home, template, { expiries, machine: workers[0]?.machineType }, run)
    yield* place.dataPlane.awaitPools(place.site, workers)
    yield* place.dataPlane.setPools(place.site, home.owner, workers, "exact")
  }),

  cleanup: Effect.fn("TiDBPool.cleanup")(function* (pool, run) {
    yield* awaitUnused(ServerlessCluster, { where: { "spec.pool": pool.metadata.name } })
    yield* awaitUnheld(pool)
    yield* removeKeyspaces(pool)
    yield* Conventions.unlessAbandoned(pool, run, "its namespace and machines in the data plane", tearDown(pool))
    const cluster = yield* (yield* Kube).live.get(Cluster, pool.spec.cluster)
    if (cluster) yield* setHold(pool, cluster, false)
  }),
})

/** It only checks the template, and keeps it for as long as a pool is made from it. */
export const templateController: Controller.Controller<Kube | Installation> = Controller.make(TiDBServerTemplate, {
  ...Home.conventions<TiDBServerTemplate>(() => undefined),
  permissions: [Rbac.read(TiDBPool)],
  apply: (template) => Conventions.refuse(Rules.checkTemplate(template)),
  cleanup: ({ metadata }) => awaitUnused(TiDBPool, { where: { "spec.template": metadata.name } }),
})
