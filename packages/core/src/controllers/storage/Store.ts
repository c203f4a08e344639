import { Effect } from "effect"
import type { BackupStore } from "../../api/Existing.js"
import { checkWriteGuard } from "../../kube/Api.js"
import type { JsonObject } from "../../kube/Json.js"
import type { Kube } from "../../kube/Kube.js"
import * as Rehearsal from "../../kube/Rehearsal.js"
import { Cloud } from "../../ports/Cloud.js"
import type { CloudAccount, Files } from "../../ports/CloudAccount.js"
import type { Site } from "../../ports/DataPlane.js"
import { ObjectStores } from "../../ports/ObjectStores.js"
import { claimOf, explained, type ProvisionError } from "../../ports/Provision.js"
import { Stalled, Waiting } from "../../runtime/Outcome.js"
import { openAccount } from "../account/Credentials.js"
import { accessTo, keysOf } from "../network/Existing.js"
import { accountOf, placeOf } from "../network/Site.js"

export type StorageCall<A = void> = Effect.Effect<A, ProvisionError, Kube | Cloud>

/** Where a Network's backups go. A prefix has no slash at either end. */
export interface Store {
  readonly bucket: string
  readonly scheme: "s3" | "gs"
  readonly uriOf: (prefix: string) => string
  /** The `s3` or `gcs` field of TiDB Operator's Backup or Restore, without a `secretName`. */
  readonly blockOf: (prefix: string) => JsonObject
  readonly has: (prefix: string, file: string) => StorageCall<boolean>
  /** Writes small files, by their paths below the prefix. */
  readonly put: (prefix: string, files: ReadonlyMap<string, Uint8Array>) => StorageCall
  /** Deletes one batch, and succeeds once a listing shows nothing under the prefix. Until then it is `Waiting`. */
  readonly empty: (prefix: string) => StorageCall
}

/** Refuses a whole bucket, a Cluster's whole folder, and whatever some store could read as a way out of a folder. */
export const checkPrefix = (prefix: string): Effect.Effect<void, Stalled> => {
  const parts = prefix.split("/")
  if (parts.length > 1 && parts.every((part) => /^\w[-\w.]*$/.test(part))) return Effect.void
  const message = `${JSON.stringify(prefix)} is not a folder within a Cluster's part of the bucket`
  return new Stalled({ reason: "InvalidPrefix", message })
}

/** Whether the Network's bucket exists. It fails for one of that name that is somebody else's. */
export const ownsBucket = ({ owner, network }: Site, account: CloudAccount, bucket: string): StorageCall<boolean> =>
  Effect.gen(function* () {
    const resource = account.backupStore(placeOf(network)).resources.find(({ holdsData }) => holdsData)
    if (!resource) return yield* Effect.dieMessage("A backup store has nothing that holds data")
    const claim = claimOf(owner, resource.purpose)
    const found = yield* explained(resource.observe(claim, bucket))
    if (found.length === 0) return false
    if (found.some(({ id, tag }) => id === bucket && tag === claim.tag)) return true
    const message = `The bucket ${bucket} lacks the owner tag of Network ${owner.name}, so it is left alone. If it is ours, set that tag to ${claim.tag}`
    return yield* new Stalled({ reason: "ForeignResource", message, recheck: "2 minutes" })
  })

/** `open` gives undefined for a bucket that has gone. */
const make = (
  { bucket, scheme, blockOf }: Pick<Store, "bucket" | "scheme" | "blockOf">,
  open: StorageCall<Files | undefined>,
): Store => {
  const uriOf = (prefix: string) => `${scheme}://${bucket}/${prefix}`
  const has = (prefix: string, file: string) =>
    explained(Effect.flatMap(open, (files) => files?.has(`${prefix}/${file}`) ?? Effect.succeed(false)))
  const empty = (prefix: string) =>
    Effect.gen(function* () {
      yield* checkPrefix(prefix)
      const files = yield* open
      const removal = files && (yield* files.removalIn(prefix))
      if (!removal) return
      if (yield* Rehearsal.isOn)
        return yield* Rehearsal.note({ action: "delete", place: "cloud", type: "files", name: uriOf(prefix) })
      yield* Effect.zipRight(checkWriteGuard, removal)
      if (!(yield* files.removalIn(prefix))) return
      const message = `Deleting the files in ${uriOf(prefix)}`
      return yield* new Waiting({ reason: "Removing", message, recheck: "1 second" })
    }).pipe(explained)
  const put: Store["put"] = (prefix, contents) =>
    Effect.gen(function* () {
      yield* Effect.zipRight(checkPrefix(prefix), checkWriteGuard)
      const files = yield* open
      if (!files) return yield* new Stalled({ reason: "NoBackupStore", message: `The bucket ${bucket} is gone` })
      yield* Effect.forEach(contents, ([name, content]) => files.put(`${prefix}/${name}`, content), {
        concurrency: 16,
        discard: true,
      })
    }).pipe(explained)
  return { bucket, scheme, uriOf, blockOf, has, put, empty }
}

const tenantsOwn = (site: Site, store: BackupStore): Store => {
  const { bucket, endpoint, region } = store
  // Unless told of another provider, BR asks for the bucket's region in a way that only S3 itself is sure to answer.
  const blockOf = (prefix: string) => ({ s3: { provider: "other", endpoint, region, bucket, prefix } })
  const open = Effect.gen(function* () {
    const access = yield* accessTo(site, store, yield* keysOf(site.network, store))
    return (yield* ObjectStores).filesOf(access)
  })
  return make({ bucket, scheme: "s3", blockOf }, open)
}

/** It calls no cloud until its files are used. */
export const storeOf = (site: Site): StorageCall<Store> =>
  Effect.gen(function* () {
    const { metadata, spec, status } = site.network
    if (spec.existing?.backupStore) return tenantsOwn(site, spec.existing.backupStore)
    if (spec.existing) {
      const message = `Network ${metadata.name} has nowhere to keep backups; set its spec.existing.backupStore`
      return yield* new Stalled({ reason: "NoBackupStore", message })
    }
    const bucket = status.backupStore?.bucket
    if (!bucket)
      return yield* new Waiting({
        reason: "NetworkNotReady",
        message: `Waiting for the bucket of Network ${metadata.name}`,
      })
    const account = yield* accountOf(site)
    const { dialect } = yield* (yield* Cloud).driver(account.spec.cloud)
    const { region } = placeOf(site.network)
    const blockOf = (prefix: string) => dialect.storageBlock({ accountId: account.spec.id, region, bucket, prefix })
    const open = Effect.gen(function* () {
      const opened = yield* openAccount(account)
      return (yield* ownsBucket(site, opened, bucket)) ? opened.filesOf({ region, bucket }) : undefined
    })
    return make({ bucket, scheme: dialect.storageScheme, blockOf }, open)
  })
