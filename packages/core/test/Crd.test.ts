import { Crd, Field, Rbac, Secret } from "@infra/core"
import { Schema } from "effect"
import { expect, test } from "vitest"
import { Gadget } from "./support/KubeContract.js"

const versionOf = (spec, more = {}) =>
  Crd.manifest(Crd.define({ apiVersion: "a.example/v1", kind: "Policy", description: "A policy.", spec, ...more })).spec
    .versions[0]

const fieldOf = (field) =>
  versionOf(Schema.Struct({ outer: Schema.Struct({ field }) })).schema.openAPIV3Schema.properties.spec.properties.outer
    .properties.field

const port = Schema.Struct({ name: Schema.String })
const portSchema = { type: "object", required: ["name"], properties: { name: { type: "string" } } }

test.each([
  [
    "bounds",
    Schema.Int.pipe(Schema.greaterThan(0), Schema.lessThanOrEqualTo(9)),
    { type: "integer", minimum: 0, exclusiveMinimum: true, maximum: 9 },
  ],
  [
    "the tighter of two bounds",
    Schema.Positive.pipe(Schema.greaterThanOrEqualTo(5), Schema.greaterThan(1)),
    { type: "number", minimum: 5 },
  ],
  [
    "two patterns",
    Schema.String.pipe(Schema.startsWith("a"), Schema.endsWith("z")),
    { type: "string", pattern: "^a", allOf: [{ pattern: "^.*z$" }] },
  ],
  [
    "a pattern, in Go's syntax",
    Schema.String.pipe(Schema.pattern(/^[\u0041-\u005a]$/i)),
    { type: "string", pattern: "(?i)^[\\x{0041}-\\x{005a}]$" },
  ],
  ["a choice or null", Schema.NullOr(Schema.Literal("a")), { type: "string", enum: ["a", null], nullable: true }],
  [
    "an optional field that cannot be changed by removing it first",
    Schema.Struct({ "a-b": Schema.optional(Field.immutable(Schema.String)) }),
    expect.objectContaining({
      "x-kubernetes-validations": [
        { rule: "!has(oldSelf.a__dash__b) || has(self.a__dash__b)", message: "a-b cannot be removed" },
      ],
    }),
  ],
  ["a choice", Schema.Literal("a", "b"), { type: "string", enum: ["a", "b"] }],
  ["null", Schema.NullOr(Schema.Boolean), { type: "boolean", nullable: true }],
  [
    "a map",
    Schema.Record({ key: Schema.String, value: Schema.Number }),
    { type: "object", additionalProperties: { type: "number" } },
  ],
  [
    "an open object",
    Schema.Record({ key: Schema.String, value: Schema.Unknown }),
    { type: "object", "x-kubernetes-preserve-unknown-fields": true },
  ],
  [
    "a list that is not empty",
    Schema.NonEmptyArray(Schema.NonEmptyString),
    { type: "array", minItems: 1, items: { type: "string", minLength: 1 } },
  ],
  [
    "list keys",
    Schema.Array(port).pipe(Field.listKeys("name")),
    { type: "array", items: portSchema, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] },
  ],
  ["a default", Field.withDefault(Schema.String, "x", "Why."), { type: "string", default: "x", description: "Why." }],
  [
    "Effect's own default and description",
    Schema.optionalWith(Schema.Int, { default: () => 3 }).annotations({ description: "a count" }),
    { type: "integer", default: 3, description: "a count" },
  ],
  [
    "rules on either side of a filter",
    Schema.String.pipe(
      Field.immutable,
      Schema.filter((text) => text !== "x"),
      Field.rule("self != 'x'", "not x"),
    ),
    {
      type: "string",
      "x-kubernetes-validations": [
        { rule: "self == oldSelf", message: "cannot be changed" },
        { rule: "self != 'x'", message: "not x" },
      ],
    },
  ],
])("a CRD expresses %s", (_, field, expected) => expect(fieldOf(field)).toEqual(expected))

const recursive = Schema.Struct({ next: Schema.optional(Schema.suspend(() => recursive)) })

test.each([
  [Schema.Union(port, Schema.Struct({ id: Schema.Int })), ": a CRD cannot express a union"],
  [Schema.Array(Schema.Tuple(Schema.String, Schema.Int)), "[]: a CRD cannot express a tuple"],
  [recursive, ".next: a CRD cannot express a recursive schema"],
  [Schema.NumberFromString, ": a CRD cannot express a transformation"],
  [Schema.optionalWith(Schema.String, { as: "Option" }), ": a CRD cannot express a transformation"],
  [Schema.String.pipe(Schema.filter((text) => text !== "x")), ": a CRD cannot express a filter that is only code"],
  [Schema.String.pipe(Schema.pattern(/^(?!x)/)), ": a CRD cannot express a pattern with a look-around"],
  [Schema.Union(Schema.Int, Schema.Literal("auto")), ": a CRD cannot express a union"],
  [Schema.String.pipe(Schema.filter(Boolean), Field.immutable), ": a CRD cannot express a filter that is only code"],
  [Schema.BigIntFromSelf, ": a CRD cannot express the type bigint"],
  [Schema.Array(port).pipe(Field.listKeys("id")), ": a CRD cannot express the list key id"],
  [Schema.Array(port).pipe(Field.set), ": a CRD cannot express a set of"],
  [
    Schema.Struct({ a: Schema.String }, { key: Schema.String, value: Schema.String }),
    ": a CRD cannot express an object that is both",
  ],
])("what a CRD cannot express is refused by its field: %#", (field, message) =>
  expect(() => fieldOf(field)).toThrow(`Policy.spec.outer.field${message}`),
)

test("a status field that is required is refused, since a new object has no status", () =>
  expect(() => versionOf(port, { status: Schema.Struct({ url: Schema.String }) })).toThrow(
    "Policy.status.url: a CRD cannot express a required",
  ))

test("a kind gets its columns, a status subresource, and a status that does not look finished", () => {
  const { additionalPrinterColumns, subresources, schema } = versionOf(port, {
    columns: [{ name: "Port", jsonPath: ".spec.name" }],
  })
  expect(additionalPrinterColumns.map(({ name }) => name)).toEqual(["Port", "Ready", "Status", "Age"])
  expect([subresources, schema.openAPIV3Schema.properties.status.default]).toEqual([
    { status: {} },
    { observedGeneration: -1 },
  ])
})

test("permissions merge into one rule for each resource", () =>
  expect(
    Rbac.rules([
      Rbac.read(Gadget),
      Rbac.allow(Secret, ["get"]),
      Rbac.allow(Gadget, ["patch", "get"]),
      Rbac.allow(Gadget, ["patch"], "status"),
    ]),
  ).toEqual([
    { apiGroups: [""], resources: ["secrets"], verbs: ["get"] },
    { apiGroups: ["test.example.com"], resources: ["gadgets"], verbs: ["get", "list", "patch", "watch"] },
    { apiGroups: ["test.example.com"], resources: ["gadgets/status"], verbs: ["patch"] },
  ]))
