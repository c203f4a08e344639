/** A container's files: what it mounts, over a root directory that starts empty. */

import * as fs from "node:fs"
import * as path from "node:path"
import { ConfigMap, Kube, type KubeError, Secret, type StringMap } from "@infra/core/kube"
import { Waiting } from "@infra/core/runtime"
import { Effect, Record as Records } from "effect"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import type { Container, PodVolume } from "../kubernetes/Containers.js"
import { Claim, type Pod } from "../kubernetes/Workloads.js"
import { SandboxError } from "../SandboxError.js"
import { tokenOf } from "../storage/Token.js"
import { remove, write } from "../system/Directory.js"

/** Each fails in Go's words. */
export interface Files {
  readonly read: (file: string) => Effect.Effect<string, SandboxError>
  readonly write: (file: string, content: string) => Effect.Effect<void, SandboxError>
  readonly remove: (file: string) => Effect.Effect<void, SandboxError>
}

export interface Source {
  readonly kind: "secret" | "configmap"
  readonly name: string
  readonly optional?: boolean | undefined
  readonly items?: ReadonlyArray<{ readonly key: string; readonly path: string }> | undefined
}

/** Nothing publishes the ConfigMap in the volume that admission adds to every pod. */
export const volumesOf = ({ spec }: Pod): ReadonlyArray<PodVolume> =>
  (spec.volumes ?? []).filter(({ name }) => !name.startsWith("kube-api-access-"))

const sourcesOf = ({ secret, configMap, projected }: PodVolume): ReadonlyArray<Source> =>
  [{ secret: secret && { ...secret, name: secret.secretName }, configMap }, ...(projected?.sources ?? [])].flatMap(
    (one): ReadonlyArray<Source> =>
      one.secret ? [{ ...one.secret, kind: "secret" }] : one.configMap ? [{ ...one.configMap, kind: "configmap" }] : [],
  )

/** The text under each key, or undefined if there is no such object. */
export const valuesOf = (pod: Pod, { kind, name }: Source): Effect.Effect<StringMap | undefined, KubeError, Kube> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const ref = { namespace: pod.metadata.namespace, name }
    const found = kind === "secret" ? yield* kube.get(Secret, ref) : yield* kube.get(ConfigMap, ref)
    const decode = (value: string) => (kind === "secret" ? Buffer.from(value, "base64").toString() : value)
    return found && Records.map(found.data ?? {}, decode)
  })

const unmountable = (message: string) => new Waiting({ reason: "FailedMount", message })

/** Waits for every Secret and ConfigMap that the pod must mount. The scheduler has seen to its claims. */
export const awaitSources = (pod: Pod): Effect.Effect<void, Waiting | KubeError, Kube> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const query = { namespace: pod.metadata.namespace }
    for (const { kind, name, optional } of volumesOf(pod).flatMap(sourcesOf)) {
      const all = yield* kind === "secret" ? kube.listMetadata(Secret, query) : kube.listMetadata(ConfigMap, query)
      if (!optional && !all.some((one) => one.name === name)) return yield* unmountable(`${kind} "${name}" not found`)
    }
  })

/** The files that the API gives a volume, by their paths in it. */
export const contentOf: (
  pod: Pod,
  volume: PodVolume,
) => Effect.Effect<ReadonlyMap<string, string>, Waiting | KubeError, Kube> = Effect.fnUntraced(function* (pod, volume) {
  const files = new Map<string, string>()
  for (const source of sourcesOf(volume)) {
    const values = yield* valuesOf(pod, source)
    if (!values && !source.optional) return yield* unmountable(`${source.kind} "${source.name}" not found`)
    for (const { key, path } of source.items ?? Object.keys(values ?? {}).map((key) => ({ key, path: key }))) {
      const value = values?.[key]
      if (value !== undefined) files.set(path, value)
      else if (!source.optional) return yield* unmountable(`references non-existent ${source.kind} key: ${key}`)
    }
  }
  const account = { namespace: pod.metadata.namespace ?? "", serviceAccount: pod.spec.serviceAccountName ?? "default" }
  for (const { serviceAccountToken: token } of volume.projected?.sources ?? []) {
    if (token) files.set(token.path, tokenOf({ ...account, audience: token.audience ?? "" }))
  }
  return files
})

/** What the API gives is read anew each time, and stays as it was when its object has gone. */
type Mounted = { readonly directory: string } | { readonly content: Effect.Effect<ReadonlyMap<string, string>> }

const mount = Effect.fnUntraced(function* (server: ApiServer, pod: Pod, volume: PodVolume, scratch: string) {
  const kube = yield* Kube
  if (volume.secret || volume.configMap || volume.projected) {
    let last = yield* contentOf(pod, volume)
    const refresh = Effect.map(contentOf(pod, volume), (files) => {
      last = files
    })
    return { content: Effect.map(Effect.ignore(Effect.provideService(refresh, Kube, kube)), () => last) }
  }
  if (!volume.persistentVolumeClaim) return { directory: path.join(scratch, "volumes", volume.name) }
  const name = volume.persistentVolumeClaim.claimName
  const bound = (yield* kube.get(Claim, { namespace: pod.metadata.namespace, name }))?.spec.volumeName
  if (!bound) return yield* unmountable(`the claim "${name}" is not bound`)
  return { directory: path.join(server.directory, "volumes", bound) }
})

/** Mounts the pod's volumes, and gives the files of the container's nth start. `scratch` lasts as long as the pod. */
export const make = (
  server: ApiServer,
  pod: Pod,
  { volumeMounts = [], securityContext }: Container,
  scratch: string,
): Effect.Effect<(start: number) => Files, Waiting | KubeError, Kube> =>
  Effect.gen(function* () {
    const volumes = new Map<string, Mounted>()
    for (const volume of volumesOf(pod)) volumes.set(volume.name, yield* mount(server, pod, volume, scratch))
    const deepestFirst = volumeMounts.toSorted((a, b) => b.mountPath.length - a.mountPath.length)

    return (start) => {
      const locate = (file: string) => {
        const absolute = path.resolve("/", file)
        for (const { name, mountPath, subPath = "", readOnly } of deepestFirst) {
          const relative = path.relative(path.resolve("/", mountPath), absolute)
          const volume = volumes.get(name)
          if (volume && relative.split("/")[0] !== "..")
            return { volume, inner: path.join(subPath, relative), readOnly }
        }
        const volume: Mounted = { directory: path.join(scratch, `root-${start}`) }
        return { volume, inner: absolute, readOnly: securityContext?.readOnlyRootFilesystem }
      }
      const writable = (file: string) => {
        const { volume, inner, readOnly } = locate(file)
        return "directory" in volume && !readOnly
          ? Effect.succeed(path.join(volume.directory, inner))
          : new SandboxError({ message: `open ${file}: read-only file system` })
      }
      return {
        read: (file) => {
          const { volume, inner } = locate(file)
          const text: Effect.Effect<string, unknown> =
            "content" in volume
              ? Effect.flatMap(volume.content, (files) => Effect.fromNullable(files.get(inner)))
              : Effect.try(() => fs.readFileSync(path.join(volume.directory, inner), "utf8"))
          return Effect.orElseFail(text, () => new SandboxError({ message: `open ${file}: no such file or directory` }))
        },
        write: (file, content) => Effect.flatMap(writable(file), (target) => write(target, content)),
        remove: (file) => Effect.flatMap(writable(file), remove),
      }
    }
  })
