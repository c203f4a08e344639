import { Kube, Secret } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Effect } from "effect"
import * as Finalizers from "../kubernetes/Finalizers.js"
import { CredentialsBinding, Shoot } from "./Kinds.js"

/** Holds a binding until no Shoot uses it. */
export const bindings: Controller.Controller<Kube> = Controller.plain(CredentialsBinding, {
  reconcile: Effect.fnUntraced(function* (binding) {
    const { namespace, name, deletionTimestamp } = binding.metadata
    const users = yield* (yield* Kube).list(Shoot, { namespace, where: { "spec.credentialsBindingName": name } })
    yield* Finalizers.set(CredentialsBinding, binding, "gardener", !deletionTimestamp || users.length > 0)
  }),
})

/** Holds a Secret while a binding names it. */
export const secrets: Controller.Controller<Kube> = Controller.plain(Secret, {
  reconcile: Effect.fnUntraced(function* (secret) {
    const where = { "credentialsRef.name": secret.metadata.name, "credentialsRef.namespace": secret.metadata.namespace }
    const users = yield* (yield* Kube).list(CredentialsBinding, { where })
    yield* Finalizers.set(Secret, secret, "gardener.cloud/gardener", users.length > 0)
  }),
})
