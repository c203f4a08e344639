import {
  type HasMetadata,
  isConflict,
  type Kind,
  type KubeClient,
  type KubeError,
  Owner,
  type Ref,
  Stalled,
  Waiting,
} from "@infra/core"
import { Effect } from "effect"

/** One project in a garden. */
export interface Garden {
  readonly client: KubeClient
  readonly projectName: string
  readonly namespace: string
  /** How long after a Shoot has first failed it is retried. */
  readonly retryMillis: number
}

const foreign = (kind: Kind.Resource, { metadata }: HasMetadata): Stalled =>
  new Stalled({
    reason: "ForeignResource",
    message: `The garden has a ${kind.kind} ${metadata.name} that is not this Network's, and it is left alone. Create the Network again with another spec.shootName`,
  })

/** The object at `ref`, which must be the owner's if there is one. */
export const findOwn = <Body, Input>(
  garden: Garden,
  kind: Kind.Kind<Body, Input>,
  ref: Ref,
  owner: Owner.Owner,
): Effect.Effect<Kind.Stored<Body> | undefined, Stalled | KubeError> =>
  Effect.tap(garden.client.get(kind, ref), (found) =>
    found && !Owner.owns(owner, found) ? foreign(kind, found) : undefined,
  )

/** The same by the server's own word, for removal: somebody else's object is as good as none. */
export const confirmOwn = <Body, Input>(
  garden: Garden,
  kind: Kind.Kind<Body, Input>,
  ref: Ref,
  owner: Owner.Owner,
): Effect.Effect<Kind.Stored<Body> | undefined, KubeError> =>
  Effect.map(garden.client.live.get(kind, ref), (found) => (found && Owner.owns(owner, found) ? found : undefined))

/** Fails with `obstacle` for as long as the server has the owner's object, and wakes the caller when that changes. */
export const awaitGone = <Body, Input>(
  garden: Garden,
  kind: Kind.Kind<Body, Input>,
  at: { readonly ref: Ref; readonly owner: Owner.Owner },
  obstacle: (left: Kind.Stored<Body>) => Waiting | Stalled,
): Effect.Effect<void, Waiting | Stalled | KubeError> =>
  Effect.gen(function* () {
    // The tracked read comes first, so that a change between the two still wakes us.
    const cached = yield* garden.client.get(kind, at.ref)
    const left = yield* confirmOwn(garden, kind, at.ref, at.owner)
    if (!left) return
    const { reason, message } = obstacle(left)
    // What the cache has not seen may come and go without waking us.
    yield* Effect.fail(cached ? obstacle(left) : new Waiting({ reason, message, recheck: "1 second" }))
  })

/** Gardener's validation answers 422, and its admission 403. */
export const isRefusal = (error: KubeError): boolean =>
  error._tag === "ApiError" && [400, 403, 422].includes(error.code) && !isConflict(error)
