import { it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { expect } from "vitest"
import { cached } from "../src/ports/driver/Accounts.js"

const access = { cloud: "gcp", accountId: "ours" }

it.effect("an account that never opens is given up, and opened anew for the next caller", () =>
  Effect.gen(function* () {
    const answers = [Effect.never, Effect.succeed("opened")]
    const open = yield* cached(() => answers.shift())
    const first = yield* Effect.fork(Effect.flip(open(access)))
    yield* TestClock.adjust("100 seconds")
    expect(yield* Fiber.join(first)).toMatchObject({ kind: "Unavailable", message: expect.stringContaining("ours") })
    yield* TestClock.adjust("1 second")
    expect(yield* open(access)).toBe("opened")
  }),
)

it.effect("a caller that leaves does not end the opening that another waits for", () =>
  Effect.gen(function* () {
    const answers = [Effect.delay(Effect.succeed("opened"), "10 seconds")]
    const open = yield* cached(() => answers.shift())
    const [first, second] = [yield* Effect.fork(open(access)), yield* Effect.fork(open(access))]
    yield* TestClock.adjust("1 second")
    yield* Fiber.interrupt(first)
    yield* TestClock.adjust("9 seconds")
    expect(yield* Fiber.join(second)).toBe("opened")
  }),
)
