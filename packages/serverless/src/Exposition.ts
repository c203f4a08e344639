// Reading another program's metrics, in Prometheus's text format.

interface Sample {
  readonly labels: Readonly<Record<string, string>>
  readonly value: number
}

/** `name` must be a metric's name, and no pattern. */
export const samplesOf = (text: string, name: string): ReadonlyArray<Sample> =>
  [...text.matchAll(new RegExp(`^${name}(?:\\{(.*)\\})? (\\S+)`, "gm"))].map(([, pairs = "", value]) => ({
    labels: Object.fromEntries([...pairs.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map(([, key, label]) => [key, label])),
    value: Number(value),
  }))

/** Over all its labels. Undefined if it has no sample. */
export const sumOf = (text: string, name: string): number | undefined => {
  const values = samplesOf(text, name).map(({ value }) => value)
  return values.length > 0 && values.every(Number.isFinite) ? values.reduce((a, b) => a + b) : undefined
}
