import { Kube } from "@infra/core/kube"
import { Effect, Ref } from "effect"
import { StatefulSet } from "../kubernetes/Workloads.js"
import { type Pass, report, type Step } from "./Pass.js"
import type { Status } from "./Status.js"
import { type Component, componentsOf, type Role } from "./TidbCluster.js"

const order: ReadonlyArray<Role> = ["tidb", "tiflash", "tikv", "pd"]

const isWanted = ({ cluster, spec }: Component) =>
  (spec.suspendAction ?? cluster.spec.suspendAction)?.suspendStatefulSet ?? false

/** Only from the phase Normal, and only when the components ahead of it are done. */
export const mayBegin = (component: Component, status: Status): boolean =>
  isWanted(component) &&
  status[component.role]?.phase === "Normal" &&
  componentsOf(component.cluster)
    .filter((other) => isWanted(other) && order.indexOf(other.role) < order.indexOf(component.role))
    .every(({ role }) => status[role]?.phase === "Suspend" && !status[role].statefulSet)

const stopped = { statefulSet: undefined, leader: undefined, members: undefined, stores: undefined }

/** Takes one step of suspending or resuming, and says whether that is all for the component in this pass. */
export const sync = (pass: Pass, component: Component): Step<boolean> =>
  Effect.gen(function* () {
    const { role } = component
    const status = yield* Ref.get(pass.status)
    const { set, pods } = pass.observed[role]
    if (status[role]?.phase !== "Suspend") {
      if (!mayBegin(component, status)) return false
      yield* report(pass, component, { phase: "Suspend" })
    } else if (!isWanted(component)) yield* report(pass, component, { phase: "Normal" })
    else if (set) yield* (yield* Kube).delete(StatefulSet, set)
    else if (pods.length === 0)
      yield* report(pass, component, { ...stopped, synced: role === "tidb" ? undefined : false })
    return true
  })
