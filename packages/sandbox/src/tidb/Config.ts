import type { Json } from "@infra/core/kube"
import { Either } from "effect"
import * as Toml from "smol-toml"

/** TOML, or the same as an object. */
export type Config = string | Json.JsonObject

const stringsAndComments = /"""[\s\S]*?"""|'''[\s\S]*?'''|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*/g
const dottedKey = /[\w-][ \t]*\.[ \t]*[\w-]+[ \t]*=/

/** Reads a component's config as the operator's parser does, which is older than TOML 1.0 and its dotted keys. */
export const parse = (config: Config = ""): Either.Either<Json.JsonObject, string> => {
  if (typeof config !== "string") return Either.right(config)
  const bare = config.replace(stringsAndComments, (text) => (text.startsWith("#") ? "" : "text"))
  if (dottedKey.test(bare)) return Either.left("keys cannot contain a dot")
  return Either.try({ try: () => Toml.parse(config), catch: () => "it is not TOML" })
}

export const render = (config: Json.JsonObject): string => Toml.stringify(config).trimStart()
