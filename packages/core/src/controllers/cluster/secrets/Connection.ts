import { Effect } from "effect"
import { Cluster } from "../../../api/Cluster.js"
import { Namespace, Secret, secretData, secretValue } from "../../../kube/Builtin.js"
import type { KubeError } from "../../../kube/Errors.js"
import { contains } from "../../../kube/Json.js"
import { controllerReference } from "../../../kube/Kind.js"
import { Kube } from "../../../kube/Kube.js"
import type { HasMetadata, Ref } from "../../../kube/Meta.js"
import { labelsOf, type Owner, owns } from "../../../ports/Owner.js"
import { Stalled, Waiting } from "../../../runtime/Outcome.js"
import { OwnSecret } from "../Kinds.js"
import { secretNames } from "../Layout.js"
import type { Scene, Task } from "../Scene.js"
import { findSecret } from "./Store.js"

export const connectionRef = ({ metadata }: HasMetadata): Ref => ({
  namespace: metadata.namespace,
  name: `${metadata.name}-connection`,
})

export const ownConnection = (cluster: Cluster, owner: Owner): Effect.Effect<OwnSecret | undefined, KubeError, Kube> =>
  Effect.map(
    Effect.flatMap(Kube, (kube) => kube.get(OwnSecret, connectionRef(cluster))),
    (secret) => (secret && owns(owner, secret) ? secret : undefined),
  )

interface Address {
  readonly host: string
  readonly port: number
  readonly ca: string
}

/** Writes the connection Secret, in the form of the Service Binding specification, and names it in the status. */
export const publishConnection: (scene: Scene, address: Address) => Task = Effect.fnUntraced(function* (
  scene,
  { host, port, ca },
) {
  const { cluster, owner, run } = scene
  // Read here, since this very run may have replaced it.
  const password = secretValue(yield* findSecret(scene, secretNames.rootPassword), "root")
  if (!password) return yield* new Waiting({ reason: "Converging", message: "Waiting for root's Secret" })
  const kube = yield* Kube
  const ref = connectionRef(cluster)
  const draft = {
    metadata: { ...ref, labels: labelsOf(owner), ownerReferences: [controllerReference(Cluster, cluster)] },
    type: "servicebinding.io/mysql",
    data: secretData({ type: "mysql", host, port: `${port}`, username: "root", password, "ca.crt": ca }),
  }
  const existing = (yield* ownConnection(cluster, owner)) ?? (yield* kube.get(Secret, ref))
  if (existing && !owns(owner, existing)) {
    const message = `The Secret ${ref.name} exists and is not this Cluster's; delete or rename it`
    return yield* new Stalled({ reason: "ForeignSecret", message })
  }
  if (!existing && (yield* kube.get(Namespace, { name: ref.namespace ?? "" }))?.metadata.deletionTimestamp) {
    const message =
      "The namespace is being deleted, and took the connection Secret with it. If spec.deletionProtection holds this Cluster, lift it or move the data"
    return yield* new Stalled({ reason: "NamespaceDeleting", message })
  }
  // Applying would take over a Secret that somebody made a moment ago; creating fails instead.
  if (!existing) yield* kube.create(OwnSecret, draft)
  else if (!contains(existing, draft)) yield* kube.patch(OwnSecret, existing, draft)
  yield* run.report({ binding: { name: ref.name } })
})

export const withdrawConnection: (cluster: Cluster, owner: Owner) => Effect.Effect<void, KubeError, Kube> =
  Effect.fnUntraced(function* (cluster, owner) {
    const kube = yield* Kube
    const secret = yield* kube.live.get(OwnSecret, connectionRef(cluster))
    if (secret && owns(owner, secret)) yield* kube.delete(OwnSecret, secret)
  })

/** Keeps a published password current, also while the endpoint that is published with it is in trouble. */
export const republishPassword: (scene: Scene) => Task = Effect.fnUntraced(function* (scene) {
  const published = yield* ownConnection(scene.cluster, scene.owner)
  const password = (yield* findSecret(scene, secretNames.rootPassword))?.data?.root
  if (!published || !password || published.data?.password === password) return
  yield* (yield* Kube).patch(OwnSecret, published, { data: { password } })
})
