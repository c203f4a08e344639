import { didYouMean } from "@infra/core/internal"
import { Either } from "effect"
import { kinds } from "../../Kinds.js"

/** One object, or without a name all of a kind. */
export interface Selector {
  readonly kind: string
  readonly name: string | undefined
}

const spellings = new Map(
  kinds.flatMap(({ kind, plural, group, version, presentation }) =>
    [kind.toLowerCase(), plural, ...(presentation.shortNames ?? [])].flatMap((word) =>
      [word, `${word}.${group}`, `${word}.${version}.${group}`].map((spelling) => [spelling, kind] as const),
    ),
  ),
)

/** Reads `KIND`, `KIND/NAME` or `KIND NAME`, with the kind spelt in any way that kubectl takes. */
export const parse = (operands: ReadonlyArray<string>): Either.Either<Selector | undefined, string> => {
  if (operands.length === 0) return Either.right(undefined)
  const [word = "", name, ...rest] = operands.flatMap((operand) => operand.split("/"))
  if (name === "" || rest.length > 0) return Either.left(`expected KIND or KIND/NAME, not ${operands.join(" ")}`)
  const kind = spellings.get(word.toLowerCase())
  if (kind) return Either.right({ kind, name })
  const hint = didYouMean(word, [...spellings.keys()]) || `; the kinds are ${kinds.map(({ kind }) => kind).join(", ")}`
  return Either.left(`unknown kind ${word}${hint}`)
}
