import { hash } from "node:crypto"
import { Cache, Data, Effect, Equal, Exit, Hash, Schema } from "effect"
import * as Json from "../kube/Json.js"
import * as Kind from "../kube/Kind.js"
import { Kube } from "../kube/Kube.js"
import * as Limiter from "../runtime/Limiter.js"
import * as Rbac from "../runtime/Rbac.js"

// Who a caller is and what it may do, by the API server's word.

const review = (apiVersion: string, kind: string) =>
  Kind.make({ apiVersion, kind, scope: "Cluster", schema: Kind.NoBody })
const TokenReview = review("authentication.k8s.io/v1", "TokenReview")
const SubjectAccessReview = review("authorization.k8s.io/v1", "SubjectAccessReview")

export const permissions: ReadonlyArray<Rbac.Permission> = [TokenReview, SubjectAccessReview].map((kind) =>
  Rbac.allow(kind, ["create"]),
)

/** The message is for the caller. */
export class Denied extends Data.TaggedError("Denied")<{
  readonly reason: "Unauthorized" | "Forbidden" | "TooManyRequests" | "ServiceUnavailable"
  readonly message: string
}> {}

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

const unavailable = new Denied({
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
    readonly answer: Effect.Effect<A, Denied, Kube>,
  ) {}
  [Hash.symbol](): number {
    return Hash.string(this.digest)
  }
  [Equal.symbol](other: Equal.Equal): boolean {
    return other instanceof Question && other.digest === this.digest
  }
}

const capacity = 4096

/** So long can a revoked token or permission go on working. Callers who ask the same at once share one review. */
const answers = <A>() =>
  Cache.makeWith({
    capacity,
    lookup: ({ answer }: Question<A>) => Effect.uninterruptible(answer),
    timeToLive: (exit) => (Exit.isSuccess(exit) ? "10 seconds" : 0),
  })

export interface Caller {
  readonly token: string | undefined
  readonly address: string
  /** With any, only a token that was issued for one of them counts. */
  readonly audiences?: ReadonlyArray<string> | undefined
}

export interface Deed {
  readonly verb: string
  readonly resource: Kind.Resource
  readonly subresource?: string | undefined
  readonly namespace: string
  readonly name?: string | undefined
}

export interface Reviews {
  readonly authenticate: (caller: Caller) => Effect.Effect<User, Denied>
  readonly authorize: (user: User, deed: Deed) => Effect.Effect<void, Denied>
}

const whoIs = (token: string, audiences: ReadonlyArray<string>) =>
  Effect.map(ask(TokenReview, { token, audiences }, Authentication), (status) => {
    // An authenticator that knows nothing of audiences lets any token pass, and then names none of ours.
    const isForUs = audiences.length === 0 || audiences.some((one) => status.audiences?.includes(one))
    return status.authenticated && status.user?.username && isForUs ? status.user : undefined
  })

export const make: Effect.Effect<Reviews, never, Kube> = Effect.zipWith(
  answers<User | undefined>(),
  answers<boolean>(),
  (users, decisions) => {
    const strangers = Limiter.make(50)
    /** The tokens that passed when they were last reviewed. Behind a load balancer, strangers share their address. */
    const regulars = new Set<string>()
    return {
      authenticate: Effect.fnUntraced(function* ({ token = "", address, audiences = [] }) {
        const question = new Question(hash("sha256", `${audiences} ${token}`), whoIs(token, audiences))
        if (!regulars.has(question.digest) && !(yield* strangers(address)))
          return yield* new Denied({
            reason: "TooManyRequests",
            message: "more than 50 requests a second with unknown tokens",
          })
        const user = token ? yield* users.get(question) : undefined
        regulars.delete(question.digest)
        const message = token ? "the token is not valid" : "send a Kubernetes token as Authorization: Bearer"
        if (!user) return yield* new Denied({ reason: "Unauthorized", message })
        const [oldest = ""] = regulars.add(question.digest)
        if (regulars.size > capacity) regulars.delete(oldest)
        return user
      }),
      authorize: Effect.fnUntraced(function* (
        { username: user, ...identity },
        { resource: { group, version, plural }, ...deed },
      ) {
        const spec = { user, ...identity, resourceAttributes: { group, version, resource: plural, ...deed } }
        const decide = Effect.map(
          ask(SubjectAccessReview, spec, Schema.Struct({ allowed: Schema.Boolean })),
          ({ allowed }) => allowed,
        )
        if (yield* decisions.get(new Question(Json.digest(spec), decide))) return
        const what = [[plural, deed.subresource].filter(Boolean).join("/"), deed.name].filter(Boolean).join(" ")
        return yield* new Denied({
          reason: "Forbidden",
          message: `${user} may not ${deed.verb} ${what}${deed.namespace && ` in the namespace ${deed.namespace}`}`,
        })
      }),
    }
  },
)
