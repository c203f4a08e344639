import { FastCheck as fc } from "effect"
import { expect, test } from "vitest"
import { WorkQueue } from "../src/runtime/WorkQueue.js"

const drain = (queue, now, most = 1000) => {
  const keys = []
  while (keys.length < most) {
    const item = queue.take(now)
    if (!item) break
    keys.push(item.key)
    queue.done(item.key)
  }
  return keys
}

test("a key is held once, and runs once more if it is added while it runs", () => {
  const queue = new WorkQueue()
  for (const key of "aaba") queue.add(key, "normal", 0)
  expect(queue.take(0).key).toBe("a")
  for (const key of "aa") queue.add(key, "normal", 0)
  expect(drain(queue, 0)).toEqual(["b"])
  queue.done("a")
  expect(drain(queue, 0)).toEqual(["a"])
})

test("merging keeps the earlier time and the higher priority", () => {
  const queue = new WorkQueue()
  queue.add("a", "normal", 0, 500)
  queue.add("a", "low", 0, 100)
  queue.add("a", "low", 0, 900)
  expect([queue.take(99), queue.nextDue()]).toEqual([undefined, 100])
  expect(queue.take(100)).toMatchObject({ key: "a", priority: "normal" })
  expect(queue.nextDue()).toBeUndefined()
})

test("changes overtake an initial list of 50,000, however long it has waited", () => {
  const queue = new WorkQueue()
  for (let i = 0; i < 50_000; i++) queue.add(`old-${i}`, "low", 0)
  for (const key of ["new", "old-49999"]) queue.add(key, "normal", 3_600_000)
  expect(drain(queue, 3_600_000, 3)).toEqual(["new", "old-49999", "old-0"])
  expect(queue.depth("low")).toBe(49_998)
})

test("a low key that has aged gets its turn among endless changes", () => {
  const queue = new WorkQueue()
  queue.add("low", "low", 0)
  for (let i = 0; i < 100; i++) queue.add(`${i}`, "normal", 0)
  expect(drain(queue, 9_999, 20)).not.toContain("low")
  expect(drain(queue, 10_000, 5)).toContain("low")
})

test("whatever the order of events, no key runs twice at once, early, or not at all", () => {
  const key = fc.constantFrom(..."abc")
  const step = fc.oneof(
    fc.record({ add: key, priority: fc.constantFrom("low", "normal"), delay: fc.constantFrom(0, 0, 5, 50) }),
    fc.record({ done: key }),
    fc.record({ wait: fc.nat(20) }),
  )
  const holds = (steps) => {
    const [queue, running, due] = [new WorkQueue(), new Set(), new Map()]
    let now = 0
    for (const { add, priority, delay, done, wait } of steps) {
      if (add) {
        queue.add(add, priority, now, delay)
        due.set(add, Math.min(now + delay, due.get(add) ?? Number.POSITIVE_INFINITY))
      } else if (running.delete(done)) queue.done(done)
      else if (wait !== undefined) {
        now += wait
        const runnable = [...due].filter(([key, at]) => at <= now && !running.has(key)).map(([key]) => key)
        const item = queue.take(now)
        expect(item ? runnable : [undefined, ...runnable]).toEqual(
          item ? expect.arrayContaining([item.key]) : [undefined],
        )
        expect(queue.depth("low") + queue.depth("normal")).toBe(Math.max(runnable.length - 1, 0))
        if (item && due.delete(item.key)) running.add(item.key)
      }
    }
  }
  fc.assert(fc.property(fc.array(step, { maxLength: 200, size: "max" }), holds), { seed: 1 })
})
