import { type Crd, Json, type Kind, type Kube } from "@infra/core"
import { Effect, Struct } from "effect"
import type { Judge } from "../Judge.js"
import type { Request } from "../Review.js"
import type { Verdict } from "../Webhook.js"
import { fieldOf, type Issue, ofFault, ofWarning, recordOf } from "./Issue.js"
import { checkMetadata } from "./Metadata.js"
import { coerce, type Shape, shapeOf } from "./Shape.js"
import { checkValue } from "./Values.js"

export interface Outcome {
  /** With all its defaults. Undefined if it does not fit its schema. */
  readonly object: Json.JsonObject | undefined
  /** With any, it is refused. */
  readonly problems: ReadonlyArray<Issue>
  readonly warnings: ReadonlyArray<Issue>
}

/** One kind: its CRD, and its webhooks if it has any. */
export interface Rules {
  readonly definition: Parameters<typeof Crd.manifest>[0]
  readonly judge: Pick<Judge<Kube>, "defaults" | "verdict"> | undefined
}

const lenient: NonNullable<Rules["judge"]> = {
  defaults: () => Effect.succeed({}),
  verdict: () => Effect.succeed({ name: "", faults: [] }),
}

const shapes = new WeakMap<Kind.Resource, Shape>()

const serverFields = [
  "uid",
  "resourceVersion",
  "generation",
  "selfLink",
  "managedFields",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
] as const

/** Only the server writes the status and some of the metadata, whatever a manifest says of them. */
const asWritten = (object: Json.JsonObject, stored: Json.JsonObject | undefined): Json.JsonObject => ({
  ...Struct.omit(object, "status"),
  metadata: {
    ...Struct.omit(recordOf(object.metadata), ...serverFields),
    ...Struct.pick(recordOf(stored?.metadata), ...serverFields),
  },
  ...Struct.pick(stored ?? {}, "status"),
})

/** The server adds five characters to a `generateName`, after defaulting. */
const named = (object: Json.JsonObject): Json.JsonObject => {
  const { name, generateName } = recordOf(object.metadata)
  if (name || typeof generateName !== "string") return object
  return recordOf(Json.merge(object, { metadata: { name: `${generateName.slice(0, 58)}xxxxx` } }))
}

const requestOf = (object: Json.JsonObject | undefined, oldObject: Json.JsonObject | undefined): Request => ({
  uid: "xxxxx",
  operation: object ? (oldObject ? "UPDATE" : "CREATE") : "DELETE",
  object,
  oldObject,
})

const issuesOf = ({ faults, warnings = [] }: Verdict) => ({
  problems: faults.map(ofFault),
  warnings: warnings.map(ofWarning),
})

/**
 * Defaults and validates an object, as a create, or as an update of `stored`. Where the API
 * server would stop at the first stage that finds fault, this goes on as far as it can. It fails if a look-up does.
 */
export const admit = (
  { definition, judge = lenient }: Rules,
  given: Json.JsonObject,
  stored?: Json.JsonObject,
): Effect.Effect<Outcome, unknown, Kube> =>
  Effect.gen(function* () {
    const shape = shapes.get(definition) ?? shapeOf(definition)
    shapes.set(definition, shape)
    const read = (object: unknown) => recordOf(coerce(shape, recordOf(object)).value)
    const { value, unknown } = coerce(shape, given)
    const before = stored && read(stored)
    const sent = asWritten(recordOf(value), stored)
    const defaulted = read(Json.merge(sent, yield* judge.defaults(requestOf(sent, before))))
    const { schema, rules } = checkValue(shape, named(defaulted), before)
    const found = [...unknown, ...checkMetadata(recordOf(defaulted.metadata)), ...schema, ...rules]
    const { name, generateName } = recordOf(defaulted.metadata)
    if (schema.length > 0 || !(name || generateName)) return { object: undefined, problems: found, warnings: [] }
    const { problems, warnings } = issuesOf(yield* judge.verdict(requestOf(named(defaulted), before)))
    // The rulebooks repeat some CEL rules, for the controllers' sake.
    const reported = new Set(rules.map(({ path }) => fieldOf(path)))
    const others = problems.filter(({ path }) => !reported.has(fieldOf(path)))
    return { object: asWritten(defaulted, stored), problems: [...found, ...others], warnings }
  })

/** The same for the deletion of a stored object. */
export const admitDeletion = (
  { judge = lenient }: Rules,
  stored: Json.JsonObject,
): Effect.Effect<Omit<Outcome, "object">, unknown, Kube> =>
  Effect.map(judge.verdict(requestOf(undefined, stored)), issuesOf)
