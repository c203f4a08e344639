import { expect, test } from "vitest"
import { fleetOf, plan } from "../src/fleet/Plan.js"
import * as Machines from "../src/fleet/policies/Machines.js"
import { sizing } from "../src/fleet/policies/Sizing.js"
import { judge } from "../src/fleet/policies/Upgrade.js"

const [minute, gibibyte] = [60_000, 2 ** 30]
const now = 600 * minute

const times = (length, make) => Array.from({ length }, (_, i) => make(i))
const nodeOf = (i, more = {}) => ({
  name: `n${i}`,
  zone: "a",
  state: "Ready",
  cores: 3.92,
  bytes: 16 * gibibyte,
  ...more,
})
const podOf = (i, more = {}) => ({
  name: `p${i}`,
  keyspace: `k${i}`,
  state: "active",
  since: 0,
  revision: "new",
  node: `n${i}`,
  zone: "a",
  cores: 2,
  bytes: gibibyte,
  isUp: true,
  hasEnded: false,
  ...more,
})
const fleet = (nodes, pods) => fleetOf(now, minute, nodes, pods)

const needOf = (nodes, pods) => Machines.wantedOf(Machines.observe([], now, { nodes, pods }, 0), 1)

test("machines are counted for whole pods, and none is spare while a pod finds no room", () => {
  const nodes = times(10, nodeOf)
  expect(needOf(nodes, times(10, podOf))).toBe(10)
  expect(
    needOf(
      nodes,
      times(14, (i) => podOf(i, { cores: 0.5, node: "n0" })),
    ),
  ).toBe(2)
  expect(needOf(nodes, [podOf(0, { node: undefined })])).toBe(10)
})

test("a node is surplus only if its pods fit on the others", () => {
  const surplus = (pods) =>
    Machines.withSurplus(times(4, nodeOf), pods, 1).filter(({ state }) => state === "Surplus").length
  expect([4, 3, 2, 1].map((count) => surplus(times(count, podOf)))).toEqual([0, 1, 2, 3])
})

test("one tenant's failures halt a revision on trial, and not one that has passed it", () => {
  const failed = (keyspaces) => keyspaces.map((keyspace, i) => podOf(100 + i, { keyspace, state: "failed" }))
  const halts = (trusted, keyspaces) =>
    judge(fleet([], [...times(50, podOf), podOf(50, { revision: "old" }), ...failed(keyspaces)]), {
      revision: "new",
      stable: "old",
      trusted,
    }).halted === "new"
  expect([
    halts(undefined, ["a", "a"]),
    halts("new", ["a", "a", "a"]),
    halts("new", ["a", "b"]),
    halts("new", ["a", "b", "c"]),
  ]).toEqual([true, false, false, true])
})

test("a pod that could not be moved comes after all others, and is not moved by choice", () => {
  const rollout = { revision: "new", stable: "new" }
  const moved = (nodes, pods, maxMoving) =>
    plan(fleet(nodes, pods), { parts: {}, maxMoving, rollout }).moves.map(({ pod }) => pod.name)
  const stranded = podOf(0, { strandedAt: now - minute })
  const pods = [stranded, podOf(1, { revision: "old" })]
  expect(moved([nodeOf(0, { state: "Leaving" }), nodeOf(1)], pods, 2)).toEqual(["p1", "p0"])
  const spare = [nodeOf(0, { state: "Surplus" }), nodeOf(1)]
  expect([moved(spare, [stranded], 1), moved(spare, [podOf(0)], 1)]).toEqual([[], ["p0"]])
})

test("a replacement is as large as its elder, but of a smaller template only as large as it needs", () => {
  const bounds = { least: { cores: 2, bytes: gibibyte }, most: { cores: 2, bytes: 8 * gibibyte } }
  const gibibytesOf = (revision) => {
    const usage = { cores: 1, peakCores: 1, bytes: 2 * gibibyte }
    const elder = podOf(0, { revision, state: "draining", bytes: 4 * gibibyte, usage })
    return sizing(fleet([], [elder, podOf(1, { keyspace: "k0", replaces: "p0" })]), bounds)[0].size.bytes / gibibyte
  }
  expect(["new", "old"].map(gibibytesOf)).toEqual([4, 2.5])
})
