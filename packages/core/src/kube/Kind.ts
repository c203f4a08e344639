import { Schema } from "effect"
import type { DraftMeta, HasMetadata, ObjectMeta, OwnerReference, StringMap } from "./Meta.js"

/** Where the API server keeps the objects of a kind. */
export interface Resource {
  /** Empty for the core group. */
  readonly group: string
  readonly version: string
  readonly kind: string
  readonly plural: string
  readonly scope: "Namespaced" | "Cluster"
  /** Whether `status` is written through `/status`. */
  readonly statusSubresource: boolean
}

/**
 * A resource, the schema of everything in it but the metadata, and how it is cached.
 * Each `Kind` value gets a watch of its own, so define it once and share it.
 */
export interface Kind<Body, Input = Body> extends Resource {
  readonly schema: Schema.Schema<Body, Input>
  /** Only objects with these labels are watched, listed and found by `get`. */
  readonly labels?: StringMap | undefined
  /** Only metadata is watched and listed; `get` then reads the object itself from the server. */
  readonly metadataOnly?: boolean | undefined
}

export type Stored<Body> = Body & { readonly metadata: ObjectMeta }
export type Draft<Input> = Input & { readonly metadata: DraftMeta }

/** The stored objects of a kind: `type Widget = Kind.Type<typeof Widget>`. */
export type Type<K extends { readonly schema: Schema.Schema.All }> = Stored<Schema.Schema.Type<K["schema"]>>

/** What is sent to create an object of a kind. */
export type DraftOf<K extends { readonly schema: Schema.Schema.All }> = Draft<Schema.Schema.Encoded<K["schema"]>>

/** Describes a kind that exists already. The schema need only name the fields that you read or write. */
export const make = <Body, Input>(options: {
  readonly apiVersion: string
  readonly kind: string
  /** Default: the kind in lower case, with an English plural ending. */
  readonly plural?: string | undefined
  /** Default: `Namespaced`. */
  readonly scope?: Resource["scope"] | undefined
  /** Default: true. */
  readonly statusSubresource?: boolean | undefined
  readonly schema: Schema.Schema<Body, Input>
}): Kind<Body, Input> => {
  const slash = options.apiVersion.indexOf("/")
  return {
    group: options.apiVersion.slice(0, Math.max(slash, 0)),
    version: options.apiVersion.slice(slash + 1),
    kind: options.kind,
    plural: options.plural ?? pluralOf(options.kind.toLowerCase()),
    scope: options.scope ?? "Namespaced",
    statusSubresource: options.statusSubresource ?? true,
    schema: options.schema,
  }
}

const pluralOf = (noun: string): string => {
  if (/(s|x|ch|sh)$/.test(noun)) return `${noun}es`
  return /[^aeiou]y$/.test(noun) ? `${noun.slice(0, -1)}ies` : `${noun}s`
}

/** The same kind, narrowed to objects with these labels and cached whole. */
export const withLabels = <Body, Input>(kind: Kind<Body, Input>, labels: StringMap): Kind<Body, Input> => ({
  ...kind,
  labels,
  metadataOnly: false,
})

/** The same kind, with only its metadata cached. */
export const metadataOnly = <Body, Input>(kind: Kind<Body, Input>): Kind<Body, Input> => ({
  ...kind,
  metadataOnly: true,
})

/** A schema for objects whose body is of no interest. */
export const NoBody: Schema.Schema<object> = Schema.transform(Schema.Object, Schema.Object, {
  decode: () => ({}),
  encode: () => ({}),
})

export const apiVersionOf = (resource: Resource): string =>
  resource.group ? `${resource.group}/${resource.version}` : resource.version

/** The name that RBAC and kubectl use, such as `clusters.cloud.pingcap.com`. */
export const qualifiedName = (resource: Resource): string =>
  resource.group ? `${resource.plural}.${resource.group}` : resource.plural

/** The reference that makes `owner` an object's controller, so that the object is collected with it. */
export const controllerReference = (resource: Resource, owner: HasMetadata): OwnerReference => ({
  apiVersion: apiVersionOf(resource),
  kind: resource.kind,
  name: owner.metadata.name,
  uid: owner.metadata.uid,
  controller: true,
  blockOwnerDeletion: true,
})
