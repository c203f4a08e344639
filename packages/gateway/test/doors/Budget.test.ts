import { expect, test } from "vitest"
import { make } from "../../src/doors/http/Budget.js"

test("one address cannot take the room of all, and gets its own back", () => {
  const shareOf = make(100, 10)
  const first = shareOf("a")
  expect([first.claim(25), shareOf("a").claim(1)?.reason, shareOf("b").claim(25)]).toEqual([
    undefined,
    "Busy",
    undefined,
  ])
  first.release()
  expect(shareOf("a").claim(25)).toBeUndefined()
})
