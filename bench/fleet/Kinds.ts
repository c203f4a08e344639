import { Kind } from "@infra/core/kube"
import { Schema } from "effect"

// What the stand-in layers keep in the world's process. All of it is stored as objects, so that one protocol serves.

export const servers = { cloud: "cloud", planes: "planes" } as const

const kindOf = <A, I>(kind: string, plural: string, schema: Schema.Schema<A, I>) =>
  Kind.make({ apiVersion: "bench.cloud.pingcap.com/v1", kind, plural, scope: "Cluster", schema })

const status = Schema.optional(Schema.Struct({ observedGeneration: Schema.Number }))

/** A Network's Kubernetes cluster. Its name is that of its server. */
export const Plane = kindOf("Plane", "planes", Schema.Struct({ status }))

/** So many machines. */
export const Pool = kindOf(
  "Pool",
  "pools",
  Schema.Struct({ spec: Schema.Struct({ owner: Schema.String, nodes: Schema.Number }), status }),
)

/** Anything in the cloud. */
export const Thing = kindOf("Thing", "things", Schema.Struct({ tag: Schema.String, settings: Schema.String }))

/** Not a label: it selects several names, joined by `_`, so that they take one call as they do in a cloud. */
export const byNames = "names"

export const loadBalancerOf = (service: { readonly namespace?: string | undefined; readonly name: string }): string =>
  `${service.name}.${service.namespace}`

/** Where the world listens. */
export const Address = Schema.Struct({ url: Schema.String, ca: Schema.String })
export type Address = typeof Address.Type

/** How many requests the world has answered. */
export const Tally = Schema.Struct({ dataPlane: Schema.Number, cloud: Schema.Number, writes: Schema.Number })
export type Tally = typeof Tally.Type

/** In milliseconds. */
export const latency = { dataPlane: 5, cloud: 50, operator: 500 } as const
