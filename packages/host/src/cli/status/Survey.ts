import { type Api, Kind, Kube, type KubeClient, type KubeError, type RawObject, type Reads } from "@infra/core"
import { type Lineage, type Link, lineageOf, type Standing, standingOf, subscribe } from "@infra/core/internal"
import { Deferred, Effect, Schema, type Scope } from "effect"
import { kinds } from "../../Kinds.js"
import { CommandError } from "../Output.js"

export interface Item extends Link, Standing, Lineage {
  readonly createdAt: string
}

/** What the user may see of the control plane. */
export interface Survey {
  /** Undefined for all. */
  readonly namespace: string | undefined
  /** In the order of kinds, namespaces and names. */
  readonly items: ReadonlyArray<Item>
  /** The kinds that the user may not list. */
  readonly forbidden: ReadonlyArray<string>
}

const Anything = Schema.Struct({ spec: Schema.optional(Schema.Unknown), status: Schema.optional(Schema.Unknown) })

/** Read with its own schema, a kind's lists would leave out the malformed objects. */
const sourceOf = ({ schema, ...resource }: (typeof kinds)[number]) => {
  const strict = { ...resource, schema: Schema.make<unknown>(schema.ast) }
  const items = new WeakMap<RawObject, Item>()
  const itemOf = (object: RawObject): Item => {
    const { namespace, name, creationTimestamp: createdAt } = object.metadata
    const item = items.get(object) ?? {
      kind: resource.kind,
      namespace,
      name,
      createdAt,
      ...standingOf(strict, object),
      ...lineageOf(resource, object),
    }
    items.set(object, item)
    return item
  }
  return { kind: { ...resource, schema: Anything }, itemOf }
}

type Source = ReturnType<typeof sourceOf>

const sources: ReadonlyArray<Source> = kinds.map(sourceOf)

const list = (reads: Reads, { kind, itemOf }: Source, namespace: string | undefined) =>
  Effect.map(reads.list(kind, kind.scope === "Namespaced" ? { namespace } : {}), (objects) => objects.map(itemOf))

const hasCode = (code: number) => (error: KubeError) => error._tag === "ApiError" && error.code === code

/** Lists each kind once, in one namespace or in all. A tenant may be refused some kinds, but not all of their own. */
export const take = (
  kube: KubeClient,
  namespace: string | undefined,
): Effect.Effect<Survey, KubeError | CommandError> =>
  Effect.gen(function* () {
    const attempt = (source: Source) =>
      list(kube.live, source, namespace).pipe(
        Effect.catchIf(hasCode(403), () => Effect.succeed(undefined)),
        Effect.mapError((error) => {
          const message = `the cluster does not serve ${Kind.qualifiedName(source.kind)}`
          const remedy = "Check that --kubeconfig and --context name the control plane, and that it has the CRDs"
          return hasCode(404)(error) ? new CommandError({ message, remedy }) : error
        }),
      )
    const lists = yield* Effect.forEach(sources, attempt, { concurrency: "unbounded" })
    if (sources.every(({ kind }, i) => kind.scope === "Cluster" || !lists[i])) {
      return yield* new CommandError({
        message: `you may list none of the kinds in ${namespace ? `the namespace ${namespace}` : "all namespaces"}`,
        remedy: "Name a namespace of yours with -n",
      })
    }
    const forbidden = sources.filter((_, i) => !lists[i]).map(({ kind }) => kind.kind)
    return { namespace, items: lists.flatMap((items) => items ?? []), forbidden }
  })

interface Following {
  /** From the cache. It fails while the server cannot be reached. */
  readonly survey: Effect.Effect<Survey, KubeError>
  /** Fails if the user may list a kind and not watch it. */
  readonly refusal: Effect.Effect<never, KubeError>
}

/** Watches the kinds that a survey could list. */
export const follow = (
  api: Api,
  { namespace, forbidden }: Survey,
  onChange: () => void,
): Effect.Effect<Following, never, Scope.Scope> =>
  Effect.gen(function* () {
    const refusal = yield* Deferred.make<never, KubeError>()
    const tried = new Set<string>()
    // Later refusals are retried: a server that is starting gives them to everyone.
    const watch: Api["watch"] = (resource, options, onEvent) => {
      const isFirst = !tried.has(resource.kind)
      tried.add(resource.kind)
      return Effect.tapError(api.watch(resource, options, onEvent), (error) =>
        isFirst && hasCode(403)(error) ? Deferred.fail(refusal, error) : Effect.void,
      )
    }
    const kube = yield* Kube.make({ ...api, watch }, { namespace, outageAfter: 0 })
    const allowed = sources.filter(({ kind }) => !forbidden.includes(kind.kind))
    for (const { kind } of allowed) yield* subscribe(kube, kind, onChange)
    const lists = Effect.forEach(allowed, (source) => list(kube, source, namespace))
    return {
      survey: Effect.map(lists, (items) => ({ namespace, items: items.flat(), forbidden })),
      refusal: Deferred.await(refusal),
    }
  })
