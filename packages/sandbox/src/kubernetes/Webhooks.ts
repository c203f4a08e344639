import { Effect } from "effect"
import type { SandboxError } from "../SandboxError.js"
import * as Poll from "../system/Poll.js"
import type { ApiServer } from "./ApiServer.js"
import type { Manifest } from "./Manifests.js"

/**
 * Waits until the server calls webhooks of these types, which is a moment after their configuration is stored.
 * It offers `object` as a dry run until its own metrics show the calls; what the webhooks answer doesn't matter.
 */
export const inForce = (
  server: ApiServer,
  probe: {
    readonly types: ReadonlyArray<"admit" | "validating">
    readonly collection: string
    readonly object: Manifest
  },
): Effect.Effect<void, SandboxError> =>
  Poll.until(
    Effect.gen(function* () {
      yield* server.send(`${probe.collection}?dryRun=All`, { method: "POST", body: JSON.stringify(probe.object) })
      const metrics = (yield* server.send("/metrics")).body.toString()
      const calls = metrics.match(/^apiserver_admission_webhook_request_total\{.*/gm) ?? []
      return probe.types.every((type) => calls.some((line) => line.includes(`type="${type}"`)))
    }),
    { what: `the ${server.name} did not call the webhooks for ${probe.object.kind}`, limit: "30 seconds" },
  )
