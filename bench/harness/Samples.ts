import { Effect, Record as Records } from "effect"

interface Spread {
  readonly median: number
  readonly min: number
  readonly max: number
}

/** The nearest-rank percentile: always a value that was seen. */
export const percentile = (values: ReadonlyArray<number>, percent: number): number =>
  values.toSorted((a, b) => a - b)[Math.max(Math.ceil((values.length * percent) / 100) - 1, 0)] ?? Number.NaN

export const rounded = (value: number): number => (Math.abs(value) >= 1000 ? Math.round(value) : +value.toPrecision(4))

const spreadOf = (values: ReadonlyArray<number>): Spread => {
  const sorted = values.toSorted((a, b) => a - b)
  const at = (index: number) => sorted.at(index) ?? Number.NaN
  const median = (at((sorted.length - 1) >> 1) + at(sorted.length >> 1)) / 2
  return { median: rounded(median), min: rounded(at(0)), max: rounded(at(-1)) }
}

/** The spread of each figure over the runs. */
export const spreadsOf = <Figure extends string>(
  runs: ReadonlyArray<Readonly<Record<Figure, number>>>,
): Record<Figure, Spread> =>
  Records.map(runs[0] ?? ({} as Record<Figure, number>), (_, figure) => spreadOf(runs.map((run) => run[figure])))

/** Runs the contenders in turn, with another going first in each round, so that a drifting machine favours none. */
export const alternate = <Contender extends { readonly name: string }, Figure extends string, E, R>(
  contenders: ReadonlyArray<Contender>,
  runs: number,
  run: (contender: Contender) => Effect.Effect<Readonly<Record<Figure, number>>, E, R>,
): Effect.Effect<Record<string, Record<Figure, Spread>>, E, R> =>
  Effect.gen(function* () {
    const results = contenders.map((contender) => ({ contender, runs: [] as Array<Record<Figure, number>> }))
    for (let round = 0; round < runs; round++) {
      const first = round % results.length
      for (const result of [...results.slice(first), ...results.slice(0, first)]) {
        const figures = yield* run(result.contender)
        result.runs.push(figures)
        console.error(`  ${result.contender.name} ${round + 1}/${runs}`, JSON.stringify(Records.map(figures, rounded)))
      }
    }
    return Object.fromEntries(results.map(({ contender, runs }) => [contender.name, spreadsOf(runs)]))
  })

/** The ratios of medians that can be had: one whose peer was skipped is left out. */
export const ratiosOf = (
  pairs: Readonly<Record<string, readonly [Spread | undefined, Spread | undefined]>>,
): Record<string, number> =>
  Object.fromEntries(
    Object.entries(pairs).flatMap(([key, [above, below]]) =>
      above && below ? [[key, rounded(above.median / below.median)]] : [],
    ),
  )
