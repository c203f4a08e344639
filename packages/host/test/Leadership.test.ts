import { it } from "@effect/vitest"
import { Election, Kube, Namespace } from "@infra/core"
import { World } from "@infra/core/testing"
import { Effect, Fiber, TestClock } from "effect"
import { expect } from "vitest"
import { serveTerm } from "../src/Leadership.js"

const ref = { name: "lease", namespace: "default" }
const Lease = { group: "coordination.k8s.io", version: "v1", kind: "Lease", plural: "leases", scope: "Namespaced" }

it.scoped("readiness fails first, and the lease is kept until the work and then the listeners have stopped", () =>
  Effect.gen(function* () {
    const { api } = yield* Kube
    yield* (yield* World).apply(Namespace, { metadata: { name: ref.namespace } })
    const steps = []
    const [workMayStop, listenersMayStop] = [yield* Effect.makeLatch(), yield* Effect.makeLatch()]
    const step = (name, latch) =>
      Effect.andThen(
        Effect.sync(() => steps.push(name)),
        latch?.await ?? Effect.void,
      )
    const { lead } = yield* Election.make({ ...ref, identity: "us" })
    const work = Effect.ensuring(Effect.never, step("work", workMayStop))
    const host = yield* Effect.fork(
      serveTerm(lead, work, { first: step("readiness"), last: step("listeners", listenersMayStop) }),
    )
    // Longer than a lease lasts unrenewed, and twice is within the time that an election allows for stopping.
    const later = Effect.gen(function* () {
      yield* TestClock.adjust("12 seconds")
      const { holderIdentity, renewTime } = (yield* api.get(Lease, ref)).spec
      const renewed = (yield* TestClock.currentTimeMillis) - Date.parse(renewTime) <= 2_000
      return [[...steps], holderIdentity, renewed]
    })

    expect(yield* later).toEqual([[], "us", true])
    yield* Fiber.interruptFork(host)
    expect(yield* later).toEqual([["readiness", "work"], "us", true])
    yield* workMayStop.open
    expect(yield* later).toEqual([["readiness", "work", "listeners"], "us", true])
    yield* listenersMayStop.open
    expect(yield* later).toEqual([["readiness", "work", "listeners"], "", false])
  }).pipe(Effect.provide(World.layer)),
)
