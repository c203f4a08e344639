import type { Kube, KubeError, StringMap } from "@infra/core/kube"
import { Waiting } from "@infra/core/runtime"
import { Effect } from "effect"
import type { Container } from "../kubernetes/Containers.js"
import type { Pod } from "../kubernetes/Workloads.js"
import { type Source, valuesOf } from "./Mounts.js"
import { addressOf } from "./PodStatus.js"

/** Kubernetes replaces `$(NAME)` in commands and variables, and takes `$$` for `$`, whoever's text it is. */
export const expand = (text: string, variables: StringMap): string =>
  text.replace(/\$\$|\$\(([^)]*)\)/g, (all, name?: string) => (name === undefined ? "$" : (variables[name] ?? all)))

const fieldsOf = (pod: Pod, podIP: string): Record<string, string | undefined> => ({
  "metadata.name": pod.metadata.name,
  "metadata.namespace": pod.metadata.namespace,
  "metadata.uid": pod.metadata.uid,
  "spec.nodeName": pod.spec.nodeName,
  "spec.serviceAccountName": pod.spec.serviceAccountName,
  "status.podIP": podIP,
})

const lacking = (message: string) => new Waiting({ reason: "CreateContainerConfigError", message })

const either = <A>(secret: A | undefined, configMap: A | undefined) =>
  secret ? { ...secret, kind: "secret" as const } : configMap ? { ...configMap, kind: "configmap" as const } : undefined

const read = (pod: Pod, source: Source) =>
  Effect.flatMap(valuesOf(pod, source), (values) =>
    values || source.optional ? Effect.succeed(values ?? {}) : lacking(`${source.kind} "${source.name}" not found`),
  )

/** A container's variables. It waits for any that must come from an object. */
export const of = (
  pod: Pod,
  container: Container,
  podIP: string = addressOf(pod),
): Effect.Effect<StringMap, Waiting | KubeError, Kube> =>
  Effect.gen(function* () {
    const variables: Record<string, string> = {}
    for (const { prefix = "", secretRef, configMapRef } of container.envFrom ?? []) {
      const source = either(secretRef, configMapRef)
      for (const [key, value] of Object.entries(source ? yield* read(pod, source) : {})) variables[prefix + key] = value
    }
    for (const { name, value = "", valueFrom } of container.env ?? []) {
      const source = either(valueFrom?.secretKeyRef, valueFrom?.configMapKeyRef)
      const given = source
        ? (yield* read(pod, source))[source.key]
        : (fieldsOf(pod, podIP)[valueFrom?.fieldRef?.fieldPath ?? ""] ?? expand(value, variables))
      if (given !== undefined) variables[name] = given
      else if (source && !source.optional) return yield* lacking(`couldn't find key ${source.key} in ${source.name}`)
    }
    return variables
  })
