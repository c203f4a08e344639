import { Schema } from "effect"

const unitMillis: Readonly<Record<string, number>> = { ns: 1e-6, us: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 }

const part = "([0-9]+(?:\\.[0-9]*)?|\\.[0-9]+)(ns|us|ms|s|m|h|d)"
const whole = new RegExp(`^(?:${part})+$`)

/** Go's durations, and days: `90s`, `1h30m`, `7d`. */
export const Duration = Schema.String.pipe(Schema.maxLength(32), Schema.pattern(whole))

/** NaN for text that is no duration. */
export const millisOf = (text: string): number =>
  whole.test(text)
    ? [...text.matchAll(new RegExp(part, "g"))].reduce(
        (sum, [, count, unit = ""]) => sum + Number(count) * (unitMillis[unit] ?? 0),
        0,
      )
    : Number.NaN
