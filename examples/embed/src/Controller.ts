import { randomBytes } from "node:crypto"
import { Controller, Json, Kind, Kube, Rbac, Secret, Stalled, secretData, secretValue } from "@infra/core"
import { Effect } from "effect"
import { ApiKey } from "./ApiKey.js"
import { Gateway } from "./Gateway.js"

export const controller = Controller.make(ApiKey, {
  permissions: [Rbac.write(Secret)],

  apply: Effect.fn("ApiKey.apply")(function* (key) {
    const secret = yield* ensureSecret(key)
    const grant = { tokenDigest: Json.digest(secretValue(secret, "token") ?? ""), scopes: key.spec.scopes }
    const gateway = yield* Gateway
    if (!Json.equals(yield* gateway.find(key.metadata.uid), grant)) yield* gateway.allow(key.metadata.uid, grant)
    return { secretName: secret.metadata.name }
  }),

  // The Secret goes by itself, with its owner.
  cleanup: (key) => Effect.flatMap(Gateway, (gateway) => gateway.revoke(key.metadata.uid)),
})

const ensureSecret = Effect.fn(function* (key: ApiKey) {
  const kube = yield* Kube
  const ref = { namespace: key.metadata.namespace, name: `${key.metadata.name}-token` }
  // The read is tracked, so deleting the Secret runs this again, and so rotates the token.
  const secret = yield* kube.get(Secret, ref)
  if (!secret) {
    const metadata = { ...ref, ownerReferences: [Kind.controllerReference(ApiKey, key)] }
    return yield* kube.create(Secret, { metadata, data: secretData({ token: randomBytes(32).toString("hex") }) })
  }
  if (secret.metadata.ownerReferences?.some(({ uid }) => uid === key.metadata.uid)) return secret
  return yield* new Stalled({ reason: "NameTaken", message: `The Secret ${ref.name} is not this key's; remove it` })
})
