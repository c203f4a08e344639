import { createHmac } from "node:crypto"
import { type Controller, Secret, secretData, secretValue, Waiting } from "@infra/core"
import { ensureGuest, Layout, newPassword, OwnSecret, Terms } from "@infra/core/internal"
import { Effect, Record as Records, Redacted } from "effect"
import { type Home, metadataOf, type Task } from "./Home.js"

const sourceAnnotation = "serverless.pingcap.com/source-version"

/** Keeps a copy of some keys of a Secret of the Cluster's in the pool's namespace, since pods can mount only their own. */
const sync = (home: Home, from: string, to: string, keys: ReadonlyArray<string>): Task =>
  Effect.gen(function* () {
    const { plane, namespace } = home.target
    const [ref, metadata] = [{ namespace, name: from }, metadataOf(home, to)]
    // The cache has no private keys, and only tells when to read.
    const [known, copy] = [yield* plane.get(OwnSecret, ref), yield* plane.get(OwnSecret, metadata)]
    if (known && copy?.metadata.annotations?.[sourceAnnotation] === known.metadata.resourceVersion) return
    const source = yield* plane.live.get(Secret, ref)
    if (!source)
      return yield* new Waiting({ reason: "ClusterNotReady", message: `Waiting for the Cluster's Secret ${from}` })
    const annotations = { [sourceAnnotation]: source.metadata.resourceVersion }
    const draft = {
      metadata: { ...metadata, annotations },
      data: Records.filter(source.data ?? {}, (_, key) => keys.includes(key)),
    }
    yield* copy ? plane.patch(OwnSecret, copy, draft) : plane.create(OwnSecret, draft)
  })

export const copies = { cluster: "cluster-tls", server: "server-tls" } as const

/**
 * What TiDB signs in to PD, TiKV and its tenant's other pods with, and what it shows the gateway. Gives when the two
 * end that it reads only as it starts.
 */
export const ensureCertificates = (
  home: Home,
  hosts: ReadonlyArray<string>,
  run: Controller.PlainRun,
): Task<ReadonlyArray<number>> =>
  Effect.gen(function* () {
    const { target } = home
    const { plane, namespace } = target
    const guest = { name: copies.cluster, hosts: [...hosts, `${Layout.setNameOf("tidb")}.${namespace}.svc`] }
    const authority = yield* ensureGuest(target, metadataOf(home, copies.cluster), guest, run)
    yield* sync(home, Layout.secretNames.server, copies.server, ["ca.crt", "tls.crt", "tls.key"])
    return [authority, yield* plane.get(OwnSecret, { namespace, name: Layout.secretNames.server })].map(Terms.expiryOf)
  })

/** It is kept beside the data, which every pool on the Cluster shares, and where no tenant's pod can mount it. */
const seedRef = ({ target }: Home) => Layout.metadataOf(target.owner, "keyspaces-admin")

export const ensureSeed = (home: Home): Task =>
  Effect.gen(function* () {
    const [{ plane }, metadata] = [home.target, seedRef(home)]
    if (!(yield* plane.get(OwnSecret, metadata)))
      yield* plane.create(OwnSecret, { metadata, data: secretData({ seed: newPassword() }) })
  })

/** The password of our own account in a keyspace. Stored keyspaces depend on this form. */
export const adminPasswordOf = (home: Home, keyspace: string): Task<Redacted.Redacted> =>
  Effect.flatMap(home.target.plane.get(OwnSecret, seedRef(home)), (secret) => {
    const seed = secretValue(secret, "seed")
    return seed
      ? Effect.succeed(Redacted.make(createHmac("sha256", seed).update(keyspace).digest("base64url")))
      : new Waiting({
          reason: "TiDBPoolNotReady",
          message: `Waiting for the Secrets of TiDBPool ${home.pool.metadata.name}`,
        })
  })
