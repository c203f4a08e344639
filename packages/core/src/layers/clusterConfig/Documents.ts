import { Either, Schema } from "effect"
import { ConfigDocument } from "../../ports/ConfigDocument.js"
import { parseYaml, problemsOf } from "../ConfigText.js"

export { resolve, servers } from "../../ports/ConfigDocument.js"

export const maxBytes: number = 4 * 2 ** 20

/** Where a config service has it, below its base URL. */
export const servicePath = "/v1/cluster-config"

const decodeDocument = Schema.decodeUnknownEither(ConfigDocument, { errors: "all", onExcessProperty: "error" })

/** The document, or what is wrong with which keys. */
export const decode = (value: unknown): Either.Either<ConfigDocument, string> =>
  Either.mapLeft(decodeDocument(value), (error) => problemsOf(ConfigDocument.ast, error))

/** The same from YAML or JSON. Without `stringKeys`, the version 8.10 would be read as the number 8.1. */
export const parse = (text: string): Either.Either<ConfigDocument, string> =>
  Either.flatMap(parseYaml(text, { stringKeys: true }), decode)
