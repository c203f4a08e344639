import { posix } from "node:path"
import { Kube, type KubeError, Secret, secretValue } from "@infra/core/kube"
import { Effect, Option, Schema } from "effect"
import type { Caller } from "./Folder.js"
import { tokenOf } from "./Token.js"

const { Array: List, String: Text, Struct, optional } = Schema

const Items = optional(List(Struct({ key: Text, path: Text })))
const Variable = Struct({
  name: Text,
  value: optional(Text),
  valueFrom: optional(Struct({ secretKeyRef: optional(Struct({ name: Text, key: Text })) })),
})
const Source = Struct({
  secret: optional(Struct({ name: Text, items: Items })),
  serviceAccountToken: optional(Struct({ path: Text, audience: optional(Text) })),
})
const Volume = Struct({
  name: Text,
  secret: optional(Struct({ secretName: Text, items: Items })),
  projected: optional(Struct({ sources: List(Source) })),
})
const Mount = Struct({ name: Text, mountPath: Text, subPath: optional(Text) })

const wellFormed = <A, I>(schema: Schema.Schema<A, I>, all: ReadonlyArray<unknown> = []) =>
  all.flatMap((each) => Option.toArray(Schema.decodeUnknownOption(schema)(each)))

/** A pod and one of its containers, with each list as Kubernetes has it. */
interface Pod {
  readonly namespace: string
  readonly serviceAccount?: string | undefined
  readonly env?: ReadonlyArray<unknown> | undefined
  readonly volumes?: ReadonlyArray<unknown> | undefined
  readonly volumeMounts?: ReadonlyArray<unknown> | undefined
}

/** What the container would see of its Secrets and tokens. What is missing is left out. */
export const callerOf = (pod: Pod): Effect.Effect<Caller, KubeError, Kube> =>
  Effect.gen(function* () {
    const { namespace, serviceAccount = "default" } = pod
    const kube = yield* Kube
    const secretOf = (name: string) => kube.get(Secret, { namespace, name })
    const env: Record<string, string | undefined> = {}
    for (const { name, value, valueFrom } of wellFormed(Variable, pod.env)) {
      const ref = valueFrom?.secretKeyRef
      env[name] = ref ? secretValue(yield* secretOf(ref.name), ref.key) : value
    }
    const files = new Map<string, string | undefined>()
    for (const { name, mountPath, subPath = "" } of wellFormed(Mount, pod.volumeMounts)) {
      const put = (path: string, content: string | undefined) => {
        const below = posix.relative(`/${subPath}`, `/${path}`)
        if (!below.startsWith("../")) files.set(posix.join(mountPath, below), content)
      }
      const { secret: whole, projected } = wellFormed(Volume, pod.volumes).find((volume) => volume.name === name) ?? {}
      const sources: ReadonlyArray<typeof Source.Type> = whole
        ? [{ secret: { name: whole.secretName, items: whole.items } }]
        : (projected?.sources ?? [])
      for (const { secret, serviceAccountToken: token } of sources) {
        if (token) put(token.path, tokenOf({ namespace, serviceAccount, audience: token.audience ?? "" }))
        const stored = secret && (yield* secretOf(secret.name))
        const items = secret?.items ?? Object.keys(stored?.data ?? {}).map((key) => ({ key, path: key }))
        for (const { key, path } of items) put(path, secretValue(stored, key))
      }
    }
    return { env, readFile: (path) => Effect.succeed(files.get(posix.normalize(path))) }
  })
