import { it } from "@effect/vitest"
import { Effect } from "effect"
import { expect } from "vitest"
import { withDeadline } from "../src/runtime/Deadline.js"

// The system's clock has a timer of its own, which the tests on a test's clock never reach.

it.live("work that is late is interrupted, and has ended by the time of the failure", () =>
  Effect.gen(function* () {
    const seen = []
    const tidy = Effect.map(Effect.sleep("5 millis"), () => seen.push("ended"))
    const error = yield* Effect.flip(withDeadline(Effect.ensuring(Effect.never, tidy), "5 millis"))
    expect([...seen, error._tag]).toEqual(["ended", "DeadlineExceeded"])
  }),
)

it.live("a deadline beyond the range of Node's timers does not fire at once", () =>
  Effect.gen(function* () {
    expect(yield* withDeadline(Effect.delay(Effect.succeed("done"), "20 millis"), "100 days")).toBe("done")
  }),
)
