import { expect, it } from "vitest"
import { isFragmented } from "../src/Heap.js"

const MiB = 2 ** 20

it.each([
  ["room that garbage fills before each collection is no hole", 400, [300, 390, 290], false],
  ["room that nothing ever fills is", 400, [300, 340, 290], true],
  ["a small heap is not worth compacting", 60, [40], false],
])("%s", (_, size, used, expected) => {
  const samples = used.map((sample) => sample * MiB)
  expect(isFragmented(size * MiB, samples)).toBe(expected)
})
