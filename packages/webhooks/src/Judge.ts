import { Json, type Kind, type Rbac } from "@infra/core"
import { DraftMeta, decoderOf, type Rules } from "@infra/core/internal"
import { Effect, Either, ParseResult, Predicate, Schema } from "effect"
import type { Request } from "./Review.js"
import type { Candidate, Rulebook, Verdict } from "./Webhook.js"

/** A rulebook for objects that are not decoded yet. */
export interface Judge<R> {
  readonly resource: Kind.Resource
  readonly permissions: ReadonlyArray<Rbac.Permission>
  readonly checksDeletion: boolean
  /** A merge patch of values to set. */
  readonly defaults: (request: Request) => Effect.Effect<object, unknown, R>
  /** With the object's name, which is empty if the object does not decode. */
  readonly verdict: (request: Request) => Effect.Effect<Verdict & { readonly name: string }, unknown, R>
}

const Head = Schema.Struct({
  metadata: Schema.Struct({
    ...DraftMeta.fields,
    name: Schema.optional(Schema.String),
    generateName: Schema.optional(Schema.String),
    deletionTimestamp: Schema.optional(Schema.NullOr(Schema.String)),
  }),
})

const faultsOf = (error: ParseResult.ParseError, raw: unknown): ReadonlyArray<Rules.Fault> =>
  ParseResult.ArrayFormatter.formatErrorSync(error).map(({ path, message }) => ({
    field: path.map(String).join("."),
    value: path.reduce((value, key) => (Predicate.hasProperty(value, key) ? value[key] : undefined), raw),
    problem: message,
  }))

const candidatesOf = <Body, Input>(kind: Kind.Kind<Body, Input>, errors: "first" | "all") => {
  const decodeHead = decoderOf(Head, { errors })
  const decodeBody = decoderOf(kind.schema, { errors })
  return (raw: unknown, request: Request): Either.Either<Candidate<Body>, ParseResult.ParseError> =>
    Either.zipWith(decodeHead(raw), decodeBody(raw), ({ metadata }, body) => {
      // A generated name is chosen only after defaulting, and what derives from the name must still differ.
      const name = metadata.name || `${metadata.generateName ?? ""}${request.uid}`
      const place = { name, namespace: metadata.namespace ?? request.namespace }
      // A spread followed by a new key would give each object a hidden class of its own, and slow down every rule.
      return Object.assign({}, body, { metadata: Object.assign({}, metadata, place) })
    })
}

/** Removing a finalizer is an update like any other, and nothing may stand in its way. */
const isLeaving = ({ object, oldObject }: Request): boolean =>
  Predicate.isRecord(object?.metadata) &&
  Predicate.isString(object.metadata.deletionTimestamp) &&
  Json.equals(object.spec, oldObject?.spec)

export const judgeOf = <Body, Input, R = never>(
  kind: Kind.Kind<Body, Input>,
  rules: Rulebook<NoInfer<Body>, R>,
): Judge<R> => {
  // Defaulting sees objects before the API server has checked their shape, so it gives up at the first fault.
  const [decode, decodeAll] = [candidatesOf(kind, "first"), candidatesOf(kind, "all")]
  // An earlier version that does not decode limits nothing, so that it can be corrected.
  const before = (request: Request) =>
    request.oldObject ? Either.getOrUndefined(decode(request.oldObject, request)) : undefined

  return {
    resource: kind,
    permissions: rules.permissions ?? [],
    checksDeletion: rules.validateDelete !== undefined,

    defaults: (request) => {
      const object = decode(request.object, request)
      // What does not decode is left for validation, which says why.
      if (Either.isLeft(object) || isLeaving(request)) return Effect.succeed({})
      return rules.defaults(object.right, before(request))
    },

    verdict: (request) => {
      const deleting = request.operation === "DELETE"
      const object = decodeAll(deleting ? request.oldObject : request.object, request)
      const leaving = isLeaving(request)
      if (Either.isLeft(object))
        return Effect.succeed({ name: "", faults: deleting || leaving ? [] : faultsOf(object.left, request.object) })
      const [{ name }, old] = [object.right.metadata, before(request)]
      if (leaving) return Effect.succeed({ name, faults: (old && rules.validateLeaving?.(object.right, old)) ?? [] })
      const verdict = deleting ? rules.validateDelete?.(object.right) : rules.validate(object.right, old)
      return Effect.map(verdict ?? Effect.succeed({ faults: [] }), (found) => ({ name, ...found }))
    },
  }
}
