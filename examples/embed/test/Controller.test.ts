import assert from "node:assert/strict"
import { test } from "node:test"
import { Json, Secret, secretValue } from "@infra/core"
import { explore, sideEffect, World, type WorldService } from "@infra/core/testing"
import { Effect, Layer } from "effect"
import { ApiKey } from "../src/ApiKey.js"
import { controller } from "../src/Controller.js"
import { Gateway, GatewayError, type Grant } from "../src/Gateway.js"

const grants = World.state("the gateway", () => new Map<string, Grant>())
const failures = {
  replyLost: new GatewayError({ message: "timed out" }),
  throttled: new GatewayError({ message: "busy" }),
}

const mockGateway = Layer.effect(
  Gateway,
  Effect.map(grants, (all) => ({
    find: (id) => Effect.sync(() => all.get(id)),
    allow: (id, grant) =>
      sideEffect(
        "allow a token",
        Effect.sync(() => void all.set(id, grant)),
        failures,
      ),
    revoke: (id) =>
      sideEffect(
        "revoke a token",
        Effect.sync(() => void all.delete(id)),
        failures,
      ),
  })),
)

const reports = { name: "reports" }
const applyKey = (world: WorldService) => world.apply(ApiKey, { metadata: reports, spec: { scopes: ["read"] } })

/** Checks that the gateway accepts the Secret's token and no other, and gives that token. */
const acceptedToken = (world: WorldService) =>
  Effect.gen(function* () {
    const token = secretValue(yield* world.get(Secret, { name: "reports-token" }), "token")
    assert.deepEqual(
      [...(yield* grants).values()],
      token ? [{ tokenDigest: Json.digest(token), scopes: ["read"] }] : [],
    )
    return token
  })

test("deleting the Secret rotates the token, and deleting the key revokes it", () =>
  Effect.gen(function* () {
    const world = yield* World
    const after = (step: Effect.Effect<void>) =>
      step.pipe(Effect.andThen(world.settle()), Effect.andThen(acceptedToken(world)))
    yield* world.start([controller], mockGateway)

    const first = yield* after(applyKey(world))
    const second = yield* after(world.delete(Secret, { name: "reports-token" }))
    assert.ok(first && second && first !== second)
    assert.equal(yield* after(world.delete(ApiKey, reports)), undefined)
  }).pipe(Effect.provide(World.layer), Effect.runPromise))

test("no fault leaves a token accepted that no Secret holds", async () => {
  await Effect.runPromise(
    explore({
      name: "ApiKey create",
      controllers: [controller],
      layer: mockGateway,
      subject: { kind: ApiKey, ...reports },
      when: applyKey,
      expect: (world) => Effect.map(acceptedToken(world), assert.ok),
      // The token is random, so `expect` checks it in each run instead.
      ignore: /tokenDigest/,
    }),
  )
})
