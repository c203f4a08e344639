import { Rules } from "@infra/core/internal"
import { FastCheck } from "effect"
import { parse } from "toml"
import { describe, expect, test } from "vitest"
import * as Toml from "../src/api/Toml.js"
import { closedUntil } from "../src/api/Window.js"
import { examples, withSpec } from "./support/Examples.js"

describe("a maintenance window", () => {
  const window = { days: ["Saturday", "Wednesday"], start: "22:30", duration: "4h" }

  test.each([
    ["a minute before it opens", "2030-01-02T22:29Z", "2030-01-02T22:30Z"],
    ["as it opens", "2030-01-02T22:30Z", undefined],
    ["past midnight, on a day that is not listed", "2030-01-06T02:29Z", undefined],
    ["as it closes", "2030-01-06T02:30Z", "2030-01-09T22:30Z"],
  ])("%s", (_, now, opens) => expect(closedUntil(window, Date.parse(now))).toBe(opens && Date.parse(opens)))

  test("that has just closed opens a week later", () =>
    expect(closedUntil({ days: ["Tuesday"], start: "0:00", duration: "30m" }, Date.UTC(2030, 0, 1, 1))).toBe(
      Date.UTC(2030, 0, 8),
    ))
})

describe("settings", () => {
  const extended = withSpec(examples.type, { allowedSettings: { tidb: ["labels.*", "log.format"] } })
  const problemsOf = (config, type = examples.type, before = undefined) =>
    Rules.settings
      .check(withSpec(examples.cluster, { tidb: { config } }), type, before)
      .map(({ field, problem }) => `${field} ${problem}`)

  test.each([
    ["a table in place of a value", { log: { level: { a: 1 } } }, /config\.log\.level\.a is not among/],
    ["a value in place of a table", { log: "info" }, /config\.log is not among/],
    ["a key that closes its table", { 'log]\nlevel = "x': 1 }, /config\["log\]\\nlevel.* is not among/],
    ["a mixed list", { "token-limit": [1, "a"] }, /only strings, only numbers/],
    ["a null", { "token-limit": null }, /must be a string/],
    ["too much", { log: { level: "a".repeat(17_000) } }, /at most 16 KiB/],
    ["another component's setting", { gc: { "max-write-bytes-per-sec": 1 } }, /not among/],
  ])("%s is refused", (_, config, problem) => expect(problemsOf(config)).toEqual([expect.stringMatching(problem)]))

  test("an administrator extends the list, and withdrawing an entry breaks no Cluster that uses it", () => {
    const config = { log: { format: "json" }, labels: { team: "a" } }
    expect([problemsOf(config).length, problemsOf(config, extended)]).toEqual([2, []])
    expect(problemsOf(config, examples.type, { tidb: { config } })).toEqual([])
    expect(problemsOf({ labels: "a" }, extended)).toHaveLength(1)
  })

  test("an allowed key or value with quotes, dots or newlines stays one key or value", () => {
    const text = FastCheck.string({ unit: FastCheck.constantFrom(..."a.\"'\n\\[]=# "), minLength: 1 })
    const property = FastCheck.property(text, text, (key, value) => {
      const config = { labels: { [key]: value } }
      expect(problemsOf(config, extended)).toEqual([])
      expect(JSON.stringify(parse(Toml.render(config)))).toBe(JSON.stringify(config))
    })
    FastCheck.assert(property, { seed: 1 })
  })
})
