import { Kind, StringMap } from "@infra/core/kube"
import { Schema } from "effect"
import type * as Crds from "../kubernetes/Crds.js"

const { Array: List, Int, Literal, String: Text, Struct, optional } = Schema

const Event = Struct({
  type: Literal("Succeeded", "Failed"),
  operation: Literal("Apply", "Recover"),
  timestamp: Text,
  message: optional(Text),
})

const Target = Struct({
  id: Text,
  selectorKey: Text,
  phase: Literal("Not Injected", "Not Injected/Wait", "Injected"),
  injectedCount: Int,
  recoveredCount: Int,
  events: optional(List(Event)),
})
export type Target = typeof Target.Type

const schema = Struct({
  spec: Struct({
    action: optional(Text),
    mode: Text,
    value: optional(Text),
    duration: optional(Text),
    containerNames: optional(List(Text)),
    volumePath: optional(Text),
    selector: Struct({
      namespaces: optional(List(Text)),
      labelSelectors: optional(StringMap),
      podPhaseSelectors: optional(List(Text)),
    }),
  }),
  status: optional(
    Struct({
      experiment: Struct({ desiredPhase: optional(Literal("Run", "Stop")), containerRecords: optional(List(Target)) }),
      conditions: optional(List(Struct({ type: Text, status: Text }))),
    }),
  ),
})

export const kinds = ["PodChaos", "NetworkChaos", "IOChaos", "StressChaos", "TimeChaos"].map((kind) =>
  Kind.make({
    apiVersion: "chaos-mesh.org/v1alpha1",
    kind,
    plural: kind.toLowerCase(),
    statusSubresource: false,
    schema,
  }),
)
export type ChaosKind = (typeof kinds)[number]
export type Chaos = Kind.Type<ChaosKind>

export const crds: ReadonlyArray<Crds.Foreign> = kinds.map((resource) => ({ project: "chaos-mesh", resource }))
