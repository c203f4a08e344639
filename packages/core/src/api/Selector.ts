import { Schema } from "effect"
import { StringMap } from "../kube/Meta.js"
import * as Field from "../runtime/Field.js"

export const Selector = Schema.Struct({
  matchLabels: Field.optional(StringMap, "Labels that must all be present, with these values."),
  matchExpressions: Field.optional(
    Schema.Array(
      Schema.Struct({
        key: Field.required(Schema.String, "The label."),
        operator: Field.required(Schema.Literal("In", "NotIn", "Exists", "DoesNotExist"), "How it is tested."),
        values: Field.optional(Schema.Array(Schema.String), "The values for In and NotIn."),
      }),
    ),
    "Requirements that must all hold.",
  ),
})
export type Selector = typeof Selector.Type

/** An empty selector selects everything. */
export const selects = (selector: Selector, labels: StringMap = {}): boolean =>
  Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
  (selector.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined
    const listed = value !== undefined && values.includes(value)
    return { In: listed, NotIn: !listed, Exists: value !== undefined, DoesNotExist: value === undefined }[operator]
  })

/** Whether it leaves anything out. */
export const isPicky = ({ matchLabels = {}, matchExpressions = [] }: typeof Selector.Type): boolean =>
  Object.keys(matchLabels).length + matchExpressions.length > 0
