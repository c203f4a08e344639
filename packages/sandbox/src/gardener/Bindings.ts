/** The two kinds of binding, seen alike. */

import { Kube, type KubeError, Secret, type StringMap, secretValue } from "@infra/core/kube"
import { Effect } from "effect"
import { extensionOf } from "../clouds/index.js"
import { Denied, deny } from "./admission/Problems.js"
import { CredentialsBinding, SecretBinding, type ShootSpec } from "./Kinds.js"

interface Binding {
  readonly type: string
  readonly secret: { readonly namespace: string; readonly name: string }
}

export const ofCredentials = ({ provider, credentialsRef }: typeof CredentialsBinding.schema.Type): Binding => ({
  type: provider.type,
  secret: { namespace: credentialsRef.namespace, name: credentialsRef.name },
})

export const ofSecret = ({ provider, secretRef }: typeof SecretBinding.schema.Type, namespace: string): Binding => ({
  type: provider.type,
  secret: { namespace: secretRef.namespace ?? namespace, name: secretRef.name },
})

/** The binding that a Shoot names, read from the server. */
export const namedBy = (spec: ShootSpec, namespace: string): Effect.Effect<Binding, Denied | KubeError, Kube> =>
  Effect.gen(function* () {
    const { live } = yield* Kube
    const name = spec.secretBindingName ?? spec.credentialsBindingName ?? ""
    const found = spec.secretBindingName
      ? yield* live.get(SecretBinding, { namespace, name })
      : yield* live.get(CredentialsBinding, { namespace, name })
    if (found) return "secretRef" in found ? ofSecret(found, namespace) : ofCredentials(found)
    const { kind } = spec.secretBindingName ? SecretBinding : CredentialsBinding
    return yield* new Denied({ code: 500, message: `could not find ${kind} "${name}"` })
  })

/** The values in a binding's Secret, read from the server, once the cloud's extension has found no fault in them. */
export const valuesOf = (binding: Binding): Effect.Effect<StringMap, Denied | KubeError, Kube> =>
  Effect.gen(function* () {
    const extension = yield* extensionOf(binding.type)
    const secret = yield* (yield* Kube).live.get(Secret, binding.secret)
    if (!secret) return yield* new Denied({ code: 403, message: `the Secret "${binding.secret.name}" does not exist` })
    const values = Object.fromEntries(
      Object.keys(secret.data ?? {}).map((key) => [key, secretValue(secret, key) ?? ""]),
    )
    yield* deny(403, extension.secretProblems(values))
    return values
  })
