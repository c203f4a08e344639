/** One component's part of a pass. */

import { ConfigMap, Kube } from "@infra/core/kube"
import { Waiting } from "@infra/core/runtime"
import { Effect, Ref } from "effect"
import { Service, StatefulSet } from "../kubernetes/Workloads.js"
import * as Failover from "./Failover.js"
import * as Members from "./Members.js"
import { isRollingOut } from "./Observed.js"
import { type Pass, report, type Step, statusOf } from "./Pass.js"
import * as Password from "./Password.js"
import * as Report from "./Report.js"
import * as Scaling from "./Scaling.js"
import * as SmoothUpgrade from "./SmoothUpgrade.js"
import { desiredOf, peersOf } from "./Status.js"
import * as Suspension from "./Suspension.js"
import { type Component, roles } from "./TidbCluster.js"

const awaitOthers = Effect.fnUntraced(function* (pass: Pass, { role }: Component) {
  if (role !== "pd" && !pass.pd) return yield* new Waiting({ reason: "PdNotSynced", message: "PD does not answer" })
  const { tikv } = yield* Ref.get(pass.status)
  if (role === "tidb" && !peersOf("tikv", tikv).some(({ isHealthy }) => isHealthy)) {
    return yield* new Waiting({ reason: "NoStore", message: "No TiKV store is Up" })
  }
})

const initializePassword = Effect.fnUntraced(function* (pass: Pass, tidb: Component) {
  const { cluster, run } = pass
  if (!cluster.spec.tidb.initializer?.createPassword || (yield* statusOf(pass, tidb)).passwordInitialized) return
  const isSet = yield* Effect.catchTag(Password.initialize(cluster), "SandboxError", ({ message }) =>
    Effect.as(Effect.all([Effect.logWarning(message), run.recheck("500 millis")]), false),
  )
  if (isSet) yield* report(pass, tidb, { passwordInitialized: true })
})

/** A new template is held back while a component ahead is changing. That of PD needs PD, or force. */
const mayRollOut = Effect.fnUntraced(function* (pass: Pass, { cluster, role }: Component, set: StatefulSet) {
  const isForced = cluster.metadata.annotations?.["tidb.pingcap.com/force-upgrade"] === "true"
  if (role === "pd") return pass.pd !== undefined || isForced || set.spec.replicas < 2
  const status = yield* Ref.get(pass.status)
  // This goes by status, so a TiFlash that left the spec in mid-change holds the others back for good.
  const phases = roles.slice(0, roles.indexOf(role)).map((ahead) => status[ahead]?.phase)
  return !phases.includes("Scale") && !phases.includes("Upgrade")
})

const rollOut = Effect.fnUntraced(function* (pass: Pass, component: Component, set: StatefulSet) {
  if (!Members.isUpToDate(component, set) && (yield* mayRollOut(pass, component, set))) {
    if (component.role === "tidb") yield* SmoothUpgrade.start(pass, component, set)
    yield* (yield* Kube).apply(StatefulSet, Members.statefulSetOf(component, set.spec.replicas, set))
    yield* report(pass, component, { phase: "Upgrade" })
  } else if (!isRollingOut(set)) return
  return yield* new Waiting({ reason: "RollingOut", message: `The pods of ${set.metadata.name} are being replaced` })
})

const change = Effect.fnUntraced(function* (pass: Pass, component: Component, set: StatefulSet | undefined) {
  const kube = yield* Kube
  // A failure that is noted in this pass gets its pod in the next, once it has been saved.
  const desired = desiredOf(component, yield* statusOf(pass, component))
  if (!set) {
    yield* kube.create(StatefulSet, Members.statefulSetOf(component, desired))
    return yield* report(pass, component, { statefulSet: { replicas: 0 } })
  }
  // TiFlash does not grow from nothing: it starts afresh, with the claim templates that the spec now has.
  if (component.role === "tiflash" && set.spec.replicas === 0 && desired > 0) {
    yield* kube.delete(StatefulSet, set)
    return yield* new Waiting({ reason: "Recreating", message: `${set.metadata.name} is being replaced` })
  }
  yield* Failover.sync(pass, component)
  yield* set.spec.replicas === desired ? rollOut(pass, component, set) : Scaling.step(pass, component, set, desired)
})

/** Refreshes a component's status and, unless the cluster is `paused`, takes one step towards its spec. */
export const sync = (pass: Pass, component: Component): Step =>
  Effect.gen(function* () {
    const kube = yield* Kube
    if (yield* Suspension.sync(pass, component)) return
    yield* awaitOthers(pass, component)
    const { set, ...rest } = pass.observed[component.role]
    if (set) {
      yield* report(pass, component, Report.of(component, yield* statusOf(pass, component), { set, ...rest }, pass))
    }
    if (pass.cluster.spec.paused) return

    const configMap = Members.configMapOf(component)
    if (configMap) yield* kube.apply(ConfigMap, configMap)
    for (const service of Members.servicesOf(component)) yield* kube.apply(Service, service)
    if (component.role === "tidb") yield* initializePassword(pass, component)
    yield* change(pass, component, set)
    if (component.role === "tidb") yield* SmoothUpgrade.finish(pass, component)
  })
