import { SchemaAST as AST, Data, Option, Predicate, Schema } from "effect"
import type { JsonObject } from "../kube/Json.js"
import { type Extension, extensionOf } from "./Extension.js"

/** A schema says something that a CustomResourceDefinition cannot. */
export class InexpressibleSchema extends Data.TaggedError("InexpressibleSchema")<{
  readonly field: string
  readonly message: string
}> {}

export const refuse = (field: string, problem: string): never => {
  throw new InexpressibleSchema({ field, message: `${field}: a CRD cannot express ${problem}` })
}

/** The structural OpenAPI schema for `ast`. `field` is its place, for errors. */
export const structural = (ast: AST.AST, field: string): JsonObject =>
  checkListType(withExtension(shapeOf(ast, field), ast), field)

const recordOf = (value: unknown): JsonObject => (Predicate.isRecord(value) ? value : {})

const isScalar = (shape: JsonObject): boolean => shape.type !== "object" && shape.type !== "array"

/** The API server would refuse these too, but only when the CRD is applied. */
const checkListType = (shape: JsonObject, field: string): JsonObject => {
  const { "x-kubernetes-list-type": type, "x-kubernetes-list-map-keys": keys = [] }: Extension = shape
  const items = recordOf(shape.items)
  if (type && shape.type !== "array") refuse(field, "list keys, or a set, on what is not a list")
  if (type === "set" && !isScalar(items)) refuse(field, "a set of objects or lists; give it Field.listKeys")
  for (const key of keys) {
    const property = recordOf(recordOf(items.properties)[key])
    const always = "default" in property || (Array.isArray(items.required) && items.required.includes(key))
    if (!always || !isScalar(property))
      refuse(field, `the list key ${key}, unless it is a required or defaulted scalar`)
  }
  return shape
}

const withExtension = (shape: JsonObject, ast: AST.Annotated): JsonObject => {
  const validations = "x-kubernetes-validations"
  const own = extensionOf(ast)
  const inherited: Extension = shape
  const rules = [...new Set([...(inherited[validations] ?? []), ...(own[validations] ?? [])])]
  return { ...shape, ...descriptionOf(ast), ...own, ...(rules.length > 0 ? { [validations]: rules } : {}) }
}

/** Effect describes its own keywords and filters ("a string"), which says nothing about a field. */
const descriptionOf = (ast: AST.Annotated): Extension => {
  const description = Option.getOrUndefined(AST.getDescriptionAnnotation(ast))
  const builtIn = /^(an? |any |null$|undefined$)/.test(description ?? "") && Option.isSome(AST.getTitleAnnotation(ast))
  return description === undefined || builtIn ? {} : { description }
}

const shapeOf = (ast: AST.AST, field: string): JsonObject => {
  switch (ast._tag) {
    case "StringKeyword":
      return { type: "string" }
    case "NumberKeyword":
      return { type: "number" }
    case "BooleanKeyword":
      return { type: "boolean" }
    case "UnknownKeyword":
    case "AnyKeyword":
      return { "x-kubernetes-preserve-unknown-fields": true }
    case "Literal":
      return enumOf([ast.literal], field)
    case "Enums":
      return enumOf(
        ast.enums.map(([, value]) => value),
        field,
      )
    case "Refinement":
      return { ...structural(ast.from, field), ...constraintsOf(ast, field) }
    case "Union":
      return unionOf(ast.types, field)
    case "TupleType":
      return listOf(ast, field)
    case "TypeLiteral":
      return objectOf(ast, new Map(), field)
    case "Transformation":
      return defaultedObjectOf(ast, field)
    case "Suspend":
      return refuse(field, "a recursive schema")
    default:
      return refuse(field, `the type ${ast}`)
  }
}

const enumOf = (values: ReadonlyArray<AST.LiteralValue>, field: string): JsonObject => {
  if (values.every(Predicate.isString)) return { type: "string", enum: values }
  if (values.every(Predicate.isBoolean)) return { type: "boolean", enum: values }
  if (values.every(Predicate.isNumber))
    return { type: values.every(Number.isInteger) ? "integer" : "number", enum: values }
  return refuse(field, `the choice of ${values.map(String).join(", ")}`)
}

const keywords = /^(type|pattern|format|multipleOf|(min|max)(imum|Length|Items|Properties))$/

