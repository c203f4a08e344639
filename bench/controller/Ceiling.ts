import { ConfigMap, Kind } from "@infra/core/kube"
import { Effect } from "effect"
import type { Server } from "../harness/Server.js"
import type { Failure } from "../harness/Suite.js"
import { workers } from "./Contenders.js"
import { finalizer, Parent, settingsOf } from "./Parent.js"

/** The time that the job's three writes take from a warm client that has nothing to start, list, watch or decide. */
export const secondsFor = ({ kube }: Server, namespace: string): Effect.Effect<number, Failure> =>
  Effect.gen(function* () {
    const { api } = kube
    const lastTransitionTime = `${new Date().toISOString().slice(0, 19)}Z`
    const ready = { type: "Ready", status: "True", reason: "Ready", message: "Up to date", lastTransitionTime }
    const write = (parent: Parent) =>
      Effect.gen(function* () {
        const { name } = parent.metadata
        const metadata = { name, namespace, ownerReferences: [Kind.controllerReference(Parent, parent)] }
        const status = { configMap: name, observedGeneration: 1, conditions: [{ ...ready, observedGeneration: 1 }] }
        yield* api.patch(Parent, metadata, { type: "merge", body: { metadata: { finalizers: [finalizer] } } })
        yield* api.create(ConfigMap, metadata, { metadata, data: settingsOf(parent.spec) })
        yield* api.patch(Parent, metadata, { type: "merge", body: { status }, subresource: "status" })
      })
    const parents = yield* kube.live.list(Parent, { namespace })
    const start = performance.now()
    yield* Effect.forEach(parents, write, { concurrency: workers, discard: true })
    return (performance.now() - start) / 1000
  })
