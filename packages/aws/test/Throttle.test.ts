import { it } from "@effect/vitest"
import { checkWriteGuard, NotLeader } from "@infra/core"
import { Clock, Effect, Fiber, TestClock } from "effect"
import { expect } from "vitest"
import { WriteGuard } from "../../core/src/kube/Api.js"
import { Throttle } from "../../core/src/ports/driver/Throttle.js"
import * as Service from "../src/Service.js"
import { shared } from "../src/Throttle.js"

const fivePerSecond = () => new Throttle("test", { burst: 5, perSecond: 5 })

/** How many milliseconds each of these callers, who come together, has to wait. */
const waits = (throttle: Throttle, callers: number) =>
  Effect.gen(function* () {
    const start = yield* Clock.currentTimeMillis
    const wait = Effect.map(Effect.zipRight(throttle.take(), Clock.currentTimeMillis), (now) => now - start)
    const all = yield* Effect.fork(Effect.replicateEffect(wait, callers, { concurrency: "unbounded" }))
    yield* TestClock.adjust("10 seconds")
    return yield* Fiber.join(all)
  })

const serviceBehind = (throttle: Throttle) =>
  Service.make("test", throttle, "30 seconds", async () => ({ config: { credentials: async () => ({}) } }))

const refusal = Object.assign(new Error("Rate exceeded"), { name: "Throttling", $metadata: { httpStatusCode: 400 } })

it.effect("a burst goes at once, and the rest at the rate and in order", () =>
  Effect.gen(function* () {
    expect(yield* waits(fivePerSecond(), 8)).toEqual([0, 0, 0, 0, 0, 200, 400, 600])
  }),
)

it.effect("one caller's refusal slows everybody, until the rate has recovered", () =>
  Effect.gen(function* () {
    const throttle = fivePerSecond()
    yield* Effect.flip(serviceBehind(throttle).change("Put", () => Promise.reject(refusal)))
    expect(yield* waits(throttle, 1)).toEqual([400])
    yield* TestClock.adjust("30 seconds")
    expect(yield* waits(throttle, 6)).toEqual([0, 0, 0, 0, 0, 200])
  }),
)

it.effect("refusals that come together count once, and lasting ones never stop all calls", () =>
  Effect.gen(function* () {
    const [once, lasting] = [fivePerSecond(), fivePerSecond()]
    yield* Effect.replicateEffect(once.slowDown(), 20)
    expect(yield* waits(once, 1)).toEqual([400])
    yield* Effect.replicateEffect(Effect.zipRight(TestClock.adjust("1 second"), lasting.slowDown()), 20)
    expect(yield* waits(lasting, 1)).toEqual([2000])
  }),
)

it.effect("a long queue is refused at once, and those who give up leave it", () =>
  Effect.gen(function* () {
    const throttle = fivePerSecond()
    const queue = yield* Effect.fork(Effect.replicateEffect(throttle.take(), 55, { concurrency: "unbounded" }))
    yield* TestClock.adjust(0)
    const read = serviceBehind(throttle).read("Get", async () => "sent")
    expect(yield* Effect.flip(read)).toMatchObject({ kind: "Throttled", message: expect.stringContaining("waiting") })
    yield* Fiber.interrupt(queue)
    expect(yield* waits(throttle, 1)).toEqual([200])
  }),
)

it.effect("a lease that is lost in the queue stops the change", () =>
  Effect.gen(function* () {
    const throttle = fivePerSecond()
    yield* Effect.replicateEffect(throttle.take(), 5)
    const check = Effect.flatMap(Clock.currentTimeMillis, (now) => (now < 100 ? Effect.void : new NotLeader({})))
    const change = Effect.zipRight(
      checkWriteGuard,
      serviceBehind(throttle).change("Put", async () => "sent"),
    )
    const fiber = yield* Effect.fork(Effect.flip(Effect.provideService(change, WriteGuard, { check })))
    yield* TestClock.adjust("1 second")
    expect((yield* Fiber.join(fiber))._tag).toBe("NotLeader")
  }),
)

it("is shared by account, region and service, and for Route53 and IAM by account", () => {
  const of = shared()
  const all = [of("1", "ec2", "west"), of("2", "ec2", "west"), of("1", "ec2", "east"), of("1", "kms", "west")]
  expect(new Set(all).size).toBe(4)
  expect(of("1", "ec2", "west")).toBe(all[0])
  expect(of("1", "route53", "west")).toBe(of("1", "route53", "east"))
  expect(of("1", "iam", "west")).toBe(of("1", "iam", "east"))
})
