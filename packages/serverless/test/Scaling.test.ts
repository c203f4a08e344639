import { FastCheck as fc } from "effect"
import { expect, test } from "vitest"
import { decide, observe } from "../src/pods/Scaling.js"

const bounds = {
  least: 0,
  most: 4,
  connections: 10,
  cpu: 0.5,
  idleMillis: 300_000,
  upMillis: 30_000,
  downMillis: 120_000,
}

/** Gives the number of pods after each look, which are 15 seconds apart. A look is the whole tenant's load, or undefined for silence. */
const follow = (looks, within = bounds) => {
  let [history, pods, cpuSeconds] = [undefined, 1, 0]
  return looks.map((look, i) => {
    cpuSeconds += (look?.busy ?? 0) * 15
    const load = look && { connections: 0, cores: 1, queries: 0, cpuSeconds, ...look }
    history = observe(history, i * 15_000, new Map([["pod", load]]), within)
    pods = decide(history, pods, within)
    return pods
  })
}
const times = (count, look) => Array.from({ length: count }, () => look)

test("a burst that is shorter than the window adds nothing, and a lasting one does", () => {
  expect(follow([...times(3, {}), ...times(2, { connections: 25 }), {}]).at(-1)).toBe(1)
  expect(follow([...times(3, {}), ...times(3, { connections: 25 })]).at(-1)).toBe(3)
  expect(follow(times(4, { busy: 0.9 })).at(-1)).toBe(2)
})

test("it sleeps only after the idle time, which a query between two looks starts anew", () => {
  expect(follow(times(21, {})).slice(-2)).toEqual([1, 0])
  expect(follow([...times(10, {}), ...times(11, { queries: 1 })]).at(-1)).toBe(1)
})

test("a pod that does not answer is never taken for idle or light", () => {
  expect(follow([...times(3, { connections: 25 }), ...times(40, undefined)]).at(-1)).toBe(3)
})

test("whatever the load, it keeps its bounds, and does not shrink within a window of having grown", () => {
  const look = fc.option(fc.record({ connections: fc.integer({ min: 1, max: 80 }) }), { nil: undefined })
  fc.assert(
    fc.property(fc.array(look, { minLength: 20, maxLength: 60 }), (looks) => {
      const counts = follow(looks)
      for (const [i, count] of counts.entries()) {
        expect(count >= 1 && count <= 4).toBe(true)
        if (count > counts[i - 1]) expect(Math.min(...counts.slice(i, i + 8))).toBe(count)
      }
    }),
    { seed: 1, numRuns: 200 },
  )
})
