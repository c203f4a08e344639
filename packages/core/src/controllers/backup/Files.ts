import { Effect } from "effect"
import { Backup } from "../../api/Backup.js"
import { Network } from "../../api/Network.js"
import type { Site } from "../../ports/DataPlane.js"
import * as Owner from "../../ports/Owner.js"
import { Stalled } from "../../runtime/Outcome.js"
import { existingParent } from "../Family.js"
import * as Br from "../jobs/Br.js"
import type { Task } from "../jobs/Target.js"
import { siteOf } from "../network/Site.js"
import { type Store, storeOf } from "../storage/Store.js"

/** BR writes this file last, and restores nothing without it. */
export const manifest = "backupmeta"

/** Within its Cluster's folder, which is all that TiKV can write to. Stored Backups depend on this form. */
export const prefixOf = (folder: string, owner: Owner.Owner): string => `${folder}/backups/${Br.nameOf(owner)}`

interface Files {
  readonly site: Site
  readonly store: Store
  readonly prefix: string
}

/**
 * The files that a Backup's status points to, if it has begun. A status can come from a record that its tenant wrote,
 * so it is believed only if it names a bucket of the same namespace and a folder that is named for this very Backup.
 */
export const filesOf = (backup: Backup): Task<Files | undefined> =>
  Effect.gen(function* () {
    const { network, location } = backup.status
    if (!network || !location) return undefined
    const site = yield* siteOf(yield* existingParent(backup, Network, network), existingParent)
    const store = yield* storeOf(site)
    const { bucket, prefix, uri } = location
    const [folder = ""] = prefix.split("/")
    if (bucket === store.bucket && prefix === prefixOf(folder, yield* Owner.of(Backup, backup)))
      return { site, store, prefix }
    const message = `${uri} is not the folder of Backup ${backup.metadata.name} in the bucket of Network ${network}, so it is left alone`
    return yield* new Stalled({ reason: "ForeignLocation", message })
  })
