import { randomInt } from "node:crypto"
import { Effect, Redacted } from "effect"
import { Cluster } from "../../api/Cluster.js"
import { Namespace, Secret, secretData, secretValue } from "../../kube/Builtin.js"
import type { KubeError } from "../../kube/Errors.js"
import { contains } from "../../kube/Json.js"
import { controllerReference } from "../../kube/Kind.js"
import { Kube, type KubeClient } from "../../kube/Kube.js"
import type { Ref, StringMap } from "../../kube/Meta.js"
import { labelsOf, type Owner, owns } from "../../ports/Owner.js"
import { Stalled } from "../../runtime/Outcome.js"
import * as Certificates from "./Certificates.js"
import { OwnSecret, type TidbCluster } from "./Kinds.js"
import { metadataOf, namespaceOf, secretNames, setNameOf } from "./Layout.js"

export interface Credentials {
  readonly password: Redacted.Redacted
  /** The CA's certificate, in PEM. */
  readonly authority: string
}

// The operator pastes the password into SQL unescaped, and people paste it into shells and URLs.
const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
const newPassword = () => Array.from({ length: 32 }, () => alphabet[randomInt(alphabet.length)]).join("")

const connectionRef = ({ metadata }: Cluster): Ref => ({
  namespace: metadata.namespace,
  name: `${metadata.name}-connection`,
})

const ownConnection = (cluster: Cluster, owner: Owner) =>
  Effect.map(
    Effect.flatMap(Kube, (kube) => kube.get(OwnSecret, connectionRef(cluster))),
    (secret) => (secret && owns(owner, secret) ? secret : undefined),
  )

/** Creates, and never overwrites: on a stale view that is a conflict instead of a lost password or key. */
const once = <E, R>(plane: KubeClient, owner: Owner, name: string, generate: Effect.Effect<StringMap, E, R>) =>
  Effect.gen(function* () {
    const metadata = metadataOf(owner, name)
    const existing = yield* plane.get(OwnSecret, metadata)
    return existing ?? (yield* plane.create(OwnSecret, { metadata, data: secretData(yield* generate) }))
  })

const ensureRootPassword = (cluster: Cluster, owner: Owner, plane: KubeClient, tidb: TidbCluster | undefined) =>
  Effect.gen(function* () {
    const lost = new Stalled({
      reason: "PasswordLost",
      message: `Root's password is set, but its Secrets are gone. Restore ${connectionRef(cluster).name}, or ${secretNames.rootPassword} in the data plane`,
    })
    const recoverOrGenerate = Effect.gen(function* () {
      const published = secretValue(yield* ownConnection(cluster, owner), "password")
      if (published) return { root: published }
      const inUse = tidb?.status?.tidb?.passwordInitialized || cluster.status.binding
      return inUse ? yield* lost : { root: newPassword() }
    })
    const password = secretValue(yield* once(plane, owner, secretNames.rootPassword, recoverOrGenerate), "root")
    return password ? Redacted.make(password) : yield* lost
  })

const ensureCertificates = (owner: Owner, plane: KubeClient) =>
  Effect.gen(function* () {
    const namespace = namespaceOf(owner)
    const asData = ({ certificate, key }: Certificates.KeyPair) => ({ "tls.crt": certificate, "tls.key": key })
    const stored = yield* once(
      plane,
      owner,
      secretNames.authority,
      Effect.map(Certificates.newAuthority(namespace), asData),
    )
    const authority = { certificate: secretValue(stored, "tls.crt") ?? "", key: secretValue(stored, "tls.key") ?? "" }
    const metadata = metadataOf(owner, secretNames.server)
    if (secretValue(yield* plane.get(OwnSecret, metadata), "ca.crt") !== authority.certificate) {
      const service = setNameOf("tidb")
      const server = yield* Certificates.newServer(authority, [
        service,
        `${service}.${namespace}`,
        `${service}.${namespace}.svc`,
      ])
      yield* plane.apply(OwnSecret, {
        metadata,
        data: secretData({ ...asData(server), "ca.crt": authority.certificate }),
      })
    }
    return authority.certificate
  })

/** Root's password and the certificates for MySQL clients, which must be there before TiDB first starts. */
export const ensureCredentials = (
  cluster: Cluster,
  owner: Owner,
  plane: KubeClient,
  tidb: TidbCluster | undefined,
): Effect.Effect<Credentials, Stalled | KubeError, Kube> =>
  Effect.all({ password: ensureRootPassword(cluster, owner, plane, tidb), authority: ensureCertificates(owner, plane) })

/** Writes the connection Secret, in the form of the Service Binding specification, and gives its name. */
export const publishConnection = (
  cluster: Cluster,
  owner: Owner,
  { host, port, password, authority }: Credentials & { readonly host: string; readonly port: number },
): Effect.Effect<string, Stalled | KubeError, Kube> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const ref = connectionRef(cluster)
    const draft = {
      metadata: { ...ref, labels: labelsOf(owner), ownerReferences: [controllerReference(Cluster, cluster)] },
      type: "servicebinding.io/mysql",
      data: secretData({
        type: "mysql",
        host,
        port: `${port}`,
        username: "root",
        password: Redacted.value(password),
        "ca.crt": authority,
      }),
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
    return ref.name
  })

export const withdrawConnection = (cluster: Cluster, owner: Owner): Effect.Effect<void, KubeError, Kube> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const secret = yield* kube.live.get(OwnSecret, connectionRef(cluster))
    if (secret && owns(owner, secret)) yield* kube.delete(OwnSecret, secret)
  })
