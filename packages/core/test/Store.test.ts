import { FastCheck as fc } from "effect"
import { expect, test } from "vitest"
import { isNewer } from "../src/kube/Meta.js"
import { Reader } from "../src/kube/Reader.js"
import { Store } from "../src/kube/Store.js"

const object = (name, version, more = {}) => ({ metadata: { name, uid: name, resourceVersion: `${version}` }, ...more })
const stored = (object, quiet = true) => ({ _tag: "Stored", object, quiet })

const counting = () => {
  const reader = Object.assign(new Reader(() => reader.woken++), { woken: 0 })
  return reader
}

const storeOf = (...objects) => {
  const store = new Store()
  store.replace(objects, "10")
  return store
}

test("versions are ordered as decimals of any length", () =>
  expect([isNewer("10", "9"), isNewer("9007199254740993", "9007199254740992"), isNewer("9", "9")]).toEqual([
    true,
    true,
    false,
  ]))

test.each(["before", "after"])("a writer is not woken by its own event coming %s the reply, and others are", (when) => {
  const [store, writer, other] = [storeOf(object("a", 5)), counting(), counting()]
  for (const reader of [writer, other]) store.get("a", reader)
  const end = store.beginWrite("a", writer)
  if (when === "before") store.observe(object("a", 11), false)
  end(stored(object("a", 11)))
  if (when === "after") store.observe(object("a", 11), false)
  expect([writer.woken, other.woken]).toEqual([0, 1])
})

test.each([
  ["a write that failed", { _tag: "Unknown" }],
  ["an unconditional write", stored(object("a", 12), false)],
])("a change that comes during %s wakes the writer", (_, result) => {
  const [store, writer] = [storeOf(object("a", 5)), counting()]
  store.get("a", writer)
  const end = store.beginWrite("a", writer)
  store.observe(object("a", 11), false)
  end(result)
  expect(writer.woken).toBe(1)
})

test("neither a late event nor an older list brings back what we deleted", () => {
  const store = storeOf(object("a", 5))
  store.beginWrite("a", undefined)({ _tag: "Gone", uid: "a" })
  store.observe(object("a", 11), false)
  expect(store.get("a")).toBeUndefined()
  store.replace([object("a", 11)], "11")
  expect(store.get("a")).toBeUndefined()
})

test("an index wakes the readers of the bucket that an object leaves and of the one it enters, and no others", () => {
  const store = storeOf(object("a", 5, { spec: { parent: "x" } }))
  const readers = ["x", "y", "z"].map((parent) => {
    const reader = counting()
    store.select({ where: { "spec.parent": parent } }, reader)
    return reader
  })
  store.observe(object("a", 11, { spec: { parent: "y" } }), false)
  expect(readers.map(({ woken }) => woken)).toEqual([1, 1, 0])
})

test("a reader that a relist wakes sees all of it", () => {
  const store = storeOf(object("a", 1), object("b", 2))
  const views = []
  store.get("a", new Reader(() => views.push(store.select({}).map(({ metadata }) => metadata.name))))
  expect(store.replace([object("a", 11), object("c", 12)], "12")).toBe(3)
  expect(views).toEqual([["a", "c"]])
})

test("however writes, events and relists interleave, a read is never older than the last write or read", () => {
  const holds = (steps) => {
    const store = storeOf(object("a", 10))
    let [latest, delivered, floor] = [10, 10, 10]
    for (const [step, lag] of steps) {
      if (step === "ours") {
        floor = ++latest
        store.beginWrite("a", undefined)(stored(object("a", latest)))
      } else if (step === "theirs") latest++
      else if (step === "event" && delivered < latest) store.observe(object("a", ++delivered), false)
      else if (step === "relist") {
        delivered = Math.max(delivered, latest - lag)
        store.replace([object("a", delivered)], `${delivered}`)
      }
      const seen = Number(store.get("a").metadata.resourceVersion)
      expect(seen).toBeGreaterThanOrEqual(Math.max(floor, delivered))
      floor = seen
    }
  }
  const step = fc.tuple(fc.constantFrom("ours", "theirs", "event", "event", "relist"), fc.nat(3))
  fc.assert(fc.property(fc.array(step, { maxLength: 60, size: "max" }), holds), { seed: 1 })
})
