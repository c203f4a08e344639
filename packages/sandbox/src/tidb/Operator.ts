import { Json, Kube, keyOf } from "@infra/core/kube"
import { Controller, Stalled } from "@infra/core/runtime"
import { Effect, Ref } from "effect"
import * as Time from "../kubernetes/Time.js"
import * as Claims from "./Claims.js"
import * as Components from "./Components.js"
import * as Pass from "./Pass.js"
import * as Spec from "./Spec.js"
import * as Status from "./Status.js"
import { componentsOf, TidbCluster } from "./TidbCluster.js"

/** Stops at the first wait, so volumes grow only when no component has one. What left the spec is left as it is. */
const sync = Effect.fnUntraced(function* (pass: Pass.Pass) {
  const components = componentsOf(pass.cluster)
  yield* Claims.stamp(pass)
  for (const component of components) yield* Components.sync(pass, component)
  yield* Claims.reclaim(pass)
  for (const component of components) yield* Claims.grow(pass, component)
})

/** As upstream, this puts the status on the latest object, whose spec may be newer than the one that it describes. */
const save = Effect.fnUntraced(function* ({ cluster, status, now, run }: Pass.Pass) {
  const kube = yield* Kube
  const change = Json.diff(cluster.status, Status.withCondition(cluster, yield* Ref.get(status), Time.format(now)))
  const latest = yield* kube.get(TidbCluster, cluster.metadata)
  if (change === undefined || latest?.metadata.uid !== cluster.metadata.uid) return
  yield* kube.patchStatus(TidbCluster, latest, change)
  // The next step may hang on this status, and our own write does not wake us.
  yield* run.recheck(0)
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

    const pass = yield* Pass.begin(cluster, run)
    const outcome = yield* Effect.either(sync(pass))
    yield* save(pass)
    yield* outcome
  }),
})
