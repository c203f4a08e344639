import { Json } from "@infra/core"
import { Predicate } from "effect"
import { checkRules, goPattern } from "./Cel.js"
import { type Issue, naming, own, type Path, recordOf, unless } from "./Issue.js"
import { type Shape, shapeAt } from "./Shape.js"

const types = {
  object: { noun: "a map", holds: Predicate.isRecord },
  array: { noun: "a list", holds: Array.isArray },
  string: { noun: "text", holds: Predicate.isString },
  boolean: { noun: "true or false", holds: Predicate.isBoolean },
  integer: { noun: "a whole number", holds: Number.isSafeInteger },
  number: { noun: "a number", holds: Predicate.isNumber },
}

/** Names the type and not the value, which may be a secret in the wrong place. */
const typeProblem = (shape: Shape, value: unknown): string | undefined => {
  const allowed = (shape.anyOf ?? [shape]).flatMap(({ type }) => (type ? [types[type]] : []))
  if (allowed.length === 0 || allowed.some(({ holds }) => holds(value))) return undefined
  const found = Object.values(types).find(({ holds }) => holds(value))
  const quotable = allowed.includes(types.string) && typeof value !== "object"
  const wanted = allowed.map(({ noun }) => noun).join(" or ")
  return `must be ${wanted}, not ${found?.noun ?? "null"}${quotable ? "; put it in quotes" : ""}`
}

const isTimestamp = (text: string): boolean => {
  const [, day] = /^(\d{4}-\d\d-\d\d)t([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)$/i.exec(text) ?? []
  return day !== undefined && new Date(day).toJSON()?.startsWith(day) === true
}

const checkRange = (
  size: number,
  [min, max]: ReadonlyArray<number | undefined>,
  path: Path,
  say: (limit: string) => string,
) => [
  ...unless(size >= (min ?? size), path, say(`at least ${min}`)),
  ...unless(size <= (max ?? size), path, say(`at most ${max}`)),
]

/** The patterns of these forms are too long to read. Each is known by a sample that only it, and no name's, takes. */
const forms = [
  ["16Gi", "a quantity such as 4, 500m or 16Gi"],
  ["1h30m", "a duration such as 30s, 1h30m or 7d"],
  ["v8.5.5", "a version such as v8.5.5"],
] as const

const checkPattern = (pattern: string, text: string, path: Path): ReadonlyArray<Issue> => {
  const expression = goPattern(pattern)
  if (expression.test(text)) return []
  const [, form] = forms.find(([sample]) => expression.test(sample) && !expression.test("name")) ?? []
  return [{ path, message: naming(text, form ? `must be ${form}` : `must match ${pattern}`) }]
}

const checkText = ({ minLength, maxLength, pattern, format }: Shape, text: string, path: Path) => {
  const length = checkRange([...text].length, [minLength, maxLength], path, (limit) => `must have ${limit} characters`)
  if (length.length > 0) return length
  return [
    ...(pattern ? checkPattern(pattern, text, path) : []),
    ...unless(!format || isTimestamp(text), path, naming(text, "must be a time such as 2026-01-31T12:00:00Z")),
  ]
}

/** What tells an item from the others in its list, if anything does. */
const identityOf = (list: Shape, item: unknown): string | undefined => {
  const keys = list["x-kubernetes-list-map-keys"]
  if (keys) return JSON.stringify(keys.map((key) => own(recordOf(item), key)))
  return list["x-kubernetes-list-type"] === "set" ? JSON.stringify(item) : undefined
}

const checkList = (shape: Shape, items: ReadonlyArray<unknown>, path: Path) => {
  const firsts = new Map<string | undefined, number>()
  const what = shape["x-kubernetes-list-map-keys"]?.join(" and ") ?? "value"
  return [
    ...checkRange(items.length, [shape.minItems, shape.maxItems], path, (limit) => `must have ${limit} items`),
    ...items.flatMap((item, i) => {
      const identity = identityOf(shape, item)
      const first = firsts.get(identity) ?? i
      if (identity !== undefined) firsts.set(identity, first)
      return unless(first === i, [...path, i], `is a duplicate: item ${first} has the same ${what}`)
    }),
  ]
}

const checkOwn = (shape: Shape, value: unknown, path: Path): ReadonlyArray<Issue> => {
  if (shape.enum)
    return unless(shape.enum.includes(value), path, naming(value, `must be one of ${shape.enum.join(", ")}`))
  if (Predicate.isString(value)) return checkText(shape, value, path)
  if (Predicate.isNumber(value))
    return checkRange(value, [shape.minimum, shape.maximum], path, (limit) => `must be ${limit}`)
  if (Array.isArray(value)) return checkList(shape, value, path)
  return (shape.required ?? []).flatMap((key) =>
    unless(Object.hasOwn(recordOf(value), key), [...path, key], "is required"),
  )
}

type Part = readonly [shape: Shape, key: string | number, value: unknown, before: unknown]

/** Fields are paired with their former selves by key, and items only in a list that has keys. */
const partsOf = (shape: Shape, value: unknown, before: unknown): ReadonlyArray<Part> => {
  const { items, "x-kubernetes-list-map-keys": keys } = shape
  if (items && Array.isArray(value)) {
    const former = new Map(keys && Array.isArray(before) ? before.map((item) => [identityOf(shape, item), item]) : [])
    return value.map((item, i) => [items, i, item, former.get(identityOf(shape, item))])
  }
  return Object.entries(recordOf(value)).flatMap(([key, field]): ReadonlyArray<Part> => {
    const inner = shapeAt(shape, key)
    return inner ? [[inner, key, field, own(recordOf(before), key)]] : []
  })
}

interface Checked {
  /** Against types and OpenAPI's constraints. With any, the object does not decode. */
  readonly schema: ReadonlyArray<Issue>
  /** Against CEL rules, which are asked only about what fits its schema. */
  readonly rules: ReadonlyArray<Issue>
}

/** Checks a coerced value. As in the API server, what an update leaves unchanged need not fit the schema. */
export const checkValue = (shape: Shape, value: unknown, before: unknown, path: Path = []): Checked => {
  const unchanged = Json.equals(value, before)
  const mistyped = typeProblem(shape, value)
  if (mistyped) return { schema: unless(unchanged, path, mistyped), rules: [] }
  const parts = partsOf(shape, value, before).map(([inner, key, part, old]) =>
    checkValue(inner, part, old, [...path, key]),
  )
  const schema = unchanged ? [] : [...checkOwn(shape, value, path), ...parts.flatMap((part) => part.schema)]
  const rules = schema.length === 0 ? checkRules(shape, { value, before, unchanged }, path) : []
  return { schema, rules: [...rules, ...parts.flatMap((part) => part.rules)] }
}
