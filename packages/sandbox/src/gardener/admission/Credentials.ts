import { Json, Kube, type KubeError, Secret, type StringMap, secretValue } from "@infra/core/kube"
import { Effect } from "effect"
import { type Binding, CredentialsBinding } from "../Kinds.js"
import { Denied, decode, deny, type Problems, unless } from "./Problems.js"

/** What is wrong with an AWS Secret. No message quotes a value. */
export const problems = (values: StringMap): Problems => [
  ...unless(/^[A-Z0-9]{20}$/.test(values.accessKeyID ?? ""), "accessKeyID: must be 20 capitals or digits"),
  ...unless(/^[A-Za-z0-9/+=]{40}$/.test(values.secretAccessKey ?? ""), "secretAccessKey: must be 40 base64 characters"),
  ...Object.keys(values).flatMap((key) =>
    unless(["accessKeyID", "secretAccessKey", "region"].includes(key), `${key}: is not a key of an AWS Secret`),
  ),
]

/** The access key that a binding leads to, read from the server. */
export const accessKeyOf = ({ credentialsRef }: Binding): Effect.Effect<string, Denied | KubeError, Kube> =>
  Effect.gen(function* () {
    const secret = yield* (yield* Kube).live.get(Secret, credentialsRef)
    if (!secret) return yield* new Denied({ code: 403, message: `the Secret "${credentialsRef.name}" does not exist` })
    const values = Object.fromEntries(
      Object.keys(secret.data ?? {}).map((key) => [key, secretValue(secret, key) ?? ""]),
    )
    yield* deny(403, problems(values))
    return values.accessKeyID ?? ""
  })

/** Admits the creation or update of a CredentialsBinding. */
export const admit = (object: unknown, oldObject: unknown): Effect.Effect<void, Denied | KubeError, Kube> =>
  Effect.gen(function* () {
    const binding = yield* decode(CredentialsBinding.schema, object, "CredentialsBinding")
    if (oldObject) {
      const old = yield* decode(CredentialsBinding.schema, oldObject, "CredentialsBinding")
      return yield* deny(422, [
        ...unless(Json.equals(binding.provider, old.provider), "provider: is immutable"),
        ...unless(Json.equals(binding.credentialsRef, old.credentialsRef), "credentialsRef: is immutable"),
      ])
    }
    yield* deny(422, [
      ...unless(binding.provider.type === "aws", "provider.type: the stand-in knows only aws"),
      ...unless(binding.credentialsRef.kind === "Secret", "credentialsRef.kind: the stand-in knows only Secret"),
    ])
    yield* accessKeyOf(binding)
  })
