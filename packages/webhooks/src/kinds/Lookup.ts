import {
  Account,
  annotations,
  type DraftMeta,
  Json,
  type Kind,
  Kube,
  type KubeError,
  Namespace,
  type Network,
  Provider,
  ProviderType,
  type Ref,
} from "@infra/core"
import { isPicky, type Rules, type Selector } from "@infra/core/internal"
import { Effect } from "effect"
import type { YieldWrap } from "effect/Utils"
import type { Fault, Verdict } from "../Webhook.js"

/** A parent from the same `kubectl apply` may not be in the cache yet, so a miss is confirmed by a live read. */
export const find: <Body, Input>(
  kind: Kind.Kind<Body, Input>,
  ref: Ref,
) => Effect.Effect<Kind.Stored<Body> | undefined, KubeError, Kube> = Effect.fnUntraced(function* (kind, ref) {
  const kube = yield* Kube
  const cached = yield* Effect.orElseSucceed(kube.get(kind, ref), () => undefined)
  // One that is leaving may have been replaced already.
  return cached && !cached.metadata.deletionTimestamp ? cached : yield* kube.live.get(kind, ref)
})

/** An object in the same namespace as `object`. A tenant can refer to no other. */
export const findBeside = <Body, Input>(
  object: { readonly metadata: DraftMeta },
  kind: Kind.Kind<Body, Input>,
  name: string,
): Effect.Effect<Kind.Stored<Body> | undefined, KubeError, Kube> =>
  find(kind, { namespace: object.metadata.namespace, name })

/** The namespace of `object`, which is looked for only if one of the selectors cares. */
export const findNamespace = (
  { metadata }: { readonly metadata: DraftMeta },
  selectors: ReadonlyArray<Selector>,
): Effect.Effect<Kind.Type<typeof Namespace> | undefined, KubeError, Kube> =>
  selectors.some(isPicky) ? find(Namespace, { name: metadata.namespace ?? "" }) : Effect.succeed(undefined)

/**
 * A validator that asks the server itself before it refuses. The cache may lack an edit from the same
 * `kubectl apply`, such as a version that was just put on offer.
 */
export const confirmed = <A>(
  validate: (object: A, before?: A) => Generator<YieldWrap<Effect.Effect<unknown, KubeError, Kube>>, Verdict, never>,
): ((object: A, before?: A) => Effect.Effect<Verdict, KubeError, Kube>) =>
  Effect.fnUntraced(function* (object: A, before?: A) {
    const kube = yield* Kube
    const attempt = Effect.gen(() => validate(object, before))
    const verdict = yield* attempt
    return verdict.faults.length === 0
      ? verdict
      : yield* Effect.provideService(attempt, Kube, { ...kube, ...kube.live })
  })

export const findOffer: (
  name: string,
) => Effect.Effect<{ readonly provider?: Provider; readonly type?: ProviderType }, KubeError, Kube> = Effect.fnUntraced(
  function* (name) {
    const provider = yield* find(Provider, { name })
    return { provider, type: provider && (yield* find(ProviderType, { name: provider.spec.type })) }
  },
)

/** A parent must exist, though it need not be ready. One that is being deleted takes no new children. */
export const checkParent = (
  at: { readonly field: string; readonly value: string; readonly creating: boolean },
  noun: string,
  parent: Kind.Stored<unknown> | undefined,
): ReadonlyArray<Fault> => {
  const { field, value, creating } = at
  if (!parent) return [{ field, value, problem: `${noun} does not exist; create it first`, unresolved: true }]
  return creating && parent.metadata.deletionTimestamp ? [{ field, value, problem: `${noun} is being deleted` }] : []
}

/** An edit of metadata alone is never held up by a parent, or by a rule that the spec was admitted without. */
export const keepsSpec = (
  object: { readonly spec: unknown },
  before: { readonly spec: unknown } | undefined,
): boolean => before !== undefined && Json.equals(object.spec, before.spec)

/** `kubectl replace` drops the annotations that its file does not have. */
export const withInstanceId = (
  defaults: { readonly metadata?: object },
  { metadata }: { readonly metadata: DraftMeta },
  before: { readonly metadata: DraftMeta } | undefined,
): object => {
  const key = annotations.instanceId
  const id = metadata.annotations?.[key] ?? before?.metadata.annotations?.[key]
  return id ? { ...defaults, metadata: { ...defaults.metadata, annotations: { [key]: id } } } : defaults
}

/** Undefined when the Network, or one of its parents, is missing. */
export const surroundingsOf: (
  network: Network | undefined,
) => Effect.Effect<Rules.Surroundings | undefined, KubeError, Kube> = Effect.fnUntraced(function* (network) {
  const type = network && (yield* findOffer(network.spec.provider)).type
  return (
    type && {
      cloud: type.spec.cloud,
      region: network.spec.region ?? "",
      accounts: yield* (yield* Kube).list(Account),
    }
  )
})
