import {
  type DataPlaneCall,
  Json,
  type Kind,
  Kube,
  keyOf,
  Owner,
  type Ref,
  Secret,
  Stalled,
  secretData,
  secretValue,
  Waiting,
} from "@infra/core"
import { Effect } from "effect"
import { awaitGone, confirmOwn, findOwn, type Garden } from "./Garden.js"
import { CredentialsBinding } from "./Kinds.js"
import type { Plan } from "./Plan.js"

const copyOf = (source: Secret, { provider }: Plan) =>
  Effect.forEach(Object.entries(provider.secretKeys), ([key, spellings]) => {
    const value = [key, ...spellings].map((name) => secretValue(source, name)?.trim()).find(Boolean)
    const message = `The Provider's Secret ${keyOf(source.metadata)} needs the key ${key}`
    return value ? Effect.succeed([key, value] as const) : new Stalled({ reason: "InvalidSecret", message })
  }).pipe(Effect.map((entries) => secretData(Object.fromEntries(entries))))

/** Copies the Provider's credentials into the garden and binds them. Each Network has its own, so none outlives it. */
export const ensureBinding = (garden: Garden, plan: Plan): DataPlaneCall<void> =>
  Effect.gen(function* () {
    const { ref, settings, site } = plan
    if (!settings.secretRef) return
    const metadata = { ...ref, labels: Owner.labelsOf(site.owner) }
    const source = yield* (yield* Kube).get(Secret, settings.secretRef)
    const copy = yield* findOwn(garden, Secret, ref, site.owner)
    if (source) {
      const data = yield* copyOf(source, plan)
      if (!copy) yield* garden.client.create(Secret, { metadata, type: "Opaque", data })
      else if (!Json.contains(copy.data, data)) yield* garden.client.patch(Secret, copy, { data })
    } else if (!copy) {
      const message = `The Provider's Secret ${keyOf(settings.secretRef)} does not exist; create it`
      return yield* new Waiting({ reason: "SecretNotFound", message })
    }
    if (yield* findOwn(garden, CredentialsBinding, ref, site.owner)) return
    yield* garden.client.create(CredentialsBinding, {
      metadata,
      provider: { type: plan.provider.type },
      credentialsRef: { apiVersion: "v1", kind: "Secret", namespace: garden.namespace, name: ref.name },
    })
  })

/** For after the Shoot has gone, since Gardener needs the credentials to take it down. */
export const removeBinding = (garden: Garden, ref: Ref, owner: Owner.Owner): DataPlaneCall<void> => {
  const remove = <Body, Input>(kind: Kind.Kind<Body, Input>) =>
    Effect.gen(function* () {
      const found = yield* confirmOwn(garden, kind, ref, owner)
      if (!found) return
      yield* garden.client.delete(kind, found)
      const message = `Waiting for Gardener to release the ${kind.kind} ${ref.name}`
      yield* awaitGone(garden, kind, { ref, owner }, () => new Waiting({ reason: "ShootDeleting", message }))
    })
  return Effect.zipRight(remove(CredentialsBinding), remove(Secret))
}
