import { Schema } from "effect"
import { type Extension, extensionId, extensionOf } from "./Extension.js"

type Marker = <A, I>(schema: Schema.Schema<A, I>) => Schema.Schema<A, I>

const extend =
  (extension: (current: Extension) => Extension): Marker =>
  (schema) => {
    const current = extensionOf(schema.ast)
    return schema.annotations({ [extensionId]: { ...current, ...extension(current) } })
  }

/** The text for `kubectl explain`. */
export const describe = (description: string): Marker => extend(() => ({ description }))

/** A CEL rule that the API server enforces. */
export const rule = (expression: string, message: string): Marker =>
  extend((current) => ({
    "x-kubernetes-validations": [...(current["x-kubernetes-validations"] ?? []), { rule: expression, message }],
  }))

/** The API server refuses to change or remove the value once it is set. */
export const immutable: Marker = rule("self == oldSelf", "cannot be changed")

/** Items are identified by these fields: none may repeat, and server-side apply merges by them. */
export const listKeys = (...keys: ReadonlyArray<string>): Marker =>
  extend(() => ({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys }))

/** No item may repeat. */
export const set: Marker = extend(() => ({ "x-kubernetes-list-type": "set" }))

export const Timestamp: Schema.Schema<string> = extend(() => ({ format: "date-time" }))(Schema.String)

export const required = <A, I>(schema: Schema.Schema<A, I>, description: string): Schema.Schema<A, I> =>
  describe(description)(schema)

export const optional = <A, I>(
  schema: Schema.Schema<A, I>,
  description: string,
): Schema.optional<Schema.Schema<A, I>> => Schema.optional(describe(description)(schema))

/** A field that the API server, and the decoder alike, fill in when it is absent. */
export const withDefault = <A, I>(
  schema: Schema.Schema<A, I>,
  value: NoInfer<I>,
  description: string,
): Schema.optionalWith<Schema.Schema<A, I>, { default: () => A }> => {
  const decoded = Schema.decodeSync(schema)(value)
  return Schema.optionalWith(describe(description)(schema), { default: () => decoded })
}
