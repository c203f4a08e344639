/** The pause of DDL while TiDB's version changes. Only the annotations remember that it has to be ended. */

import { Kube } from "@infra/core/kube"
import { Waiting } from "@infra/core/runtime"
import { Effect } from "effect"
import * as Time from "../kubernetes/Time.js"
import type { StatefulSet } from "../kubernetes/Workloads.js"
import { imageOf } from "./Members.js"
import { type Pass, type Step, statusOf, tellPd } from "./Pass.js"
import { isComplete, peersOf } from "./Status.js"
import { type Component, TidbCluster } from "./TidbCluster.js"

const prefix = "tidb.pingcap.com/smooth-upgrade-"
const pausedAnnotation = `${prefix}ddl-paused`

const annotate = (pass: Pass, values: { source: string; target: string } | undefined) => {
  const annotations = {
    [pausedAnnotation]: values ? "true" : null,
    [`${prefix}source-version`]: values?.source ?? null,
    [`${prefix}target-version`]: values?.target ?? null,
    [`${prefix}started-at`]: values ? Time.format(pass.now) : null,
  }
  return Effect.flatMap(Kube, (kube) => kube.patch(TidbCluster, pass.cluster, { metadata: { annotations } }))
}

const tagOf = (image = "") => image.slice(image.lastIndexOf(":") + 1)
const compare = (a: string, b: string) => a.localeCompare(b, "en", { numeric: true })

/** TiDB has had the switch since v7.4.0, and it is of no use for a downgrade. */
export const pausesDdl = (source: string, target: string): boolean =>
  [source, target].every((version) => /^v\d+\.\d+\.\d+/.test(version)) &&
  compare(source, "v7.4.0") >= 0 &&
  compare(target, source) > 0

/** Comes before TiDB's StatefulSet is given a new template. */
export const start = (pass: Pass, tidb: Component, set: StatefulSet): Step =>
  Effect.gen(function* () {
    const [source, target] = [tagOf(set.spec.template.spec.containers[0]?.image), tagOf(imageOf(tidb))]
    if (tidb.spec.replicas === 0 || !pausesDdl(source, target)) return
    if (!peersOf("tidb", yield* statusOf(pass, tidb)).some(({ isHealthy }) => isHealthy)) {
      return yield* new Waiting({ reason: "NoHealthyTidb", message: "No TiDB server is there to pause DDL" })
    }
    yield* tellPd(pass, (state) => ({ ...state, ddlPaused: true }))
    yield* annotate(pass, { source, target })
  })

export const finish = (pass: Pass, tidb: Component): Step =>
  Effect.gen(function* () {
    const status = yield* statusOf(pass, tidb)
    if (pass.cluster.metadata.annotations?.[pausedAnnotation] !== "true") return
    if (status.phase !== "Normal" || !isComplete(tidb, status)) return
    yield* tellPd(pass, (state) => ({ ...state, ddlPaused: false }))
    yield* annotate(pass, undefined)
  })
