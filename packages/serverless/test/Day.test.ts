import { expect, test } from "vitest"
import { Day, minute, rules } from "./support/Day.js"

const byChoice = ["Hot", "Zone", "Crowded", "Surplus"]

test("10,000 tenants, through a day with a bad upgrade and a good one, a drain, a dead node, an outage, a burst and a loss of metrics", () => {
  const day = new Day(1)
  const setState = (nodes, state) => nodes.map((node) => Object.assign(node, { state }))
  const isEmpty = ({ name }) => !day.pods.some(({ node }) => node === name)

  day.runUntil(3)
  day.poison = "bad"
  day.rollout = { ...day.rollout, revision: "bad" }
  day.runUntil(4)
  expect([day.rollout.halted, day.since(3).Upgrade]).toEqual(["bad", 1])
  day.rollout = { ...day.rollout, revision: "new" }
  day.runUntil(5)
  expect([day.rollout.stable, new Set(day.pods.map(({ revision }) => revision))]).toEqual(["new", new Set(["new"])])

  for (const [hour, state] of [
    [6, "Leaving"],
    [7, "Dead"],
  ]) {
    const [node] = setState([day.nodes.find((one) => one.state === "Ready" && !isEmpty(one))], state)
    day.runUntil(hour)
    expect(isEmpty(node)).toBe(true)
  }

  const silent = setState(
    day.nodes.filter(({ zone, state }) => zone !== "a" && state === "Ready"),
    "Dead",
  )
  day.runUntil(7.25)
  expect(Object.keys(day.since(7)).filter((action) => !["AddNode", "RemoveNode"].includes(action))).toEqual(["Outage"])
  setState(silent, "Ready")

  day.runUntil(12)
  day.hasMetrics = false
  day.burst()
  day.runUntil(12.5)
  expect([day.since(12).Hot, day.since(12).Grow, day.since(12).Shrink]).toEqual([undefined, undefined, undefined])
  day.hasMetrics = true
  day.runUntil(13)
  expect(day.since(12.5), "the same burst, once it is seen").toHaveProperty("Grow")
  day.runUntil(24)
  console.log(
    `A day: ${JSON.stringify(day.since(0))}, and the longest wait for background work was ${day.longestWait / minute} minutes`,
  )
  expect(day.breaches).toEqual([])
  for (const action of [
    ...byChoice.filter((one) => one !== "Crowded"),
    "Upgrade",
    "Maintenance",
    "DeadNode",
    "Grow",
    "Shrink",
    "RemoveNode",
  ])
    expect(day.since(0)).toHaveProperty(action)
  expect(day.longestWait).toBeLessThan(60 * minute)
  expect(Math.min(...day.tenants.map(({ doneAt }) => doneAt))).toBeGreaterThan(
    day.now - rules.work.everyMillis - 60 * minute,
  )

  // No tenant is passed to and fro.
  const chosen = day.log.filter(({ action }) => byChoice.includes(action))
  const withinTheHour = ({ at, tenant }) =>
    chosen.filter((other) => other.tenant === tenant && other.at >= at && other.at < at + 60 * minute).length
  expect(Math.max(...chosen.map(withinTheHour))).toBeLessThanOrEqual(3)

  // And under a load that no longer changes, all comes to rest, while background work goes on.
  day.still()
  day.runUntil(29)
  expect([day.since(26), day.breaches, day.pods.length > 50]).toEqual([{}, [], true])
})
