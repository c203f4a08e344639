import { Effect } from "effect"
import { Cloud } from "../../../ports/Cloud.js"
import { Database } from "../../../ports/Database.js"
import type { Instance } from "../../../ports/database/Instance.js"
import { Stalled } from "../../../runtime/Outcome.js"
import { refuse } from "../../Conventions.js"
import { StorageClass, Volume, VolumeClaim } from "../Kinds.js"
import { claimPrefixOf, namespaceOf } from "../Layout.js"
import type { Scene, Task } from "../Scene.js"
import { titles } from "./Progress.js"
import { entriesOf, type Shape } from "./Shape.js"

// What only the data plane, the cloud or the database can tell to be unsafe.

/** TiFlash holds only copies. */
const keepers = ["pd", "tikv"] as const

const lost = (message: string) => new Stalled({ reason: "DataLost", message, recheck: "2 minutes" })

/** Fails if a volume of a Cluster that has been in use is gone, since a node that starts would get an empty one. */
export const guardData = (scene: Scene): Task =>
  Effect.gen(function* () {
    const { cluster, owner, plane, region, run } = scene
    if (!cluster.status.binding) return
    const namespace = namespaceOf(owner)
    const volumes = yield* plane.list(Volume, { where: { "spec.claimRef.namespace": namespace } })
    const of = (component: "pd" | "tikv") =>
      volumes.filter(({ spec }) => spec.claimRef?.name.startsWith(claimPrefixOf(component)))

    // The operator sets a volume to Delete before it lets go of it, other than a failed PD member's.
    const orphan = of("tikv").find(
      ({ spec, status }) => status?.phase === "Released" && spec.persistentVolumeReclaimPolicy === "Retain",
    )
    if (orphan) {
      return yield* lost(
        `The claim ${namespace}/${orphan.spec.claimRef?.name} in the data plane was deleted. Its volume ${orphan.metadata.name} is retained: bind it again, or set its reclaim policy to Delete to go on without it`,
      )
    }
    const claims = yield* plane.listMetadata(VolumeClaim, { namespace })
    const bare = keepers.find((component) => !claims.some(({ name }) => name.startsWith(claimPrefixOf(component))))
    if (bare) {
      return yield* lost(
        `${titles[bare]}'s claims in the data plane's namespace ${namespace} are gone, and an empty database will not be put in their place. Recover them, or delete this Cluster`,
      )
    }

    // During a step there may be volumes too new for the cloud to show.
    if (cluster.status.step) return
    const ids = keepers
      .flatMap(of)
      .flatMap(({ spec, status }) => (status?.phase === "Bound" && spec.csi?.volumeHandle) || [])
    const check = Effect.gen(function* () {
      const missing = yield* (yield* scene.account).missingVolumes({ region, ids })
      if (missing.length === 0) return
      return yield* lost(
        `The volumes ${missing.slice(0, 10).join(", ")} are gone from the cloud, and are not replaced by empty ones. Restore them, or delete their claims and PersistentVolumes to go on without them`,
      )
    })
    yield* (yield* Cloud).inspect(owner, { purpose: "volumes", about: [ids, cluster.spec.paused] }, check, run)
  })

/** The operator would skip the volumes of a class that can't grow, and say so only in its log. */
export const guardGrowth = ({ plane }: Scene, from: Shape, to: Shape): Task =>
  Effect.forEach(
    entriesOf(to),
    ([component, { storage, volumeClass = "" }]) =>
      Effect.gen(function* () {
        const before = entriesOf(from).find(([other]) => other === component)?.[1].storage
        if (before === undefined || before === storage) return
        if ((yield* plane.get(StorageClass, { name: volumeClass }))?.allowVolumeExpansion) return
        const problem = `must stay ${before}: the storage class ${volumeClass} does not allow volume expansion`
        yield* refuse([{ field: `spec.${component}.storage`, value: storage, problem }])
      }),
    { discard: true },
  )

/** A store whose tables have nowhere to go stays Offline for good, and holds up all else. */
export const guardTiFlash = (instance: Instance, from: Shape, to: Shape): Task =>
  Effect.gen(function* () {
    const left = to.tiflash?.replicas ?? 0
    if (left >= (from.tiflash?.replicas ?? 0)) return
    const [table] = (yield* (yield* Database).tiflashReplicas(instance)).toSorted((a, b) => b.count - a.count)
    if (!table || table.count <= left) return
    const message = `spec.tiflash.replicas: ${left}: must be at least ${table.count}, the TiFlash replicas of the table with id ${table.tableId}. Find such tables in information_schema.tiflash_replica, and lower them with ALTER TABLE ... SET TIFLASH REPLICA`
    return yield* new Stalled({ reason: "TiFlashInUse", message, recheck: "1 minute" })
  })
