import { Clock, Effect, Redacted } from "effect"
import { isOlder } from "../../../api/Version.js"
import { secretData } from "../../../kube/Builtin.js"
import { contains, type JsonObject } from "../../../kube/Json.js"
import { timestamp } from "../../../kube/Meta.js"
import { Cloud } from "../../../ports/Cloud.js"
import type { Federation, Folder, IdentityKeys } from "../../../ports/CloudAccount.js"
import type { Site } from "../../../ports/DataPlane.js"
import type { Owner } from "../../../ports/Owner.js"
import { OwnSecret } from "../Kinds.js"
import { metadataOf, namespaceOf, secretNames, serviceAccounts, tidbName } from "../Layout.js"
import type { CloudScene, Task } from "../Scene.js"
import { findSecret, storeSecret } from "../secrets/Store.js"

/** The fields of a TidbCluster's component that let its pods act as the Cluster. */
export type PodIdentity = JsonObject

const keyAnnotations = { id: "cloud.pingcap.com/key-id", created: "cloud.pingcap.com/key-created" }

/** For how long a new key may be missing from the cloud's list. */
const settlingMillis = 120_000

const tokenDirectory = "/var/run/secrets/cloud.pingcap.com"

/** Holds the files that lie beside the token. */
const federationSecret = `${tidbName}-federation`

export const folderOf = (owner: Owner, { network }: Site): Folder => ({
  bucket: network.status.backupStore?.bucket ?? "",
  prefix: namespaceOf(owner),
})

/** Nothing in a Shoot injects credentials, so the pod mounts its own token. */
const federated: (scene: CloudScene, federation: Federation) => Task<PodIdentity> = Effect.fnUntraced(function* (
  scene,
  { audience, variables, files },
) {
  const token = { serviceAccountToken: { audience, path: "token", expirationSeconds: 3600 } }
  const stored = files && (yield* findSecret(scene, federationSecret))
  if (files && !contains(stored?.data, secretData(files)))
    yield* storeSecret(scene, federationSecret, stored, { values: files })
  const sources = files ? [token, { secret: { name: federationSecret } }] : [token]
  return {
    env: Object.entries(variables).map(([name, value]) => ({ name, value })),
    additionalVolumes: [{ name: "cloud-token", projected: { sources } }],
    additionalVolumeMounts: [{ name: "cloud-token", mountPath: tokenDirectory, readOnly: true }],
  }
})

/** Leaves one key, the one in the Secret. One whose secret was lost in a crash is of use to nobody, and is revoked. */
const settleKeys = Effect.fnUntraced(function* (scene: CloudScene, keys: IdentityKeys) {
  const secret = yield* scene.plane.live.get(OwnSecret, metadataOf(scene.owner, secretNames.storageKey))
  const { [keyAnnotations.id]: held, [keyAnnotations.created]: created = "" } = secret?.metadata.annotations ?? {}
  const now = yield* Clock.currentTimeMillis
  const listed = yield* keys.list
  for (const { id, active } of listed) if (id !== held || !active) yield* keys.revoke(id)
  const own = listed.find(({ id }) => id === held)
  if (own ? own.active : now < Date.parse(created) + settlingMillis) return
  const key = yield* keys.create
  const annotations = { [keyAnnotations.id]: key.id, [keyAnnotations.created]: timestamp(now) }
  yield* storeSecret(scene, secretNames.storageKey, secret, { values: Redacted.value(key.secret), annotations })
  yield* scene.run.event({ reason: "CloudResourceCreated", message: `Made a new key for ${secretNames.storageKey}` })
})

/**
 * A cloud identity that reaches the Cluster's own folder of the Network's bucket, and nothing else. It gives what the
 * pods of each version need to take it on.
 */
export const ensureIdentity: (
  scene: CloudScene,
  running: string | undefined,
) => Task<(version: string) => PodIdentity> = Effect.fnUntraced(function* (scene, running) {
  const { owner, site, region, plane, run } = scene
  const [cloud, account] = [yield* Cloud, yield* scene.account]
  const folder = folderOf(owner, site)
  const { federationSince: since } = scene.dialect
  const isTooOld = (version = scene.cluster.spec.version) => since !== undefined && isOlder(version, since)
  const issuer = isTooOld() ? undefined : site.network.status.dataPlane?.issuer
  // Through an upgrade, the nodes that have yet to restart still need the key.
  const needsKey = !issuer || isTooOld(running) || isTooOld(scene.cluster.status.version)
  const subjects = Object.values(serviceAccounts).map((name) => `system:serviceaccount:${namespaceOf(owner)}:${name}`)
  const withToken = account.federatedIdentity({ ...folder, issuer: issuer ?? "", subjects })
  const withKey = account.keyedIdentity(folder)
  const secret = yield* findSecret(scene, secretNames.storageKey)

  const token = issuer ? yield* cloud.ensure(owner, withToken, run) : undefined
  const key = needsKey ? yield* cloud.ensure(owner, withKey, run) : undefined
  if (!token) yield* cloud.withdraw(owner, withToken, run)
  if (key) {
    const about = [key.id, secret?.metadata.resourceVersion]
    yield* cloud.inspect(owner, { purpose: "keys", about }, settleKeys(scene, account.keysOf(key.id)), run)
  } else {
    yield* cloud.withdraw(owner, withKey, run)
    if (secret) yield* plane.delete(OwnSecret, secret)
  }
  const secretName = key && secretNames.storageKey
  yield* run.report({ storageAccess: { identity: (key ?? token)?.id, prefix: folder.prefix, secretName } })
  const tokenFile = `${tokenDirectory}/token`
  const federation = issuer && token && account.federation({ region, identity: token.id, issuer, tokenFile })
  const mounts = federation ? yield* federated(scene, federation) : {}
  return (version) => ({ serviceAccount: serviceAccounts.tikv, ...(isTooOld(version) ? {} : mounts) })
})
