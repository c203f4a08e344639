import { Either, FastCheck as fc, ParseResult, Schema } from "effect"
import * as Modern from "smol-toml"
import Old from "toml"
import { expect, it } from "vitest"
import * as Toml from "../src/api/Toml.js"

const decode = Schema.decodeUnknownEither(Toml.Table)
const plain = (value) => JSON.parse(JSON.stringify(value))

const awkward = fc.constantFrom('"', "'", ".", "\n", "\r", "\\", "#", "=", "[a]", " ", "\0", "\x7f", '"""', "a", "1")
const text = fc.oneof(fc.string({ unit: awkward }), fc.string({ unit: "binary" }))
const number = fc.oneof(fc.maxSafeInteger(), fc.double({ min: -1e15, max: 1e15, noNaN: true }))
const scalars = [text, number, fc.boolean()]

const tablesOf = (key) => {
  const at = (depth) =>
    fc.dictionary(
      key,
      fc.oneof(...scalars, ...scalars.map((item) => fc.array(item)), ...(depth > 0 ? [at(depth - 1)] : [])),
      { maxKeys: 5 },
    )
  return at(3)
}

it("any key stays a key and any value a value, in headers and plain lines only", () => {
  const key = String.raw`([\w-]+|"([^"\\]|\\.)+")`
  const line = new RegExp(String.raw`^(\[${key}(\.${key})*\]|${key} = [^{].*|)$`)
  fc.assert(
    fc.property(tablesOf(text.filter((name) => name !== "")), (table) => {
      const rendered = Toml.render(Either.getOrThrow(decode(table)))
      expect(plain(Modern.parse(rendered))).toEqual(plain(table))
      expect(rendered.split("\n").filter((one) => !line.test(one))).toEqual([])
    }),
    { seed: 1, numRuns: 1000 },
  )
})

it("a parser of TOML 0.4, which has no dotted keys or mixed lists, reads the same", () => {
  expect(() => Old.parse("a.b = 1")).toThrow()
  expect(() => Old.parse("a = [1, 1.5]")).toThrow()
  fc.assert(
    fc.property(tablesOf(fc.stringMatching(/^[a-z0-9_ =#-]{1,8}$/)), (table) => {
      expect(plain(Old.parse(Toml.render(table)))).toEqual(plain(table))
    }),
    { seed: 2, numRuns: 300 },
  )
})

it("the order of keys changes nothing", () => {
  const expected = '"a.b" = [1.0, 1.5]\n[log]\nlevel = "info"\n[log.file]\nmax-days = 3\n'
  expect(Toml.render({ log: { file: { "max-days": 3 }, level: "info" }, "a.b": [1, 1.5] })).toBe(expected)
  expect(Toml.render({ "a.b": [1, 1.5], log: { level: "info", file: { "max-days": 3 } } })).toBe(expected)
})

it.each([[[1, "a"]], [[[1]]], [[{}]], [null], [Number.NaN], [2 ** 63], ["\ud800"], [new Date(0)], [{ "": 1 }]])(
  "%j is refused, by its key",
  (value) => {
    const [issue] = ParseResult.ArrayFormatter.formatErrorSync(decode({ a: { b: value } }).left)
    expect(issue.path).toEqual(["a", "b"])
  },
)
