/** The fields that say what a container runs, and what it can see. */

import { StringMap } from "@infra/core/kube"
import { Schema } from "effect"

const { Array: List, Boolean: Flag, Int, String: Text, Struct, Union, optional } = Schema

const Source = Struct({ name: Text, optional: optional(Flag) })
const Key = Struct({ ...Source.fields, key: Text })
const Items = optional(List(Struct({ key: Text, path: Text })))
const Files = Struct({ ...Source.fields, items: Items })
const Port = Union(Int, Text)

const Probe = Struct({
  tcpSocket: optional(Struct({ port: Port })),
  httpGet: optional(Struct({ port: Port, path: optional(Text), scheme: optional(Text) })),
})

export const Container = Struct({
  name: Text,
  image: Text,
  resources: optional(Struct({ requests: optional(StringMap), limits: optional(StringMap) })),
  command: optional(List(Text)),
  args: optional(List(Text)),
  env: optional(
    List(
      Struct({
        name: Text,
        value: optional(Text),
        valueFrom: optional(
          Struct({
            secretKeyRef: optional(Key),
            configMapKeyRef: optional(Key),
            fieldRef: optional(Struct({ fieldPath: Text })),
          }),
        ),
      }),
    ),
  ),
  envFrom: optional(
    List(Struct({ prefix: optional(Text), secretRef: optional(Source), configMapRef: optional(Source) })),
  ),
  ports: optional(List(Struct({ name: optional(Text), containerPort: Int }))),
  volumeMounts: optional(
    List(Struct({ name: Text, mountPath: Text, subPath: optional(Text), readOnly: optional(Flag) })),
  ),
  readinessProbe: optional(Probe),
  securityContext: optional(Struct({ readOnlyRootFilesystem: optional(Flag) })),
  terminationMessagePolicy: optional(Text),
})
export type Container = typeof Container.Type

export const PodVolume = Struct({
  name: Text,
  secret: optional(Struct({ secretName: Text, optional: optional(Flag), items: Items })),
  configMap: optional(Files),
  projected: optional(
    Struct({
      sources: optional(
        List(
          Struct({
            secret: optional(Files),
            configMap: optional(Files),
            serviceAccountToken: optional(Struct({ path: Text, audience: optional(Text) })),
          }),
        ),
      ),
    }),
  ),
  persistentVolumeClaim: optional(Struct({ claimName: Text })),
})
export type PodVolume = typeof PodVolume.Type
