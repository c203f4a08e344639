import { Effect } from "effect"
import { isNew } from "../../../kube/Draft.js"
import type { ObjectMeta } from "../../../kube/Meta.js"
import { Cloud } from "../../../ports/Cloud.js"
import { Stalled } from "../../../runtime/Outcome.js"
import { claimedFrom, Volume, VolumeClaim } from "../Kinds.js"
import { claimPrefixOf, namespaceOf } from "../Layout.js"
import { isInCloud, type Scene, type Task } from "../Scene.js"
import { hasPassword } from "../secrets/Password.js"
import type { Absent } from "./Observe.js"
import { type Observed, scaledIn, titles } from "./Progress.js"

// A node whose volume is gone gets an empty one when it starts. So no step starts while that could happen.

/** TiFlash holds only copies. */
const keepers = ["pd", "tikv"] as const

const isOf = (component: (typeof keepers)[number], claim = ""): boolean => claim.startsWith(claimPrefixOf(component))

const isKept = (claim: string | undefined): boolean => keepers.some((component) => isOf(component, claim))

/** A claim that is deleted lasts until its pod stops, and then the data goes. The operator deletes some on purpose. */
const doomed = (claims: ReadonlyArray<ObjectMeta>, { tidb }: Observed | Absent): string | undefined => {
  const failed = Object.entries(tidb?.status?.pd?.failureMembers ?? {}).map(
    ([key, { podName }]) => `pd-${podName ?? key}`,
  )
  const claim = claims.find(
    ({ name, deletionTimestamp, annotations }) =>
      deletionTimestamp && isKept(name) && !annotations?.[scaledIn] && !failed.includes(name),
  )
  return (
    claim &&
    `The claim ${claim.name} is being deleted, so its node would restart on an empty volume. Delete its pod to go on without it`
  )
}

/** The operator sets a volume to Delete before it lets go of it, other than a failed PD member's, which it replaces. */
const orphaned = (
  volumes: ReadonlyArray<Volume>,
  claims: ReadonlyArray<ObjectMeta>,
  { shape }: Observed | Absent,
): string | undefined => {
  const released = volumes.filter(
    ({ spec, status }) => status?.phase === "Released" && spec.persistentVolumeReclaimPolicy === "Retain",
  )
  const members = Array.from({ length: shape?.pd.replicas ?? 0 }, (_, i) => `${claimPrefixOf("pd")}${i}`)
  const pd = members
    .filter((member) => !claims.some(({ name }) => name === member))
    .flatMap((member) => released.find(({ spec }) => spec.claimRef?.name === member) ?? [])
  const volume =
    released.find(({ spec }) => isOf("tikv", spec.claimRef?.name)) ??
    (pd.length > members.length / 2 ? pd[0] : undefined)
  return (
    volume &&
    `The claim ${volume.spec.claimRef?.name} was deleted. Its volume ${volume.metadata.name} is retained: bind it again, or set its reclaim policy to Delete to go on without it`
  )
}

const reborn = (known: string | undefined, id: string | undefined): string | undefined =>
  known && id && known !== id
    ? `PD has started anew as the cluster ${id}, in place of ${known}. Restore its volumes or run pd-recover; or remove status.clusterId to go on`
    : undefined

const bare = (claims: ReadonlyArray<ObjectMeta>): string | undefined => {
  const component = keepers.find((keeper) => !claims.some(({ name }) => isOf(keeper, name)))
  return (
    component &&
    `${titles[component]}'s claims are gone, and an empty database will not be put in their place. Recover them, or delete this Cluster`
  )
}

const lost = (message: string) => new Stalled({ reason: "DataLost", message, recheck: "2 minutes" })

const confirmInCloud = ({ cluster, owner, region, account, run }: Scene, volumes: ReadonlyArray<Volume>) => {
  const ids = volumes.flatMap(
    ({ spec, status }) => (status?.phase === "Bound" && isKept(spec.claimRef?.name) && spec.csi?.volumeHandle) || [],
  )
  const check = Effect.gen(function* () {
    const missing = yield* (yield* account).missingVolumes({ region, ids })
    if (missing.length === 0) return
    return yield* lost(
      `The volumes ${missing.slice(0, 10).join(", ")} are gone from the cloud, and are not replaced by empty ones. Restore them, or delete their claims and PersistentVolumes to go on without them`,
    )
  })
  return Effect.flatMap(Cloud, (cloud) =>
    cloud.inspect(owner, { purpose: "volumes", about: [ids, cluster.spec.paused] }, check, run),
  )
}

export const guardData: (scene: Scene, observed: Observed | Absent) => Task = Effect.fnUntraced(
  function* (scene, observed) {
    if (isNew(observed.tidb)) return
    const { cluster, owner, plane } = scene
    const namespace = namespaceOf(owner)
    const volumes = yield* plane.list(Volume, claimedFrom(namespace))
    const claims = yield* plane.listMetadata(VolumeClaim, { namespace })
    const hasServed = cluster.status.binding !== undefined
    const [known, id] = [cluster.status.clusterId, observed.tidb?.status?.clusterID || undefined]
    const problem =
      doomed(claims, observed) ??
      orphaned(volumes, claims, observed) ??
      reborn(known, id) ??
      (hasServed ? bare(claims) : undefined)
    if (problem) return yield* lost(`In the data plane's namespace ${namespace}: ${problem}`)
    if (id && hasPassword(observed.tidb)) yield* scene.run.report({ clusterId: id })
    // During a step there may be volumes too new for the cloud to show.
    if (hasServed && !cluster.status.step && isInCloud(scene)) yield* confirmInCloud(scene, volumes)
  },
)
