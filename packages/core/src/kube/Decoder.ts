import { Either, Option, ParseResult, Predicate, Schema, SchemaAST } from "effect"

const refused = Symbol("refused")

/** Gives what Effect's parser would, or `refused`, which it may also do for input that is merely unusual. */
type Step = (input: unknown) => unknown

/**
 * `Schema.decodeUnknownEither`, several times as fast for the structs, lists and filters that Kubernetes objects are
 * made of. Effect's parser gets every other part of a schema, and all input that is refused, so errors are its own.
 */
export const decoderOf = <A, I>(
  schema: Schema.Schema<A, I>,
  options?: Pick<SchemaAST.ParseOptions, "errors">,
): ((input: unknown) => Either.Either<A, ParseResult.ParseError>) => {
  const step = stepOf(schema.ast)
  return (input) => {
    const value = step(input)
    return value === refused ? Schema.decodeUnknownEither(schema)(input, options) : Either.right(value as A)
  }
}

const steps = new WeakMap<SchemaAST.AST, Step>()

const stepOf = (ast: SchemaAST.AST): Step => {
  const known = steps.get(ast)
  if (known) return known
  const step = (isCustomized(ast) ? undefined : compile(ast)) ?? delegated(ast)
  steps.set(ast, step)
  return step
}

const isCustomized = (ast: SchemaAST.AST): boolean =>
  SchemaAST.ParseOptionsAnnotationId in ast.annotations || SchemaAST.DecodingFallbackAnnotationId in ast.annotations

const delegated = (ast: SchemaAST.AST): Step => {
  const decode = ParseResult.decodeUnknownEither(Schema.make(ast))
  return (input) => {
    const result = decode(input)
    return result._tag === "Right" ? result.right : refused
  }
}

const compile = (ast: SchemaAST.AST): Step | undefined => {
  switch (ast._tag) {
    case "StringKeyword":
      return (input) => (typeof input === "string" ? input : refused)
    case "NumberKeyword":
      return (input) => (typeof input === "number" ? input : refused)
    case "BooleanKeyword":
      return (input) => (typeof input === "boolean" ? input : refused)
    case "UndefinedKeyword":
      return (input) => (input === undefined ? input : refused)
    case "Literal":
      return (input) => (input === ast.literal ? input : refused)
    case "ObjectKeyword":
      return (input) => (Predicate.isObject(input) ? input : refused)
    case "UnknownKeyword":
      return (input) => input
    case "Refinement":
      return filtered(ast)
    case "Union":
      return either(ast)
    case "TupleType":
      return list(ast)
    case "TypeLiteral":
      return struct(ast)
    case "Transformation":
      return withDefaults(ast) ?? transformed(ast)
    default:
      return undefined
  }
}

const filtered = (ast: SchemaAST.Refinement): Step => {
  const from = stepOf(ast.from)
  return (input) => {
    const value = from(input)
    return value === refused || Option.isSome(ast.filter(value, SchemaAST.defaultParseOption, ast)) ? refused : value
  }
}

const scalars = new Set(["StringKeyword", "NumberKeyword", "BooleanKeyword", "UndefinedKeyword", "Literal"])

const isScalar = (ast: SchemaAST.AST): boolean =>
  ast._tag === "Refinement" ? isScalar(ast.from) : scalars.has(ast._tag)

const either = ({ types }: SchemaAST.Union): Step | undefined => {
  // Effect tries several structs in an order of its own.
  if (types.filter((type) => !isScalar(type)).length > 1) return undefined
  const members = types.map(stepOf)
  return (input) => {
    for (const member of members) {
      const value = member(input)
      if (value !== refused) return value
    }
    return refused
  }
}

const list = ({ elements, rest: [rest, ...tail] }: SchemaAST.TupleType): Step | undefined => {
  if (!rest || elements.length + tail.length > 0) return undefined
  const item = stepOf(rest.type)
  return (input) => {
    if (!Array.isArray(input)) return refused
    const items = new Array<unknown>(input.length)
    for (let index = 0; index < items.length; index++) {
      items[index] = item(input[index])
      if (items[index] === refused) return refused
    }
    return items
  }
}

const struct = ({ propertySignatures, indexSignatures: [index, ...more] }: SchemaAST.TypeLiteral): Step | undefined => {
  const fields = propertySignatures.map(({ name, type, isOptional }) => ({ name, isOptional, step: stepOf(type) }))
  const names = new Set(fields.map(({ name }) => name))
  const usual = index ? more.length === 0 && SchemaAST.isStringKeyword(index.parameter) : fields.length > 0
  if (!usual || names.has("__proto__")) return undefined
  const other = index && stepOf(index.type)
  return (input) => {
    if (!Predicate.isRecord(input)) return refused
    const output: Record<PropertyKey, unknown> = {}
    for (const { name, isOptional, step } of fields) {
      const isGiven = Object.hasOwn(input, name)
      if (!isGiven && isOptional) continue
      const value = step((input as typeof output)[name])
      if (value === refused) return refused
      output[name] = value
    }
    if (!other) return output
    for (const key of Object.keys(input)) {
      const value = other(input[key])
      if (value === refused || key === "__proto__") return refused
      if (!names.has(key)) output[key] = value
    }
    return output
  }
}

/** A `Schema.transform` that answers at once. */
const transformed = (ast: SchemaAST.Transformation): Step | undefined => {
  const { from, to, transformation } = ast
  if (transformation._tag !== "FinalTransformation") return undefined
  const [read, check] = [stepOf(from), stepOf(to)]
  return (input) => {
    const value = read(input)
    const result: unknown = value === refused || transformation.decode(value, SchemaAST.defaultParseOption, ast, input)
    return Either.isEither(result) && Either.isRight(result) ? check(result.right) : refused
  }
}

/** A struct with `Schema.optionalWith` fields. */
const withDefaults = ({ from, to, transformation }: SchemaAST.Transformation): Step | undefined => {
  if (transformation._tag !== "TypeLiteralTransformation" || from._tag !== "TypeLiteral") return undefined
  const [read, check] = [stepOf(from), stepOf(to)]
  return (input) => {
    const value = read(input)
    if (value === refused) return refused
    // What a struct decodes to is new, so it can be changed in place.
    const fields = value as Record<PropertyKey, unknown>
    for (const { from, to, decode } of transformation.propertySignatureTransformations) {
      const field = decode(Object.hasOwn(fields, from) ? Option.some(fields[from]) : Option.none())
      if (from !== to || Option.isNone(field)) delete fields[from]
      if (Option.isSome(field)) fields[to] = field.value
    }
    return check(fields)
  }
}
