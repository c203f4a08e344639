import { Json, type Kind, type Rbac } from "@infra/core"
import { DraftMeta, messageOf, type Rules } from "@infra/core/internal"
import { Effect, Either, ParseResult, Predicate, Schema } from "effect"
import type { Request, Response } from "./Review.js"
import * as Review from "./Review.js"
import type { Candidate, Rulebook } from "./Webhook.js"

export interface Route<R> {
  readonly type: "mutate" | "validate"
  readonly path: string
  readonly resource: Kind.Resource
  readonly operations: ReadonlyArray<Request["operation"]>
  readonly permissions: ReadonlyArray<Rbac.Permission>
  /** A look-up that fails gives a refusal with code 500. */
  readonly answer: (request: Request) => Effect.Effect<Response, never, R>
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

const decoderOf = <Body, Input>(kind: Kind.Kind<Body, Input>, errors: "first" | "all") => {
  const decodeHead = Schema.decodeUnknownEither(Head, { errors })
  const decodeBody = Schema.decodeUnknownEither(kind.schema, { errors })
  return (raw: unknown, request: Request): Either.Either<Candidate<Body>, ParseResult.ParseError> =>
    Either.map(Either.all([decodeHead(raw), decodeBody(raw)]), ([{ metadata }, body]) => {
      // A generated name is chosen only after defaulting, and what derives from the name must still differ.
      const name = metadata.name || `${metadata.generateName ?? ""}${request.uid}`
      return { ...body, metadata: { ...metadata, name, namespace: metadata.namespace ?? request.namespace } }
    })
}

/** Removing a finalizer is an update like any other, and nothing may stand in its way. */
const isLeaving = ({ object, oldObject }: Request): boolean =>
  Predicate.isRecord(object?.metadata) &&
  Predicate.isString(object.metadata.deletionTimestamp) &&
  Json.equals(object.spec, oldObject?.spec)

/** The two routes of a kind: `/mutate-<group>-<version>-<kind>` and `/validate-…`. */
export const routesOf = <Body, Input, R = never>(
  kind: Kind.Kind<Body, Input>,
  rules: Rulebook<NoInfer<Body>, R>,
): ReadonlyArray<Route<R>> => {
  // Defaulting sees objects before the API server has checked their shape, so it gives up at the first fault.
  const [decode, decodeAll] = [decoderOf(kind, "first"), decoderOf(kind, "all")]
  // An earlier version that does not decode limits nothing, so that it can be corrected.
  const before = (request: Request) => Either.getOrUndefined(decode(request.oldObject, request))

  const mutate = (request: Request) => {
    const object = decode(request.object, request)
    // What does not decode is left for validation, which says why.
    if (!request.object || Either.isLeft(object) || isLeaving(request)) return Effect.succeed(Review.allowed)
    const raw = request.object
    return Effect.map(rules.defaults(object.right, before(request)), (defaults) => Review.patched(raw, defaults))
  }

  const validate = (request: Request) => {
    const deleting = request.operation === "DELETE"
    const object = decodeAll(deleting ? request.oldObject : request.object, request)
    const leaving = isLeaving(request)
    if (Either.isLeft(object))
      return Effect.succeed(
        Review.judged(kind, "", { faults: deleting || leaving ? [] : faultsOf(object.left, request.object) }),
      )
    const old = before(request)
    if (leaving) {
      const faults = (old && rules.validateLeaving?.(object.right, old)) ?? []
      return Effect.succeed(Review.judged(kind, object.right.metadata.name, { faults }))
    }
    const verdict = deleting ? rules.validateDelete?.(object.right) : rules.validate(object.right, old)
    return Effect.map(verdict ?? Effect.succeed({ faults: [] }), (found) =>
      Review.judged(kind, object.right.metadata.name, found),
    )
  }

  const route = (
    type: Route<R>["type"],
    operations: Route<R>["operations"],
    answer: (request: Request) => Effect.Effect<Response, unknown, R>,
  ): Route<R> => ({
    type,
    path: `/${type}-${kind.group.replaceAll(".", "-")}-${kind.version}-${kind.kind.toLowerCase()}`,
    resource: kind,
    operations,
    permissions: rules.permissions ?? [],
    answer: (request) =>
      Effect.suspend(() =>
        operations.includes(request.operation) ? answer(request) : Effect.succeed(Review.allowed),
      ).pipe(
        Effect.catchAll((error) =>
          Effect.succeed(Review.refused(500, `could not check the ${kind.kind}: ${messageOf(error)}`)),
        ),
      ),
  })

  return [
    route("mutate", ["CREATE", "UPDATE"], mutate),
    route("validate", rules.validateDelete ? ["CREATE", "UPDATE", "DELETE"] : ["CREATE", "UPDATE"], validate),
  ]
}
