import { Kube } from "@infra/core/kube"
import { Waiting } from "@infra/core/runtime"
import { Effect } from "effect"
import * as Time from "../kubernetes/Time.js"
import { Claim, StatefulSet } from "../kubernetes/Workloads.js"
import { claimsOf, deferAnnotation, isLeftover } from "./Observed.js"
import { type Pass, type Step, tellPd } from "./Pass.js"
import * as Pd from "./Pd.js"
import { type Component, isStore, podNameOf } from "./TidbCluster.js"

/** A new pod must not start on the data of one that has left the cluster. */
const clearPlace = Effect.fnUntraced(function* (pass: Pass, { role }: Component, podName: string) {
  const leftovers = claimsOf(pass.observed[role], podName).filter(isLeftover)
  for (const claim of leftovers) yield* (yield* Kube).delete(Claim, claim)
  if (leftovers.length > 0) return yield* new Waiting({ reason: "OldClaims", message: `${podName} has old claims` })
})

/** Waits until the pod has no store but a tombstone. One that never joined has nothing to wait for. */
const drain = Effect.fnUntraced(function* (pass: Pass, pd: Pd.State, { role }: Component, podName: string) {
  const observed = pass.observed[role]
  const stores = Pd.storesOf(pd, role)
  const store = stores.find((store) => store.podName === podName)
  const remaining = Pd.upCount(pd, role, observed) - (store && Pd.stateOf(pd, store, observed) === "Up" ? 1 : 0)
  if (role === "tikv" && stores.length > 0 && remaining < pd.copies) {
    const refusal = { reason: "FailedScaleIn", message: `Without ${podName}, fewer stores are Up than max-replicas` }
    yield* pass.run.event({ type: "Warning", ...refusal })
    return yield* new Waiting(refusal)
  }
  if (!store) return
  if (store.stage === "Serving") yield* tellPd(pass, (state) => Pd.withStoreOffline(state, store.id))
  return yield* new Waiting({ reason: "Draining", message: `The store of ${podName} is still in the cluster` })
})

const retire = Effect.fnUntraced(function* (pass: Pass, pd: Pd.State, component: Component, podName: string) {
  const { role } = component
  if (isStore(role)) yield* drain(pass, pd, component, podName)
  const metadata = { annotations: { [deferAnnotation]: Time.format(pass.now) } }
  for (const claim of claimsOf(pass.observed[role], podName)) {
    if (!isLeftover(claim)) yield* (yield* Kube).patch(Claim, claim, { metadata })
  }
  if (role === "pd") yield* tellPd(pass, (state) => Pd.withoutMember(state, podName))
})

/** Adds or removes one pod on the way to `desired`. */
export const step = (pass: Pass, component: Component, set: StatefulSet, desired: number): Step =>
  Effect.gen(function* () {
    const { replicas } = set.spec
    if (!pass.pd) return yield* new Waiting({ reason: "PdNotSynced", message: "Scaling needs PD" })
    // Until the last step has been carried out, its pod and claims may be missing from what this pass has seen.
    if (set.status?.observedGeneration !== set.metadata.generation) {
      return yield* new Waiting({ reason: "Scaling", message: `${set.metadata.name} has not caught up` })
    }
    if (desired > replicas) yield* clearPlace(pass, component, podNameOf(component, replicas))
    else yield* retire(pass, pass.pd, component, podNameOf(component, replicas - 1))
    // The StatefulSet's controller writes its status all the while, and a step must not be left half done for that.
    const body = { spec: { replicas: replicas + Math.sign(desired - replicas) } }
    const kube = yield* Kube
    yield* kube.patch(StatefulSet, (yield* kube.live.get(StatefulSet, set.metadata)) ?? set, body)
  })
