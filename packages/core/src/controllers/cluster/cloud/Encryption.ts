import { Effect } from "effect"
import { contains } from "../../../kube/Json.js"
import { Cloud } from "../../../ports/Cloud.js"
import { labelsOf, owns } from "../../../ports/Owner.js"
import { Stalled, Waiting } from "../../../runtime/Outcome.js"
import { accountOf } from "../../network/Site.js"
import { volumeDriverOf } from "../../provider/VolumeDriver.js"
import { StorageClass } from "../Kinds.js"
import { encryptedClassOf } from "../Layout.js"
import { foreign } from "../Namespace.js"
import type { CloudScene, Task } from "../Scene.js"

/** A copy of a class on offer, with the key added. */
const ensureClass = Effect.fnUntraced(function* (
  { cluster, owner, plane, dialect, run }: CloudScene,
  offered: string,
  key: string,
) {
  const name = encryptedClassOf(owner, offered)
  const encryption = dialect.encryptedVolumes(key)
  const existing = yield* plane.get(StorageClass, { name })
  if (existing && !owns(owner, existing)) return yield* foreign("StorageClass", name)
  if (existing && contains(existing.parameters, encryption)) return
  if (existing) {
    const message = `The data plane's StorageClass ${name} encrypts with another key than ${key}, so volumes may need a key that is gone. To go on with the new one, delete that class`
    return yield* new Stalled({ reason: "DataLost", message })
  }
  const model = yield* plane.get(StorageClass, { name: offered })
  if (!model)
    return yield* new Waiting({
      reason: "StorageClassNotFound",
      message: `The data plane has no StorageClass ${offered}`,
    })
  const parameters = { ...model.parameters, ...encryption }
  yield* plane.create(StorageClass, { ...model, metadata: { name, labels: labelsOf(owner) }, parameters })
  if (cluster.status.version)
    yield* run.event({ reason: "StorageClassCreated", message: `Made the StorageClass ${name}, which was missing` })
})

/** The key, its grant to the data plane's volume driver, and storage classes that use it. */
export const ensureEncryption: (scene: CloudScene) => Task = Effect.fnUntraced(function* (scene) {
  const { cluster, owner, site, region, run } = scene
  const { encryption, pd, tikv, tiflash } = cluster.spec
  if (!encryption?.enabled) return
  const account = yield* scene.account
  const user = account.volumeAgent ?? (yield* volumeDriverOf(site, yield* accountOf(site)))
  if (!user) {
    const message = `The key must be granted to the data plane's volume driver, and Provider ${site.provider.metadata.name} does not say who that is. Set its spec.gardener.principal`
    return yield* new Stalled({ reason: "UnknownVolumeDriver", message })
  }
  const blueprint = account.volumeKey({ region, user, key: encryption.keyId })
  const { id } = yield* (yield* Cloud).ensure(owner, blueprint, run)
  yield* run.report({ encryptionKey: id })
  for (const offered of new Set([pd, tikv, tiflash].flatMap((nodes) => nodes?.storageClass ?? []))) {
    yield* ensureClass(scene, offered, id)
  }
})
