import { ConfigMap, Json, Kube, keyOf } from "@infra/core/kube"
import { Controller, Stalled } from "@infra/core/runtime"
import { Effect, Either } from "effect"
import * as Quantity from "../kubernetes/Quantity.js"
import * as Time from "../kubernetes/Time.js"
import { Claim, Pod, Service, StatefulSet, Volume } from "../kubernetes/Workloads.js"
import * as Members from "./Members.js"
import * as Password from "./Password.js"
import * as Spec from "./Spec.js"
import * as Status from "./Status.js"
import { isSuspended, labelsOf, nameOf, type Role, roles, TidbCluster } from "./TidbCluster.js"

const observe = Effect.fnUntraced(function* (cluster: TidbCluster, role: Role) {
  const kube = yield* Kube
  const { namespace } = cluster.metadata
  const set = yield* kube.get(StatefulSet, { namespace, name: nameOf(cluster, role) })
  const query = { namespace, labels: labelsOf(cluster, role) }
  return { set, pods: yield* kube.list(Pod, query), claims: yield* kube.list(Claim, query) }
})

/** Brings one component in line, and says whether the next may follow. */
const syncComponent = Effect.fnUntraced(function* (cluster: TidbCluster, role: Role, run: Controller.PlainRun) {
  const kube = yield* Kube
  const before = yield* observe(cluster, role)
  const configMap = Members.configMapOf(cluster, role)
  if (configMap) yield* kube.apply(ConfigMap, configMap)
  for (const service of Members.servicesOf(cluster, role)) yield* kube.apply(Service, service)

  const wanted = cluster.spec[role].replicas
  const running = before.set?.spec.replicas ?? 0
  const stuck = role === "tikv" && wanted < running && wanted < Spec.copiesOf(cluster.spec)
  if (stuck) yield* run.event({ type: "Warning", reason: "FailedScaleIn", message: "Fewer stores than max-replicas" })
  const replicas = stuck ? Math.min(running, Spec.copiesOf(cluster.spec)) : wanted
  const draft = Members.statefulSetOf(cluster, role, replicas, before.set)
  const observed = { ...before, set: yield* kube.apply(StatefulSet, draft, { drift: "ignore" }) }
  return !stuck && !Status.isRollingOut(observed) && Status.readyCount(observed) > (role === "pd" ? wanted / 2 : 0)
})

/** Stamps the reclaim policy on the PVs, and grows claims. A smaller size is passed over in silence. */
const syncVolumes = Effect.fnUntraced(function* (cluster: TidbCluster, role: Role) {
  const kube = yield* Kube
  const storage = String(cluster.spec[role].requests?.storage)
  const persistentVolumeReclaimPolicy = cluster.spec.pvReclaimPolicy
  const labels = labelsOf(cluster, role)
  for (const claim of yield* kube.list(Claim, { namespace: cluster.metadata.namespace, labels })) {
    const volume = claim.spec.volumeName && (yield* kube.get(Volume, { name: claim.spec.volumeName }))
    if (!volume) continue
    const stamp = { metadata: { labels }, spec: { persistentVolumeReclaimPolicy } }
    if (!Json.contains(volume, stamp)) yield* kube.patch(Volume, volume, stamp)
    if (
      claim.status?.phase === "Bound" &&
      Quantity.parse(storage) > Quantity.parse(claim.spec.resources.requests.storage)
    ) {
      yield* kube.patch(Claim, claim, { spec: { resources: { requests: { storage } } } })
    }
  }
})

/** One pass, which stops at the first component that has to be waited for. */
const sync = Effect.fnUntraced(function* (cluster: TidbCluster, run: Controller.PlainRun) {
  for (const role of roles.toReversed().filter((role) => isSuspended(cluster, role))) {
    const { set, pods } = yield* observe(cluster, role)
    if (set) yield* (yield* Kube).delete(StatefulSet, set)
    if (pods.length > 0) return
  }
  for (const role of roles.filter((role) => !isSuspended(cluster, role))) {
    const mayGoOn = yield* syncComponent(cluster, role, run)
    yield* syncVolumes(cluster, role)
    if (!mayGoOn) return
  }
})

/** Upstream decodes all TidbClusters as one list, so one unreadable config stops it for every one of them. */
const checkReadable = Effect.gen(function* () {
  for (const { metadata, spec } of yield* (yield* Kube).list(TidbCluster)) {
    const [problem] = Spec.unreadable(spec)
    if (problem) return yield* new Stalled({ reason: "FailedList", message: `${keyOf(metadata)}: ${problem}` })
  }
})

const checkValid = (cluster: TidbCluster) => {
  const problems = Spec.problems(cluster.spec)
  return problems.length > 0 ? new Stalled({ reason: "FailedValidation", message: problems.join("; ") }) : Effect.void
}

const initializePassword = (cluster: TidbCluster) =>
  Status.remembered(cluster).tidb?.passwordInitialized
    ? Effect.succeed(true)
    : cluster.spec.tidb.initializer?.createPassword
      ? Password.initialize(cluster)
      : Effect.succeed(false)

/** The TiDB Operator stand-in. Kubernetes' own StatefulSet controller and scheduler make and place the pods. */
export const controller: Controller.Controller<Kube> = Controller.plain(TidbCluster, {
  name: "tidb-operator",
  backoff: { first: "250 millis", max: "10 seconds" },
  reconcile: Effect.fnUntraced(function* (found, run) {
    const kube = yield* Kube
    if (found.metadata.deletionTimestamp) return
    yield* Effect.tapErrorTag(Effect.all([checkReadable, checkValid(found)]), "Stalled", ({ reason, message }) =>
      run.event({ type: "Warning", reason, message }),
    )
    const spec = Spec.writtenBack(found.spec)
    const cluster = Json.contains(found.spec, spec) ? found : yield* kube.patch(TidbCluster, found, { spec })

    // Status is saved even when the pass failed.
    const pass = yield* Effect.either(
      Effect.zipRight(cluster.spec.paused ? Effect.void : sync(cluster, run), initializePassword(cluster)),
    )
    const passwordInitialized = Either.getOrElse(
      pass,
      () => Status.remembered(cluster).tidb?.passwordInitialized ?? false,
    )
    const observed = yield* Effect.all({
      pd: observe(cluster, "pd"),
      tikv: observe(cluster, "tikv"),
      tidb: observe(cluster, "tidb"),
    })
    const change = Json.diff(
      cluster.status,
      Status.statusOf(cluster, observed, { passwordInitialized, now: yield* Time.now }),
    )
    if (change !== undefined) yield* kube.patchStatus(TidbCluster, cluster, change)
    yield* pass
  }),
})
