import { SchemaAST as AST, Option, Predicate, Schema } from "effect"
import type { JsonObject } from "../kube/Json.js"
import { extensionOf } from "./Extension.js"
import { refuse } from "./Inexpressible.js"

/** A JavaScript pattern in the syntax of Go, which is what the API server matches with. */
const patternOf = (source: string, ast: AST.Refinement, field: string): string => {
  if (/\(\?<?[=!]|\\[1-9k]/.test(source.replaceAll("\\\\", "")))
    refuse(field, "a pattern with a look-around or a back-reference")
  const annotation = ast.annotations[Schema.PatternSchemaId]
  const regex = Predicate.isRecord(annotation) ? annotation.regex : undefined
  const flags = regex instanceof RegExp ? regex.flags.replace(/[^ims]/g, "") : ""
  const escapes = /\\\\|\\u(?:([0-9a-fA-F]{4})|\{([0-9a-fA-F]+)\})/g
  const body = source.replace(escapes, (whole, short?: string, long?: string) =>
    (short ?? long) ? `\\x{${short ?? long}}` : whole,
  )
  return flags ? `(?${flags})${body}` : body
}

/** OpenAPI 3.0 spells an exclusive bound as a bound and a flag. Of two bounds, the tighter holds. */
const bounded = (shape: JsonObject, side: "Minimum" | "Maximum", value: number, exclusive: boolean): JsonObject => {
  const [bound, flag] = [side.toLowerCase(), `exclusive${side}`]
  const { [bound]: old, [flag]: wasExclusive, ...rest } = shape
  const gain = Predicate.isNumber(old) ? (value - old) * (side === "Minimum" ? 1 : -1) : 1
  if (gain < 0 || (gain === 0 && wasExclusive)) return shape
  return { ...rest, [bound]: value, ...(exclusive ? { [flag]: true } : {}) }
}

const constrain = (
  shape: JsonObject,
  keyword: string,
  value: unknown,
  ast: AST.Refinement,
  field: string,
): JsonObject => {
  const old = shape[keyword]
  const [, exclusive, side] = /^(exclusive)?[mM](in|ax)imum$/.exec(keyword) ?? []
  if (side) return bounded(shape, side === "in" ? "Minimum" : "Maximum", Number(value), exclusive !== undefined)
  if (/^(min|max)(Length|Items|Properties)$/.test(keyword)) {
    return { ...shape, [keyword]: Math[keyword.startsWith("min") ? "max" : "min"](Number(old ?? value), Number(value)) }
  }
  if (!["type", "pattern", "format", "multipleOf"].includes(keyword)) return refuse(field, `the constraint ${keyword}`)
  const wanted = keyword === "pattern" ? patternOf(`${value}`, ast, field) : value
  if (old === undefined || keyword === "type") return { ...shape, [keyword]: wanted }
  return { ...shape, allOf: [...(Array.isArray(shape.allOf) ? shape.allOf : []), { [keyword]: wanted }] }
}

/** `shape`, narrowed by one filter. */
export const refine = (shape: JsonObject, ast: AST.Refinement, field: string): JsonObject => {
  const annotation = Option.getOrUndefined(AST.getJSONSchemaAnnotation(ast))
  if (annotation) {
    return Object.entries(annotation).reduce(
      (narrowed, [keyword, value]) => constrain(narrowed, keyword, value, ast, field),
      shape,
    )
  }
  // The server would store what the decoder then rejects, unless a CEL rule says the same.
  if (extensionOf(ast)["x-kubernetes-validations"]?.some(({ rule }) => !rule.includes("oldSelf"))) return shape
  return refuse(field, "a filter that is only code; add Field.rule with the same test, or check it in a webhook")
}
