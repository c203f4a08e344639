import { Either, FastCheck, Schema } from "effect"
import { describe, expect, it } from "vitest"
import { Cluster } from "../src/api/Cluster.js"
import { Network } from "../src/api/Network.js"
import { RawObject } from "../src/kube/Api.js"
import { decoderOf } from "../src/kube/Decoder.js"
import { sharer, sharing } from "../src/kube/Sharing.js"
import { examples } from "./support/Examples.js"

const seeded = { seed: 9, numRuns: 300, endOnFailure: true }
const json = FastCheck.jsonValue({ maxDepth: 3 }).map((value) => JSON.parse(JSON.stringify(value)))

const pathsIn = (value, path = []) => [
  path,
  ...(typeof value === "object" && value
    ? Object.keys(value).flatMap((key) => pathsIn(value[key], [...path, key]))
    : []),
]

const replaced = (value, [key, ...rest], other) => {
  if (key === undefined) return other
  const copy = Array.isArray(value) ? [...value] : { ...value }
  copy[key] = replaced(value[key], rest, other)
  if (copy[key] === undefined) delete copy[key]
  return copy
}

/** Good input with one part removed, replaced or given a stray field. */
const damaged = (good) =>
  FastCheck.tuple(good, FastCheck.nat(), FastCheck.option(json, { nil: undefined }), FastCheck.boolean()).map(
    ([value, index, other, stray]) => {
      const paths = pathsIn(value)
      const path = paths[index % paths.length]
      const part = path.reduce((inner, key) => inner[key], value)
      return replaced(value, stray && typeof part === "object" && part ? [...path, "stray"] : path, other)
    },
  )

const Tree = Schema.Struct({ leaves: Schema.optional(Schema.Array(Schema.suspend(() => Schema.Int))) })

const Everything = Schema.Struct({
  text: Schema.String.pipe(Schema.maxLength(8)),
  any: Schema.Unknown,
  maybe: Schema.optional(Schema.NullOr(Schema.Struct({ on: Schema.Boolean }))),
  number: Schema.Union(Schema.NumberFromString, Schema.String),
  filled: Schema.optionalWith(Schema.Array(Schema.Literal("a", 1, null)), { default: () => [], nullable: true }),
  option: Schema.optionalWith(Schema.Int, { as: "Option" }),
  renamed: Schema.propertySignature(Schema.Number).pipe(Schema.fromKey("old")),
  map: Schema.Record({ key: Schema.String, value: Schema.NumberFromString }),
  short: Schema.Record({ key: Schema.String.pipe(Schema.maxLength(2)), value: Schema.Boolean }),
  pair: Schema.Tuple(Schema.String, Schema.Number),
  shape: Schema.Union(Schema.Struct({ a: Schema.optional(Schema.String) }), Schema.Struct({ is: Schema.Literal("b") })),
  strict: Schema.Struct({ a: Schema.String }).annotations({ parseOptions: { onExcessProperty: "error" } }),
  lenient: Schema.Boolean.annotations({ decodingFallback: () => Either.right(false) }),
  tree: Tree,
})

const everything = {
  text: "short",
  any: [1],
  maybe: { on: true },
  number: "12",
  filled: ["a", null],
  option: 3,
  old: 1.5,
  map: { a: "1", b: "2" },
  short: { ab: true, abc: false },
  pair: ["a", 1],
  shape: { is: "b", a: "a" },
  strict: { a: "a" },
  lenient: true,
  tree: { leaves: [1] },
}

const metadata = { name: "a", uid: "u", resourceVersion: "1", creationTimestamp: "t", labels: { a: "b" } }

describe("the fast decoder gives what Effect's does, errors included", () => {
  const outcomeOf = (result) =>
    Either.match(result, { onLeft: ({ message }) => ({ message }), onRight: (value) => [value] })

  it.each([
    ["every sort of schema", Everything, FastCheck.constant(everything)],
    ["an envelope", RawObject, FastCheck.constant({ kind: "A", metadata, spec: { a: [1] } })],
    ["a Cluster", Cluster.schema, FastCheck.constant(examples.cluster)],
    ["a Network", Network.schema, FastCheck.constant(examples.network)],
  ])("for %s", (_, schema, good) => {
    const seen = new Set()
    FastCheck.assert(
      FastCheck.property(FastCheck.oneof(good, damaged(good)), (input) => {
        const expected = Schema.decodeUnknownEither(schema)(input, { errors: "all" })
        seen.add(expected._tag)
        expect(outcomeOf(decoderOf(schema, { errors: "all" })(input))).toStrictEqual(outcomeOf(expected))
      }),
      seeded,
    )
    expect([...seen].sort()).toEqual(["Left", "Right"])
  })

  it("for a key named __proto__", () => {
    const schema = Schema.Record({ key: Schema.String, value: Schema.Unknown })
    const input = JSON.parse('{"__proto__":{"a":1}}')
    expect(decoderOf(schema)(input)).toStrictEqual(Schema.decodeUnknownEither(schema)(input))
  })
})

describe("sharing", () => {
  it("changes neither the value nor its arguments", () => {
    FastCheck.assert(
      FastCheck.property(json, FastCheck.gen(), (value, draw) => {
        const like = JSON.parse(JSON.stringify(draw(() => damaged(FastCheck.constant(value))) ?? null))
        const before = JSON.stringify([value, like])
        expect(sharing(value, like)).toEqual(value)
        expect(JSON.stringify([value, like])).toBe(before)
      }),
      seeded,
    )
  })

  it("keeps equal parts once, and leaves instances of classes alone", () => {
    const like = { name: "a", labels: { team: "x" }, owners: [{ kind: "A" }], at: new Date(0) }
    const value = { ...structuredClone(like), name: "b", at: new Date(1) }
    const shared = sharing(value, like)
    expect(shared.labels).toBe(like.labels)
    expect(shared.owners).toBe(like.owners)
    expect(shared.at).toBe(value.at)
  })

  it("takes an object's labels from the one before it, and its body from its namesake", () => {
    const of = (namespace, name) => ({ metadata: { namespace, name, labels: { namespace } }, spec: { name } })
    const given = [of("a", "pd"), of("a", "tikv"), of("b", "pd"), of("b", "tikv")]
    const kept = given.map(sharer())
    expect(kept).toEqual(given)
    expect(kept[3].metadata.labels).toBe(kept[2].metadata.labels)
    expect(kept[3].spec).toBe(kept[1].spec)
  })
})
