import { Kube, type KubeError } from "@infra/core/kube"
import { Effect } from "effect"
import * as PdData from "../tidb/PdData.js"
import { clusterRefOf, Restore } from "./Kinds.js"
import { hasEnded, holds } from "./Reports.js"

/** What BR has registered with a cluster's PD, where the other tools look for it. */
interface Tasks {
  /** A paused one counts. */
  readonly logBackups: ReadonlyArray<string>
  readonly restoring: boolean
}

export const of = (address: PdData.Address): Effect.Effect<Tasks, KubeError, Kube> =>
  Effect.gen(function* () {
    const task = (yield* PdData.read(address))?.logTask
    const restoring = (yield* (yield* Kube).list(Restore)).some((restore) => {
      const { namespace, name } = clusterRefOf(restore)
      const isHere = namespace === address.namespace && name === address.instance
      return isHere && holds(restore.status, "Running") && !hasEnded(restore)
    })
    return { logBackups: task ? [task.name] : [], restoring }
  })
