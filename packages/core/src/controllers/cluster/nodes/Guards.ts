import { Effect } from "effect"
import { contains } from "../../../kube/Json.js"
import { Database } from "../../../ports/Database.js"
import type { Instance } from "../../../ports/database/Instance.js"
import { Stalled } from "../../../runtime/Outcome.js"
import { refuse } from "../../Conventions.js"
import { StorageClass, TidbCluster } from "../Kinds.js"
import type { Scene, Task } from "../Scene.js"
import type { Observed } from "./Progress.js"
import { safeguards } from "./Render.js"
import { entriesOf, type Shape } from "./Shape.js"

// What only the data plane or the database can tell to be unsafe.

/** We never compare the whole of a TidbCluster with ours, but these few fields we do. */
export const restoreSafeguards: (scene: Scene, observed: Observed) => Task = Effect.fnUntraced(function* (
  { plane, run },
  { tidb },
) {
  if (contains(tidb.spec, safeguards)) return
  yield* plane.patch(TidbCluster, tidb, { spec: safeguards })
  yield* run.event({
    type: "Warning",
    reason: "Repaired",
    message: "The TidbCluster's Service or reclaim policy had been edited",
  })
})

/** The operator would skip the volumes of a class that can't grow, and say so only in its log. */
export const guardGrowth = ({ plane }: Scene, from: Shape, to: Shape): Task =>
  Effect.forEach(
    entriesOf(to),
    ([component, { storage, volumeClass = "" }]) =>
      Effect.gen(function* () {
        const before = component === "tidb" ? undefined : from[component]?.storage
        if (before === undefined || before === storage) return
        if ((yield* plane.get(StorageClass, { name: volumeClass }))?.allowVolumeExpansion) return
        const problem = `must stay ${before}: the storage class ${volumeClass} does not allow volume expansion`
        yield* refuse([{ field: `spec.${component}.storage`, value: storage, problem }])
      }),
    { discard: true },
  )

/** A store whose tables have nowhere to go stays Offline for good, and holds up all else. */
export const guardTiFlash: (instance: Instance, from: Shape, to: Shape) => Task = Effect.fnUntraced(
  function* (instance, from, to) {
    const left = to.tiflash?.replicas ?? 0
    if (left >= (from.tiflash?.replicas ?? 0)) return
    const [table] = (yield* (yield* Database).tiflashReplicas(instance)).toSorted((a, b) => b.count - a.count)
    if (!table || table.count <= left) return
    const message = `spec.tiflash.replicas: ${left}: must be at least ${table.count}, the TiFlash replicas of the table with id ${table.tableId}. Find such tables in information_schema.tiflash_replica, and lower them with ALTER TABLE ... SET TIFLASH REPLICA`
    return yield* new Stalled({ reason: "TiFlashInUse", message, recheck: "1 minute" })
  },
)
