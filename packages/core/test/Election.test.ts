import { it } from "@effect/vitest"
import { ConfigMap, Controller, Election, Kube, Metrics, Unreachable } from "@infra/core"
import { World } from "@infra/core/testing"
import { Effect, Fiber, TestClock } from "effect"
import { expect } from "vitest"
import { Lease } from "../src/runtime/Lease.js"
import { Gadget } from "./support/KubeContract.js"

const ref = { name: "lock", namespace: "default" }

const rule = (name, body) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      const world = yield* World
      const { api } = yield* Kube
      const log = []
      /** A process with a link to the API server that can be cut. */
      const candidate = (identity, work = () => Effect.never) =>
        Effect.gen(function* () {
          const link = { cut: false }
          const through =
            (call) =>
            (...args) =>
              Effect.suspend(() => (link.cut ? new Unreachable({ message: "no route" }) : call(...args)))
          const kube = yield* Kube.make({
            ...api,
            get: through(api.get),
            create: through(api.create),
            patch: through(api.patch),
          })
          const election = yield* Effect.provideService(Election.make({ ...ref, identity }), Kube, kube)
          const noted = Effect.acquireUseRelease(
            Effect.sync(() => log.push(`${identity} starts`)),
            () => Effect.interruptible(work()),
            () => Effect.sync(() => log.push(`${identity} stops`)),
          )
          const fiber = yield* Effect.forkScoped(election.lead(noted))
          yield* TestClock.adjust("100 millis")
          return { link, election, fiber }
        })
      const lease = Effect.map(world.get(Lease, ref), ({ spec }) => spec)
      yield* Effect.gen(() => body({ world, log, candidate, lease }))
    }).pipe(Effect.provide(World.layer), Effect.provide(Metrics.layer)),
  )

rule(
  "one leads for as long as it lives, and hands over at once on a clean exit",
  function* ({ world, log, candidate, lease }) {
    const [a, b] = [yield* candidate("a"), yield* candidate("b")]
    const first = yield* lease
    yield* TestClock.adjust("10 minutes")
    expect([yield* a.election.state, yield* b.election.state]).toEqual([
      { _tag: "Leading" },
      { _tag: "Standby", leader: "a" },
    ])
    expect(yield* lease).toEqual({
      ...first,
      leaseTransitions: 0,
      leaseDurationSeconds: 15,
      renewTime: expect.stringMatching(/T00:(09|10):.*\.\d{6}Z$/),
    })
    yield* Fiber.interrupt(a.fiber)
    expect(yield* lease).toMatchObject({ holderIdentity: "", leaseDurationSeconds: 1, leaseTransitions: 0 })
    yield* TestClock.adjust("4400 millis")
    expect([log, yield* lease]).toMatchObject([
      ["a starts", "a stops", "b starts"],
      { holderIdentity: "b", leaseTransitions: 1 },
    ])
    expect(yield* world.events).toEqual(
      ["a became leader", "a stopped leading", "b became leader"].map(
        (text) => `Normal LeaderElection Lease/lock: ${text}`,
      ),
    )
  },
)

rule(
  "a leader that is cut off stops before the next starts, fails, and releases nothing",
  function* ({ log, candidate, lease }) {
    const a = yield* candidate("a")
    yield* candidate("b")
    a.link.cut = true
    yield* TestClock.adjust("10 seconds")
    expect(yield* Effect.flip(Fiber.join(a.fiber))).toMatchObject({
      _tag: "LeadershipLost",
      message: "leader election lost: no route",
    })
    a.link.cut = false
    yield* TestClock.adjust("4 seconds")
    expect([[...log], (yield* lease).holderIdentity]).toEqual([["a starts", "a stops"], "a"])
    yield* TestClock.adjust("10 seconds")
    expect(log).toEqual(["a starts", "a stops", "b starts"])
  },
)

