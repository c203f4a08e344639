import type { CloudCall } from "@infra/core"
import { Effect } from "effect"
import { collect, unlessGone } from "../Service.js"
import type { Session } from "../Session.js"
import { pathOf } from "./Compute.js"

/** A disk or a snapshot. */
interface KeyUser {
  readonly id: string
  readonly deleting: boolean
}

const handle = /^projects\/[-a-z0-9]+\/(zones|regions)\/[-a-z0-9]+\/disks\/[-a-z0-9]+$/

/** An id is the CSI driver's handle, which is the disk's path. Of any other form, nothing can be said. */
export const missing = (session: Session, ids: ReadonlyArray<string>): CloudCall<ReadonlyArray<string>> =>
  Effect.filter(
    ids.filter((id) => handle.test(id)),
    (id) => Effect.map(unlessGone(session.rest.compute.read("disks.get", (send) => send("GET", id))), (disk) => !disk),
    { concurrency: 4 },
  )

/** The project's disks and snapshots that need a version of this key. */
export const encryptedWith = ({ compute, project }: Session, key: string): CloudCall<ReadonlyArray<KeyUser>> =>
  Effect.gen(function* () {
    // Disks come first: a snapshot that is taken just before its disk goes then shows in one list or the other.
    const scopes = yield* compute("disks").read("disks.list", (client, call) =>
      collect(client.aggregatedListAsync({ project }, call)),
    )
    const snapshots = yield* compute("snapshots").read("snapshots.list", (client, call) =>
      collect(client.listAsync({ project }, call)),
    )
    return [
      ...scopes.flatMap(([, { disks }]) => disks ?? []).map((disk) => [disk, disk.diskEncryptionKey] as const),
      ...snapshots.map((snapshot) => [snapshot, snapshot.snapshotEncryptionKey] as const),
    ]
      .filter(([, used]) => `${pathOf(used?.kmsKeyName)}/`.startsWith(`${key}/`))
      .map(([{ name, status }]) => ({ id: name ?? "", deleting: status === "DELETING" }))
  })
