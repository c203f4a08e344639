import { ConfigMap, Json, Kind, Namespace } from "@infra/core/kube"
import { isReady } from "@infra/core/runtime"
import { Array as Arrays, Effect, Schema, type Scope } from "effect"
import type { Server } from "../harness/Server.js"
import { BenchError, type Failure, insist } from "../harness/Suite.js"
import { workers } from "./Contenders.js"
import { finalizer, Parent, settingsOf } from "./Parent.js"

export const nameOf = (index: number): string => `parent-${String(index).padStart(6, "0")}`

export const createNamespace = ({ kube }: Server, name: string): Effect.Effect<unknown, Failure> =>
  kube.api.create(Namespace, { name }, { metadata: { name } })

/** Creates Parents that nobody has reconciled. */
export const seed = ({ kube }: Server, namespace: string, count: number): Effect.Effect<void, Failure> =>
  Effect.forEach(
    Arrays.range(0, count - 1),
    (index) => {
      const metadata = { namespace, name: nameOf(index), labels: { team: `team-${index % 50}` } }
      const spec = { image: `example.com/app:1.${index % 20}`, replicas: 1 + (index % 5), message: `Hello, ${index}` }
      return kube.api.create(Parent, metadata, { apiVersion: "bench.example.com/v1", kind: "Parent", metadata, spec })
    },
    { concurrency: workers, discard: true },
  )

/** Fails unless every Parent has its finalizer, its status, and a ConfigMap that it owns and that matches its spec. */
export const verify = ({ kube }: Server, namespace: string, count: number): Effect.Effect<void, Failure> =>
  Effect.gen(function* () {
    const parents = yield* kube.live.list(Parent, { namespace })
    const listed = yield* kube.live.list(ConfigMap, { namespace })
    const configMaps = new Map(listed.map((configMap) => [configMap.metadata.name, configMap]))
    const isDone = (parent: Parent) => {
      const configMap = configMaps.get(parent.status.configMap ?? "")
      return (
        isReady(parent) &&
        Json.equals(parent.metadata.finalizers, [finalizer]) &&
        Json.equals(configMap?.data, settingsOf(parent.spec)) &&
        Json.equals(configMap?.metadata.ownerReferences, [Kind.controllerReference(Parent, parent)])
      )
    }
    const done = parents.filter(isDone).length
    yield* insist(done === count, `${done} of ${count} Parents are as they should be`)
  })

/** When each generation of each Parent was first seen with its status, by `performance.now()`. */
export interface Progress {
  readonly doneAt: (name: string, generation: number) => number | undefined
  readonly times: ReadonlyMap<string, number>
  /** Waits until this many generations have their status. */
  readonly reach: (count: number) => Effect.Effect<void, Failure>
}

const isObserved = Schema.is(Schema.Struct({ observedGeneration: Schema.Number }))

/** Watches the Parents from now on, as a user would. */
export const follow = ({ kube }: Server, namespace: string): Effect.Effect<Progress, Failure, Scope.Scope> =>
  Effect.gen(function* () {
    const times = new Map<string, number>()
    let { resourceVersion } = yield* kube.api.list(Parent, { namespace, limit: 1 })
    let lastNews = performance.now()
    const watch = Effect.suspend(() =>
      kube.api.watch(Parent, { namespace, resourceVersion }, (event) => {
        if (event.type === "BOOKMARK") return
        const { metadata, status } = event.object
        const key = `${metadata.name} ${metadata.generation}`
        resourceVersion = metadata.resourceVersion
        lastNews = performance.now()
        const observed = isObserved(status) && status.observedGeneration === metadata.generation
        if (observed && !times.has(key)) times.set(key, lastNews)
      }),
    )
    yield* Effect.forkScoped(Effect.forever(Effect.catchAll(watch, () => Effect.sleep("100 millis"))))
    const reach = (count: number) =>
      Effect.gen(function* () {
        lastNews = performance.now()
        while (times.size < count) {
          if (performance.now() - lastNews > 60_000) {
            return yield* new BenchError({ message: `nothing moved for a minute, at ${times.size} of ${count}` })
          }
          yield* Effect.sleep("100 millis")
        }
      })
    return { times, reach, doneAt: (name, generation) => times.get(`${name} ${generation}`) }
  })
