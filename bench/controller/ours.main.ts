// Our contender, written as the library's guide teaches, with metrics on as the peer has them.

import { createServer } from "node:http"
import { ConfigMap, Kind, Kube } from "@infra/core/kube"
import { Controller, Listener, Metrics } from "@infra/core/runtime"
import { Effect, Layer } from "effect"
import { flags } from "./Flags.js"
import { finalizer, Parent, settingsOf } from "./Parent.js"

const controller = Controller.make(Parent, {
  concurrency: flags.workers,
  stragglers: 0,
  finalizer,
  // The job has no Event, and the peers record none.
  events: "warnings",
  apply: (parent) =>
    Effect.gen(function* () {
      const kube = yield* Kube
      const { name, namespace } = parent.metadata
      const metadata = { name, namespace, ownerReferences: [Kind.controllerReference(Parent, parent)] }
      yield* kube.apply(ConfigMap, { metadata, data: settingsOf(parent.spec) })
      return { configMap: name }
    }),
  cleanup: (parent) =>
    Effect.gen(function* () {
      const kube = yield* Kube
      const settings = yield* kube.get(ConfigMap, parent.metadata)
      if (settings) yield* kube.delete(ConfigMap, settings)
    }),
})

const serveMetrics = Effect.flatMap(Metrics, ({ scrape }) =>
  Listener.listen(
    createServer(async (_, response) => response.end(await Effect.runPromise(scrape))),
    flags.metrics,
  ),
)

const client = Kube.layer({ fieldManager: "bench", kubeconfig: flags.kubeconfig, namespace: flags.namespace })

// Exiting, rather than dying of the signal, lets a CPU profile be written.
process.once("SIGTERM", () => process.exit())
await Effect.zipRight(serveMetrics, Controller.run([controller])).pipe(
  Effect.scoped,
  Effect.provide(Layer.provideMerge(client, Metrics.layer)),
  Effect.runPromise,
)
