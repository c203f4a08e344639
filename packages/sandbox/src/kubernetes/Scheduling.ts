/** The fields that say where a pod must run. Preferences are left out: they never keep a pod off a Node. */

import { StringMap } from "@infra/core/kube"
import { Schema } from "effect"

const { Array: List, Int, String: Text, Struct, optional } = Schema

const Selector = Struct({
  matchLabels: optional(StringMap),
  matchExpressions: optional(List(Struct({ key: Text, operator: Text, values: optional(List(Text)) }))),
})
type Selector = typeof Selector.Type

export const NodeSelector = Struct({ nodeSelectorTerms: List(Selector) })
export type NodeSelector = typeof NodeSelector.Type

export const Taint = Struct({ key: Text, value: optional(Text), effect: Text })
export type Taint = typeof Taint.Type

const Toleration = Struct({
  key: optional(Text),
  operator: optional(Text),
  value: optional(Text),
  effect: optional(Text),
})
type Toleration = typeof Toleration.Type

const Peers = Struct({ topologyKey: Text, labelSelector: optional(Selector) })
export type Peers = typeof Peers.Type

const required = <A, I>(schema: Schema.Schema<A, I>) =>
  optional(Struct({ requiredDuringSchedulingIgnoredDuringExecution: optional(schema) }))

export const podFields = {
  nodeSelector: optional(StringMap),
  tolerations: optional(List(Toleration)),
  affinity: optional(Struct({ nodeAffinity: required(NodeSelector), podAntiAffinity: required(List(Peers)) })),
  topologySpreadConstraints: optional(List(Struct({ ...Peers.fields, maxSkew: Int, whenUnsatisfiable: Text }))),
}

export const selects = ({ matchLabels = {}, matchExpressions = [] }: Selector, labels: StringMap = {}): boolean =>
  Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
  matchExpressions.every(({ key, operator, values }) => {
    const value = labels[key]
    const found = value !== undefined && (values?.includes(value) ?? true)
    return operator === "In" || operator === "Exists" ? found : !found
  })

export const tolerates = ({ key, operator, value = "", effect }: Toleration, taint: Taint): boolean =>
  (!key || key === taint.key) &&
  (!effect || effect === taint.effect) &&
  (operator === "Exists" || value === (taint.value ?? ""))