rule("work that outlasts the lease starts no write", function* ({ world, candidate }) {
  const kube = yield* Kube
  const results = []
  const write = (name) =>
    Effect.map(Effect.either(kube.create(ConfigMap, { metadata: { name, namespace: "default" } })), (result) =>
      results.push(result.left?._tag ?? "written"),
    )
  const a = yield* candidate("a", () =>
    Effect.uninterruptible(Effect.all([write("early"), Effect.sleep("11 seconds"), write("late")])),
  )
  a.link.cut = true
  yield* TestClock.adjust("12 seconds")
  expect([results, (yield* world.list(ConfigMap)).length]).toEqual([["written", "NotLeader"], 1])
})

rule("the lease is kept until slow work has stopped", function* ({ log, candidate }) {
  const a = yield* candidate("a", () => Effect.onInterrupt(Effect.never, () => Effect.sleep("25 seconds")))
  yield* candidate("b")
  yield* Fiber.interruptFork(a.fiber)
  yield* TestClock.adjust("30 seconds")
  expect(log).toEqual(["a starts", "a stops", "b starts"])
})

rule("work that will not stop is left behind, and its lease expires unreleased", function* ({ log, candidate, lease }) {
  const a = yield* candidate("a", () => Effect.uninterruptible(Effect.sleep("1 hour")))
  yield* candidate("b")
  yield* Effect.zipRight(Fiber.interruptFork(a.fiber), TestClock.adjust("31 seconds"))
  expect([(yield* Fiber.poll(a.fiber))._tag, (yield* lease).holderIdentity]).toEqual(["Some", "a"])
  yield* TestClock.adjust("25 seconds")
  expect(log).toEqual(["a starts", "b starts"])
})

rule("work that fails does not release the lease", function* ({ candidate, lease }) {
  const a = yield* candidate("a", () => Effect.fail("broken"))
  expect([yield* Effect.flip(Fiber.join(a.fiber)), (yield* lease).holderIdentity]).toEqual(["broken", "a"])
})

rule("an ancient record is waited out in full, by its own duration", function* ({ world, log, candidate }) {
  yield* world.apply(Lease, {
    metadata: ref,
    spec: { holderIdentity: "go", leaseDurationSeconds: 60, renewTime: "2001-01-01T00:00:00.000000Z" },
  })
  yield* candidate("a")
  yield* TestClock.adjust("59 seconds")
  expect(log).toEqual([])
  yield* TestClock.adjust("6 seconds")
  expect(log).toEqual(["a starts"])
})

rule("a leader whose Lease is taken stops at its next renewal", function* ({ world, log, candidate }) {
  yield* candidate("a")
  yield* world.patch(Lease, ref, { spec: { holderIdentity: "usurper" } })
  yield* TestClock.adjust("2 seconds")
  expect(log).toEqual(["a starts", "a stops"])
  expect(yield* (yield* Metrics).scrape).toMatch(/master_status\{name="lock"\} 0[\s\S]*slowpath_total\{name="lock"\} 1/)
})

rule(
  "a standby keeps its cache and queue warm, and does changes before the initial list",
  function* ({ world, candidate }) {
    const names = Array.from({ length: 200 }, (_, i) => `gadget-${i}`)
    yield* Effect.forEach(names, (name) => world.apply(Gadget, { metadata: { name }, spec: { size: 1 } }))
    const order = []
    const work = yield* Controller.warm([
      Controller.make(Gadget, {
        concurrency: 1,
        apply: ({ metadata }) => Effect.sync(() => void order.push(metadata.name)),
      }),
    ])
    const a = yield* candidate("a")
    yield* candidate("b", () => work)
    yield* world.patch(Gadget, { name: "gadget-99" }, { spec: { size: 2 } })
    yield* TestClock.adjust("1 minute")
    expect(order).toEqual([])
    expect(yield* (yield* Metrics).scrape).toContain('priority="-100"} 199')
    yield* Effect.zipRight(Fiber.interrupt(a.fiber), TestClock.adjust("5 seconds"))
    expect([order[0], order.length]).toEqual(["gadget-99", 200])
  },
)

for (const timing of [{ renewDeadline: "20 seconds" }, { retryPeriod: "9 seconds" }, { retryPeriod: 0 }]) {
  rule(`${JSON.stringify(timing)} is refused at the start`, function* () {
    expect((yield* Effect.flip(Election.make({ ...ref, ...timing }))).message).toMatch(/leaseDuration > renewDeadline/)
  })
}
