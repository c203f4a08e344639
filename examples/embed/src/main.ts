import { Controller, Election, Kube } from "@infra/core"
import { serve } from "@infra/webhooks"
import { Cause, Config, Effect, Exit, Fiber, Layer } from "effect"
import { controller } from "./Controller.js"
import * as Gateway from "./Gateway.js"
import { routes } from "./Webhook.js"

const service = Effect.gen(function* () {
  const port = yield* Config.withDefault(Config.port("WEBHOOK_PORT"), 9443)
  const certDir = yield* Config.withDefault(Config.string("CERT_DIR"), "certs")

  // Every replica serves webhooks and keeps its cache warm. Only the leader reconciles.
  yield* serve(routes, { address: { host: "127.0.0.1", port }, certDir })
  const work = yield* Controller.warm([controller])
  const election = yield* Election.make({ name: "api-keys", namespace: "default" })
  yield* election.lead(work)
})

const gateway = Layer.unwrapEffect(
  Effect.map(Config.withDefault(Config.string("GATEWAY_DIR"), "keys"), Gateway.inFolder),
)

const fiber = Effect.runFork(
  Effect.provide(Effect.scoped(service), [Kube.layer({ fieldManager: "api-keys" }), gateway]),
)
fiber.addObserver((exit) => {
  const failed = Exit.isFailure(exit) && !Cause.isInterruptedOnly(exit.cause)
  if (failed) console.error(Cause.pretty(exit.cause))
  process.exit(failed ? 1 : 0)
})
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => Effect.runFork(Fiber.interrupt(fiber)))
