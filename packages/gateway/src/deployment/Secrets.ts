import { Json, Kube, Secret, Stalled, type StringMap, secretData, secretValue, Waiting } from "@infra/core"
import { Certificates, OwnSecret, Terms, Tokens, timestamp } from "@infra/core/internal"
import { audienceOf, copies, type Home } from "@infra/serverless/internal"
import { Clock, Effect } from "effect"
import { metadataOf, type Scene, type Settings } from "./Scene.js"

// What the gateways' pods mount. They read it again by themselves, so no renewal restarts them.

export const secrets = {
  authority: "gateway-ca",
  serving: "gateway-tls",
  given: "gateway-http-tls",
  credentials: "gateway-credentials",
} as const

const marks = { issuedFor: "gateway.pingcap.com/issued-for", renewAt: "gateway.pingcap.com/renew-at" } as const

const find = (scene: Scene, name: string) => scene.plane.get(OwnSecret, metadataOf(scene, name))

const store = (
  scene: Scene,
  name: string,
  read: OwnSecret | undefined,
  { values, annotations }: { readonly values: StringMap; readonly annotations?: StringMap },
) => {
  const draft = { metadata: { ...metadataOf(scene, name), annotations }, data: secretData(values) }
  if (!read) return scene.plane.create(OwnSecret, draft)
  return Json.contains(read, draft) ? Effect.succeed(read) : scene.plane.patch(OwnSecret, read, draft)
}

/**
 * Keeps a certificate for these hosts, and gives its CA. That is the Gateway's own, since PD and TiKV trust all that the
 * Cluster's has signed; and it is renewed with the key that it has, so that clients with the old one go on working.
 */
export const ensureCertificate = (scene: Scene, hosts: ReadonlyArray<string>): Home.Task<string> =>
  Effect.gen(function* () {
    const [now, { terms, renewalOf, periodOf, contentOf }] = [yield* Clock.currentTimeMillis, Terms]
    const issuerOf = (secret: OwnSecret | undefined) =>
      Certificates.issuer(scene.home.namespace, secretValue(secret, "tls.key"))
    let authority = yield* find(scene, secrets.authority)
    if (now >= renewalOf(authority, terms.authority)) {
      const period = periodOf(terms.authority, now)
      authority = yield* store(
        scene,
        secrets.authority,
        authority,
        contentOf(yield* Certificates.authority(period, issuerOf(authority)), period.notAfter),
      )
    }
    const [leaf, ca] = [yield* find(scene, secrets.serving), secretValue(authority, "tls.crt") ?? ""]
    const issuedFor = Json.digest([hosts, ca])
    if (now >= renewalOf(leaf, terms.leaf) || leaf?.metadata.annotations?.[marks.issuedFor] !== issuedFor) {
      const period = periodOf(terms.leaf, now)
      const pair = yield* Certificates.leaf(
        { name: secrets.serving, hosts, client: false, ...period },
        issuerOf(authority),
      )
      const { values, annotations } = contentOf(pair, period.notAfter)
      yield* store(scene, secrets.serving, leaf, {
        values,
        annotations: { ...annotations, [marks.issuedFor]: issuedFor },
      })
    }
    return ca
  })

/** Copies the HTTP door's certificate from the control plane, if one is named. */
export const syncGiven = (scene: Scene): Home.Task =>
  Effect.gen(function* () {
    const [ref, copy] = [scene.gateway.spec.http.certificateSecretRef, yield* find(scene, secrets.given)]
    if (!ref) return copy && (yield* scene.plane.delete(OwnSecret, copy))
    const source = yield* (yield* Kube).get(Secret, ref)
    const [cert, key] = ["tls.crt", "tls.key"].map((name) => secretValue(source, name))
    if (!cert || !key)
      return yield* new Stalled({
        reason: "SecretNotFound",
        message: `The Secret ${ref.namespace}/${ref.name} must exist, with tls.crt and tls.key`,
      })
    yield* store(scene, secrets.given, copy, { values: { "tls.crt": cert, "tls.key": key } })
  })

/** So long can the manager be down, less a quarter, and be asked again at once when it is back. */
const tokenSeconds = 86_400

/** A token that is good for this pool's routes only, and the CAs of the manager and of the pool's TiDB pods. */
export const ensureCredentials = (scene: Scene, { account, managerCa }: Settings): Home.Task =>
  Effect.gen(function* () {
    const [now, stored] = [yield* Clock.currentTimeMillis, yield* find(scene, secrets.credentials)]
    const backendCa = secretValue(yield* find(scene, copies.server), "ca.crt")
    if (!backendCa)
      return yield* new Waiting({ reason: "TiDBPoolNotReady", message: "Waiting for the certificates of its pool" })
    const unreadable = ({ message }: Error) =>
      new Stalled({ reason: "ManagerMisconfigured", message, recheck: "1 minute" })
    const authorities = { "backend-ca.crt": backendCa, "manager-ca.crt": yield* Effect.mapError(managerCa, unreadable) }
    // A ServiceAccount that is made anew voids the old one's tokens.
    const { metadata } = yield* (yield* Kube).api.get(Tokens.ServiceAccount, account)
    const { [marks.renewAt]: renewAt = "", [marks.issuedFor]: issuedFor } = stored?.metadata.annotations ?? {}
    if (secretValue(stored, "token") && issuedFor === metadata.uid && now < Date.parse(renewAt)) {
      yield* store(scene, secrets.credentials, stored, { values: authorities })
      return yield* scene.run.recheck(Math.min(Date.parse(renewAt) - now, 3_600_000))
    }
    const request = { audiences: [audienceOf(scene.gateway.spec.pool)], expirationSeconds: tokenSeconds }
    const { token, expirationTimestamp } = yield* Tokens.requestToken(yield* Kube, account, request)
    const quarter = (expirationTimestamp.getTime() - now) / 4
    const annotations = { [marks.issuedFor]: metadata.uid, [marks.renewAt]: timestamp(now + quarter) }
    yield* store(scene, secrets.credentials, stored, { values: { ...authorities, token }, annotations })
    yield* scene.run.recheck(Math.min(quarter, 3_600_000))
  })
