import { Schema } from "effect"
import * as Kind from "./Kind.js"
import { StringMap } from "./Meta.js"

export const Namespace = Kind.make({ apiVersion: "v1", kind: "Namespace", scope: "Cluster", schema: Kind.NoBody })
export type Namespace = Kind.Type<typeof Namespace>

export const ConfigMap = Kind.make({
  apiVersion: "v1",
  kind: "ConfigMap",
  statusSubresource: false,
  schema: Schema.Struct({ data: Schema.optional(StringMap) }),
})
export type ConfigMap = Kind.Type<typeof ConfigMap>

/** Watched by metadata only, so that other people's Secrets are never held. `Kind.withLabels` caches your own. */
export const Secret = Kind.metadataOnly(
  Kind.make({
    apiVersion: "v1",
    kind: "Secret",
    statusSubresource: false,
    schema: Schema.Struct({ type: Schema.optional(Schema.String), data: Schema.optional(StringMap) }),
  }),
)
export type Secret = Kind.Type<typeof Secret>

/** Encodes text for a Secret's `data`. */
export const secretData = (values: StringMap): StringMap =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")]))

/** The text under one key of a Secret. */
export const secretValue = (secret: Secret | undefined, key: string): string | undefined => {
  const encoded = secret?.data?.[key]
  return encoded === undefined ? undefined : Buffer.from(encoded, "base64").toString()
}
