import { Aws } from "@infra/aws"
import { Cloud, Controller, Controllers, DataPlane, Installation, Kube } from "@infra/core"
import { Gardener } from "@infra/gardener"
import { Config, Effect, Layer } from "effect"
import { withRegistry } from "./Registry.js"

const aws = Effect.gen(function* () {
  const endpoint = yield* Config.withDefault(Config.string("AWS_ENDPOINT_URL"), undefined)
  return withRegistry(yield* Aws.driver({ endpoint }), yield* Config.string("REGISTRY_DIR"))
})

const gardener = Effect.flatMap(Config.string("GARDEN_KUBECONFIG"), (garden) =>
  Gardener.driver({ garden, projectName: "tidb" }),
)

const layers = Layer.mergeAll(
  Kube.layer({ fieldManager: "own-layer" }),
  Installation.layer({ id: "own-layer" }),
  Cloud.layer([aws]),
  DataPlane.layer([gardener]),
)

// The controllers are safe against being killed at any point, so a signal needs no handler.
await Effect.runPromise(Effect.provide(Controller.run(Controllers.all), layers))