const constraintsOf = (ast: AST.Refinement, field: string): JsonObject => {
  const annotation = Option.getOrUndefined(AST.getJSONSchemaAnnotation(ast))
  if (!annotation) {
    // The server would store what the decoder then rejects, unless a CEL rule says the same.
    if (extensionOf(ast)["x-kubernetes-validations"]) return {}
    return refuse(field, "a filter that is only code; add Field.rule with the same test, or check it in a webhook")
  }
  const pattern = recordOf(ast.annotations[Schema.PatternSchemaId]).regex
  // The server would get the pattern without them, and so judge differently from the decoder.
  if (pattern instanceof RegExp && /[ims]/.test(pattern.flags)) return refuse(field, "a pattern with flags")
  return Object.fromEntries(
    Object.entries(annotation).flatMap(([keyword, value]): Array<[string, unknown]> => {
      // OpenAPI 3.0 spells an exclusive bound as a bound and a flag.
      if (keyword === "exclusiveMinimum")
        return [
          ["minimum", value],
          [keyword, true],
        ]
      if (keyword === "exclusiveMaximum")
        return [
          ["maximum", value],
          [keyword, true],
        ]
      if (keyword === "pattern" && /\(\?<?[=!]|\\[1-9]/.test(`${value}`)) {
        return refuse(field, "a pattern with a look-around or a back-reference")
      }
      return keywords.test(keyword) ? [[keyword, value]] : refuse(field, `the constraint ${keyword}`)
    }),
  )
}

const unionOf = (all: ReadonlyArray<AST.AST>, field: string): JsonObject => {
  const members = all.filter((member) => member._tag !== "UndefinedKeyword")
  const present = members.filter((member) => !(AST.isLiteral(member) && member.literal === null))
  if (present.length < members.length) return { ...unionOf(present, field), nullable: true }
  const [first, second] = members
  if (first && !second) return structural(first, field)
  if (members.every(AST.isLiteral)) {
    return enumOf(
      members.map(({ literal }) => literal),
      field,
    )
  }
  const shapes = members.map((member) => structural(member, field))
  const [integer, text] = ["integer", "string"].map((type) => shapes.find((shape) => shape.type === type))
  if (shapes.length !== 2 || !integer || !text)
    return refuse(field, "a union, other than of literals or of integer and string")
  const { type: _, ...constraints } = { ...integer, ...text } as JsonObject
  return { ...constraints, anyOf: [{ type: "integer" }, { type: "string" }], "x-kubernetes-int-or-string": true }
}

const listOf = ({ elements, rest }: AST.TupleType, field: string): JsonObject => {
  const [item, ...trailing] = rest
  if (!item || trailing.length > 0 || elements.some((element) => element.type !== item.type)) {
    return refuse(field, "a tuple")
  }
  const items = structural(item.type, `${field}[]`)
  return { type: "array", items, ...(elements.length > 0 ? { minItems: elements.length } : {}) }
}

const objectOf = (ast: AST.TypeLiteral, defaults: ReadonlyMap<PropertyKey, unknown>, field: string): JsonObject => {
  const [index, otherIndex] = ast.indexSignatures
  const open = index?.type._tag === "UnknownKeyword" || index?.type._tag === "AnyKeyword"
  if (index && (otherIndex || index.parameter._tag !== "StringKeyword")) return refuse(field, "a limit on a map's keys")
  if (index && !open) {
    if (ast.propertySignatures.length > 0) return refuse(field, "an object that is both a struct and a map")
    return { type: "object", additionalProperties: structural(index.type, `${field}.*`) }
  }
  const properties = ast.propertySignatures.map((property) => {
    const schema = withExtension(structural(property.type, `${field}.${String(property.name)}`), property)
    return [property.name, defaults.has(property.name) ? { ...schema, default: defaults.get(property.name) } : schema]
  })
  const required = ast.propertySignatures.filter(({ isOptional }) => !isOptional).map(({ name }) => name)
  return {
    type: "object",
    ...(required.length > 0 ? { required } : {}),
    ...(properties.length > 0 ? { properties: Object.fromEntries(properties) } : {}),
    ...(open ? { "x-kubernetes-preserve-unknown-fields": true } : {}),
  }
}

/** Defaults are the one transformation allowed: what is decoded must be what is stored, for patches and indexes. */
const defaultedObjectOf = ({ from, to, transformation }: AST.Transformation, field: string): JsonObject => {
  if (transformation._tag !== "TypeLiteralTransformation" || !AST.isTypeLiteral(from) || !AST.isTypeLiteral(to)) {
    return refuse(field, "a transformation; keep the stored form, and convert where it is used")
  }
  const defaults = new Map<PropertyKey, unknown>()
  for (const property of transformation.propertySignatureTransformations) {
    const probe = {}
    const kept = Option.getOrUndefined(property.decode(Option.some(probe))) === probe
    if (property.from !== property.to || !kept) refuse(`${field}.${String(property.from)}`, "a transformation")
    const value: unknown = Option.getOrUndefined(property.decode(Option.none()))
    if (value !== undefined) defaults.set(property.from, value)
  }
  // Annotations on a defaulted property end up on its decoded side.
  const signatures = from.propertySignatures.map(({ name, type, isOptional, annotations }) => {
    const decoded = to.propertySignatures.find((other) => other.name === name)?.annotations
    return new AST.PropertySignature(name, type, isOptional, true, { ...annotations, ...decoded })
  })
  return objectOf(new AST.TypeLiteral(signatures, from.indexSignatures), defaults, field)
}
