import { Data, Effect, Either, ParseResult, Schema } from "effect"

/** Gardener answers 422 for a faulty field, 403 for a failed admission check, and 500 for a missing reference. */
export class Denied extends Data.TaggedError("Denied")<{ readonly code: 403 | 422 | 500; readonly message: string }> {}

/** Each is "field: what is wrong". */
export type Problems = ReadonlyArray<string>

export const unless = (holds: unknown, problem: string): Problems => (holds ? [] : [problem])

export const deny = (code: Denied["code"], problems: Problems): Effect.Effect<void, Denied> =>
  problems.length === 0 ? Effect.void : new Denied({ code, message: problems.join("; ") })

/** Decodes a part of an object, keeping the fields that the schema doesn't name. */
export const decode = <A, I>(schema: Schema.Schema<A, I>, value: unknown, field: string): Either.Either<A, Denied> =>
  Either.mapLeft(
    Schema.decodeUnknownEither(schema, { onExcessProperty: "preserve", errors: "all" })(value),
    (error) => {
      const issues = ParseResult.ArrayFormatter.formatErrorSync(error)
      const message = issues.map(({ path, message }) => `${[field, ...path].join(".")}: ${message}`).join("; ")
      return new Denied({ code: 422, message })
    },
  )

export const isDnsLabel = (name: string): boolean => /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(name)

export const isUnique = (values: ReadonlyArray<string>): boolean => new Set(values).size === values.length
