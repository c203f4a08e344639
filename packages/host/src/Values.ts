import type { Listener } from "@infra/core"
import { millisOf } from "@infra/core/internal"
import { Duration, ParseResult, Predicate, Schema } from "effect"

const parsed = <A>(expected: string, parse: (text: string) => A | undefined, is: (value: unknown) => value is A) =>
  Schema.transformOrFail(Schema.String, Schema.declare(is), {
    decode: (given, _, ast) => {
      const value = parse(given)
      return value === undefined ? ParseResult.fail(new ParseResult.Type(ast, given)) : ParseResult.succeed(value)
    },
    encode: (value, _, ast) => ParseResult.fail(new ParseResult.Forbidden(ast, value)),
  }).annotations({
    message: ({ actual }) => ({ message: `${JSON.stringify(actual)} is not ${expected}`, override: true }),
  })

/** Go's durations, and days: `300ms`, `1h30m`, `7d`. */
export const PositiveDuration: Schema.Schema<Duration.Duration, string> = parsed(
  "a duration above zero, such as 30s, 1h30m or 7d",
  (text) => (millisOf(text) > 0 ? Duration.millis(millisOf(text)) : undefined),
  Duration.isDuration,
)

export type BindAddress = Listener.Address | "off"

export const parseBindAddress = (text: string): BindAddress | undefined => {
  if (text === "0") return "off"
  const [, host, bracketed, port] = /^(?:([^:[\]]*)|\[(.+)\]):(\d{1,5})$/.exec(text) ?? []
  return port && Number(port) <= 65535 ? { host: bracketed ?? (host || undefined), port: Number(port) } : undefined
}

export const bindAddressForms = "an address such as :8080 or 127.0.0.1:8080, or 0 for none"

export const BindAddress: Schema.Schema<BindAddress, string> = parsed(
  bindAddressForms,
  parseBindAddress,
  (value): value is BindAddress => value === "off" || typeof value === "object",
)

/** The spellings that Go takes. */
export const parseBoolean = (text: string): boolean | undefined => {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : undefined
}

/** Go's booleans, and the words that Kubernetes' YAML reads as such. */
export const Switch: Schema.Schema<boolean, string> = parsed(
  "true or false",
  (text) => parseBoolean(text.replace(/^(yes|on)$/i, "true").replace(/^(no|off)$/i, "false")),
  Predicate.isBoolean,
)

export const isHttpUrl = (text: string): boolean => /^https?:/.test(text) && URL.canParse(text)

export const HttpUrl: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter((text) => isHttpUrl(text) || "is not an http or https URL"),
)

export const name = (longest: number): Schema.Schema<string> =>
  Schema.String.pipe(
    Schema.pattern(new RegExp(`^[a-z0-9]([-a-z0-9]{0,${longest - 2}}[a-z0-9])?$`), {
      message: ({ actual }) =>
        `${JSON.stringify(actual)} is not a name of at most ${longest} lower-case letters, digits and hyphens`,
    }),
  )

/** YAML reads a key with nothing after it as null, which people mean as "not set". */
export const optional = <A, I>(
  schema: Schema.Schema<A, I>,
): Schema.optionalWith<Schema.Schema<A, I>, { nullable: true }> => Schema.optionalWith(schema, { nullable: true })

export const Count: Schema.Schema<number, string> = parsed(
  "a whole number from 1 to 99999",
  (text) => (/^[1-9]\d{0,4}$/.test(text) ? Number(text) : undefined),
  Predicate.isNumber,
)
