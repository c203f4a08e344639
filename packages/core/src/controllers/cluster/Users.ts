import { Effect } from "effect"
import type { Cluster } from "../../api/Cluster.js"
import { userFinalizer } from "../../api/Names.js"
import { TiCDC } from "../../api/TiCDC.js"
import { Waiting } from "../../runtime/Outcome.js"
import { unlessAbandoned } from "../Conventions.js"
import { awaitNone, awaitUnused } from "../Family.js"
import { jobsOn } from "../turns/Agenda.js"
import { titlesOf } from "../turns/Table.js"
import type { Run, Task } from "./Scene.js"

/** Backups that were asked for in time are still taken. The other jobs end, and take back what they were given. */
const awaitJobs = (cluster: Cluster) =>
  awaitNone(
    (reads) => jobsOn(reads, cluster),
    (jobs) => `Waiting for ${titlesOf(jobs)} to end; deleting that stops it`,
  )

/** Users of kinds that core does not know, such as a TiDBPool. */
const awaitReleased = ({ metadata: { finalizers = [] } }: Cluster) => {
  const users = finalizers.flatMap((name) => (name.startsWith(userFinalizer) ? name.slice(userFinalizer.length) : []))
  const message = `Still used by ${users.join(", ")}; deletion finishes when that is deleted`
  return users.length > 0 ? new Waiting({ reason: "InUse", message }) : Effect.void
}

/** Succeeds when nothing works on the Cluster any more. Jobs that have ended do not hold it. */
export const awaitUsers = (cluster: Cluster, run: Run): Task => {
  const { name, namespace } = cluster.metadata
  const captures = awaitUnused(TiCDC, { namespace, where: { "spec.clusterName": name } })
  return unlessAbandoned(
    cluster,
    run,
    "what still works on it",
    Effect.all([awaitReleased(cluster), awaitJobs(cluster), captures], { discard: true }),
  )
}
