import { createInterface } from "node:readline"
import { AddOns, Cloud, DataPlane } from "@infra/core"
import { Cause, Effect, Exit, Fiber, Layer, Schema } from "effect"
import type { Settings } from "../../packages/host/src/Config.js"
import * as Heap from "../../packages/host/src/Heap.js"
import * as Host from "../../packages/host/src/Host.js"
import * as Layers from "../../packages/host/src/Layers.js"
import * as Logging from "../../packages/host/src/Logging.js"
import { Address } from "./Kinds.js"
import * as StandInCloud from "./layers/Cloud.js"
import * as StandInDataPlane from "./layers/DataPlane.js"
import * as Recorder from "./Recorder.js"

// The real host with all its controllers, whose cloud and data plane are the world's. It answers questions on stdin.

const [kubeconfig, address] = process.argv.slice(2)
const world = Schema.decodeUnknownSync(Schema.parseJson(Address))(address)
const flags = { kubeconfig }
const settings: Settings = {
  installation: "bench",
  leaderElection: { enabled: true, namespace: "default" },
  metrics: { bindAddress: { host: "127.0.0.1", port: 0 } },
  health: { bindAddress: "off" },
  webhooks: { bindAddress: "off" },
}

Heap.limitGrowth()
const recorder = Recorder.make()
const standIns = Layer.mergeAll(
  Cloud.layer([StandInCloud.driver(world)]),
  DataPlane.layer([StandInDataPlane.driver(world)]),
  Layer.succeed(AddOns, { installer: undefined }),
  recorder.layer,
)

const fiber = Host.run(flags, settings, Effect.void, Layer.provideMerge(standIns, Layers.make(flags, settings))).pipe(
  Effect.provide(Logging.layer(flags, process.stdout)),
  Effect.runFork,
)
fiber.addObserver((exit) => {
  const failed = Exit.isFailure(exit) && !Cause.isInterruptedOnly(exit.cause)
  if (failed) console.error(Cause.pretty(exit.cause))
  process.exit(failed ? 1 : 0)
})

const questions: Readonly<Record<string, () => unknown>> = {
  report: recorder.report,
  backlog: recorder.backlog,
  heap: () => {
    globalThis.gc?.()
    return process.memoryUsage().heapUsed
  },
}

const stop = () => Effect.runFork(Fiber.interrupt(fiber))
process.on("SIGTERM", stop)
createInterface(process.stdin)
  .on("line", (question) => console.log(`=${JSON.stringify(questions[question]?.())}`))
  .on("close", stop)
