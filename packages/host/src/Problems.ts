import { ParseResult, SchemaAST } from "effect"
import { closest } from "fastest-levenshtein"

/** The keys that the schema allows in the map at `path`. */
const keysAt = (ast: SchemaAST.AST, path: ReadonlyArray<PropertyKey>): Array<string> => {
  const [key, ...rest] = path
  switch (ast._tag) {
    case "Union":
      return ast.types.flatMap((member) => keysAt(member, path))
    case "TupleType":
      return ast.rest.flatMap(({ type }) => keysAt(type, rest))
    case "TypeLiteral": {
      if (key === undefined) return ast.propertySignatures.map(({ name }) => String(name))
      const entry = ast.propertySignatures.find(({ name }) => name === key) ?? ast.indexSignatures[0]
      return entry ? keysAt(entry.type, rest) : []
    }
    default:
      return []
  }
}

const unexpected = (ast: SchemaAST.AST, path: ReadonlyArray<PropertyKey>): string => {
  const keys = keysAt(SchemaAST.encodedAST(ast), path.slice(0, -1))
  if (keys.length === 0) return "is unexpected"
  return `is unexpected (the nearest valid key is "${closest(String(path.at(-1)), keys)}")`
}

/** The decoder speaks of TypeScript's types, and the reader thinks in YAML's. */
const plainly = (message: string): string =>
  message
    .replace(/^Expected .*, actual null$/s, "has no value")
    .replace(/^Expected (\{|Struct).*?, actual /s, "must be a map, not ")
    .replace(/^Expected ReadonlyArray<.*?>, actual /s, "must be a list, not ")

/** Says what is wrong with a config, key by key. */
export const problemsOf = (ast: SchemaAST.AST, error: ParseResult.ParseError): string =>
  ParseResult.ArrayFormatter.formatErrorSync(error)
    // Each optional key also reports that it is not null and not undefined, which helps nobody.
    .filter(({ message }) => !/^Expected (null|undefined),/.test(message))
    .map(
      ({ _tag, path, message }) =>
        `${path.join(".")}: ${_tag === "Unexpected" ? unexpected(ast, path) : plainly(message)}`,
    )
    .join("; ")
