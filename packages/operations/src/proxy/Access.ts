import { hash } from "node:crypto"
import { Cluster, Json, Kind, Kube, Rbac } from "@infra/core"
import { Cache, Effect, Equal, Exit, Hash, Schema } from "effect"
import * as Limiter from "../http/Limiter.js"
import { Refusal } from "../http/Refusal.js"
import { type Call, verbs } from "./Routes.js"

const review = (apiVersion: string, kind: string) =>
  Kind.make({ apiVersion, kind, scope: "Cluster", schema: Kind.NoBody })
const TokenReview = review("authentication.k8s.io/v1", "TokenReview")
const SubjectAccessReview = review("authorization.k8s.io/v1", "SubjectAccessReview")

export const permissions: ReadonlyArray<Rbac.Permission> = [TokenReview, SubjectAccessReview].map((kind) =>
  Rbac.allow(kind, ["create"]),
)

const Texts = Schema.Array(Schema.String)

const User = Schema.Struct({
  username: Schema.optional(Schema.String),
  uid: Schema.optional(Schema.String),
  groups: Schema.optional(Texts),
  extra: Schema.optional(Schema.Record({ key: Schema.String, value: Texts })),
})
export type User = typeof User.Type

const Authentication = Schema.Struct({
  authenticated: Schema.optional(Schema.Boolean),
  user: Schema.optional(User),
  audiences: Schema.optional(Texts),
})

const unavailable = new Refusal({
  code: 503,
  reason: "ServiceUnavailable",
  message: "the API server could not be asked who may do this; try again later",
})

const ask = <A, I>(kind: Kind.Resource, spec: Json.JsonObject, status: Schema.Schema<A, I>) =>
  Effect.flatMap(Kube, ({ api }) =>
    api.review(kind, { apiVersion: Kind.apiVersionOf(kind), kind: kind.kind, spec }),
  ).pipe(
    Effect.timeout("10 seconds"),
    Effect.tapError(({ message }) => Effect.logWarning(`A ${kind.kind} failed: ${message}`)),
    // The decoder's complaint would quote the token, so it is not logged.
    Effect.flatMap(Schema.decodeUnknown(Schema.Struct({ status }))),
    Effect.mapBoth({ onSuccess: ({ status }) => status, onFailure: () => unavailable }),
  )

/** A question, which is the same as another if its digest is. */
class Question<A> implements Equal.Equal {
  constructor(
    readonly digest: string,
    readonly answer: Effect.Effect<A, Refusal, Kube>,
  ) {}
  [Hash.symbol](): number {
    return Hash.string(this.digest)
  }
  [Equal.symbol](other: Equal.Equal): boolean {
    return other instanceof Question && other.digest === this.digest
  }
}

/** So long can a revoked token or permission go on working. Callers who ask the same at once share one review. */
const answers = <A>() =>
  Cache.makeWith({
    capacity: 4096,
    lookup: ({ answer }: Question<A>) => Effect.uninterruptible(answer),
    timeToLive: (exit) => (Exit.isSuccess(exit) ? "10 seconds" : 0),
  })

export interface Access {
  readonly authenticate: (token: string | undefined, address: string) => Effect.Effect<User, Refusal>
  readonly authorize: (user: User, call: Call) => Effect.Effect<void, Refusal>
}

const unauthorized = (message: string) => new Refusal({ code: 401, reason: "Unauthorized", message })

/** With `audiences`, only tokens that were issued for one of them count. */
export const make = (audiences: ReadonlyArray<string> = []): Effect.Effect<Access, never, Kube> =>
  Effect.zipWith(answers<User | undefined>(), answers<boolean>(), (users, decisions) => {
    const limit = Limiter.make(50, "requests without a known token")
    const whoIs = (token: string) =>
      Effect.map(ask(TokenReview, { token, audiences }, Authentication), (status) => {
        // An authenticator that knows nothing of audiences lets any token pass, and then names none of ours.
        const isForUs = audiences.length === 0 || audiences.some((one) => status.audiences?.includes(one))
        return status.authenticated && status.user?.username && isForUs ? status.user : undefined
      })
    return {
      authenticate: Effect.fnUntraced(function* (token, address) {
        const question = token && new Question(hash("sha256", token), whoIs(token))
        const isKnown = question && (yield* users.contains(question))
        if (!isKnown) yield* limit(address)
        const user = question && (yield* users.get(question))
        if (user) return user
        if (isKnown) yield* limit(address)
        return yield* unauthorized(
          token ? "the token is not valid" : "send a Kubernetes token as Authorization: Bearer",
        )
      }),
      authorize: Effect.fnUntraced(function* ({ username: user, ...identity }, { cluster, method }) {
        const { group, version, plural: resource } = Cluster
        const verb = verbs[method]
        const resourceAttributes = { group, version, resource, subresource: "proxy", verb, ...cluster }
        const spec = { user, ...identity, resourceAttributes }
        const decide = ask(SubjectAccessReview, spec, Schema.Struct({ allowed: Schema.Boolean }))
        if (
          yield* decisions.get(
            new Question(
              Json.digest(spec),
              Effect.map(decide, ({ allowed }) => allowed),
            ),
          )
        )
          return
        const message = `${user} may not ${verb} clusters/proxy of ${cluster.name} in the namespace ${cluster.namespace}`
        return yield* new Refusal({ code: 403, reason: "Forbidden", message })
      }),
    }
  })
