import { expect, it } from "vitest"
import { injectionsOf, sampleOf } from "../src/testing/Injections.js"

it.each([1, 3, 7, 20])(
  "a sample of %i side effects has every crash and every fault, and as many turns have all",
  (count) => {
    const all = injectionsOf(
      Array.from({ length: count }, (_, at) => ({ deletes: at === 0 })),
      true,
    )
    const samples = Array.from({ length: count }, (_, turn) => sampleOf(all, turn))
    const faultsOf = (injections) => new Set(injections.map(({ fault }) => fault))
    for (const sample of samples) {
      expect(sample.filter(({ fault }) => fault.startsWith("crash-"))).toHaveLength(2 * count)
      expect(faultsOf(sample)).toEqual(faultsOf(all))
      expect(sample).toHaveLength(2 * count + 1 + 7)
    }
    expect(new Set(samples.flat())).toEqual(new Set(all))
  },
)
