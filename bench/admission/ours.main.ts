// Our webhook server as the host runs it: with its heap limits, metrics, and a line in the audit log for each decision.

import { createServer } from "node:http"
import { parseArgs } from "node:util"
import { Kube, Listener, Metrics } from "@infra/core"
import { serve } from "@infra/webhooks"
import { Effect, Layer } from "effect"
import * as AuditLog from "../../packages/host/src/AuditLog.js"
import * as Heap from "../../packages/host/src/Heap.js"
import { routes } from "./Rules.js"

const text = { type: "string", default: "" } as const
const flags = parseArgs({ options: { kubeconfig: text, port: text, "cert-dir": text, "metrics-port": text } }).values
const at = (port: string) => ({ host: "127.0.0.1", port: Number(port) })

const service = Effect.gen(function* () {
  const audit = yield* Effect.tap(AuditLog.make(), ({ open }) => open)
  yield* Effect.provide(serve(routes, { address: at(flags.port), certDir: flags["cert-dir"] }), audit.layer)
  const { scrape } = yield* Metrics
  const metrics = createServer(async (_, response) => response.end(await Effect.runPromise(scrape)))
  yield* Listener.listen(metrics, at(flags["metrics-port"]))
  return yield* Effect.never
})

const client = Kube.layer({ fieldManager: "bench", kubeconfig: flags.kubeconfig })

Heap.limitGrowth()
// Exiting, rather than dying of the signal, lets a CPU profile be written.
process.once("SIGTERM", () => process.exit())
await service.pipe(Effect.scoped, Effect.provide(Layer.provideMerge(client, Metrics.layer)), Effect.runPromise)
