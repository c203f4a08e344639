import { expect } from "@effect/vitest"
import { Cluster } from "@infra/core"
import {
  Keyspace,
  NodeScore,
  ServerlessCluster,
  TiDBAutoscaling,
  TiDBPool,
  TiDBServerTemplate,
} from "@infra/serverless"
import { Effect, TestClock } from "effect"
import { apply, stateOf, statusOf } from "../../core/test/support/Jobs.js"
import { after, named, plane, pools, whole } from "../../core/test/support/Running.js"
import { labels } from "../src/api/Common.js"
import { methods } from "../src/grpc/Operations.js"
import { layer, Node, Pod } from "./support/StandIns.js"
import {
  addTenant,
  awake,
  callOf,
  editNode,
  inPd,
  keyspaceOf,
  killNode,
  podStates,
  set,
  story,
  tidbPods,
} from "./support/Tier.js"

const general = { name: "general" }
const template = (world, spec) => world.patch(TiDBServerTemplate, { name: "small" }, { spec })
const each = (read) => Effect.map(tidbPods, (pods) => pods.map(read).sort())
const limits = (key) => each(({ spec }) => spec.containers[0].resources.limits[key])
const places = each(({ spec }) => spec.nodeName)
const uids = each(({ metadata }) => metadata.uid)
const operate = (name, request = {}) => Effect.provide(callOf(methods[name], { pool: "general", ...request }), layer)
/** For what is tried again and again, and so never settles. */
const tenMinutesAfter = (...effects) => Effect.zipRight(Effect.all(effects), TestClock.adjust("10 minutes"))
const demo = { namespace: "default", name: "demo" }

story(
  "an upgrade makes each new pod before the old goes, within the budget, and waits for connections",
  awake(["demo", "b", "c"], { maxMoving: 1 }),
  function* ({ world }) {
    yield* inPd({ load: { connections: 1, lingers: true } })
    yield* template(world, { memory: "2Gi" })
    let [longest, most] = [0, 0]
    for (let look = 0; look < 80; look++) {
      yield* TestClock.adjust("30 seconds")
      const states = yield* podStates
      expect(states.filter((state) => state === "active").length).toBeGreaterThanOrEqual(3)
      longest += Number(states.includes("draining"))
      most = Math.max(most, states.length)
    }
    expect([most, longest >= 59, yield* limits("memory")]).toEqual([4, true, ["2Gi", "2Gi", "2Gi"]])
    const { revision, stableRevision } = yield* statusOf(TiDBPool, "general")
    expect([stableRevision, ...(yield* each(({ metadata }) => metadata.labels[labels.revision]))]).toEqual(
      Array(4).fill(revision),
    )
  },
)

story(
  "a revision whose pods fail halts, costs no tenant its pod, and is not given to those who wake",
  awake(["demo", "b"]),
  function* ({ world }) {
    const before = yield* uids
    yield* after(set({ poison: "3Gi" }), template(world, { memory: "3Gi" }))
    expect([(yield* statusOf(TiDBPool, "general")).haltedRevision, yield* uids]).toEqual([expect.any(String), before])
    yield* after(addTenant("late", { tier: "VIP" }))
    expect(yield* limits("memory")).toEqual(["1Gi", "1Gi", "1Gi"])

    yield* set({ poison: undefined })
    expect(yield* operate("ResumeUpgrade")).toEqual({ pods: 3 })
    yield* after()
    expect(yield* limits("memory")).toEqual(["3Gi", "3Gi", "3Gi"])
    yield* after(operate("PauseUpgrade"), template(world, { memory: "1Gi" }))
    expect(yield* limits("memory")).toEqual(["3Gi", "3Gi", "3Gi"])
    yield* after(operate("ResumeUpgrade"))
    expect(yield* limits("memory")).toEqual(["1Gi", "1Gi", "1Gi"])
  },
)

story(
  "a revision that finds no node is given to nobody who wakes, and is told of",
  awake(["demo"]),
  function* ({ world }) {
    const serving = Effect.map(tidbPods, (pods) =>
      pods.filter(({ spec }) => spec.nodeName).map(({ spec }) => spec.containers[0].resources.limits.memory),
    )
    yield* tenMinutesAfter(set({ huge: "3Gi" }), template(world, { memory: "3Gi" }))
    yield* tenMinutesAfter(addTenant("late", { tier: "VIP" }))
    expect([yield* serving, yield* stateOf(ServerlessCluster, "late")]).toEqual([["1Gi", "1Gi"], "Normal Ready"])
    expect((yield* statusOf(TiDBPool, "general")).stuckMoves).toBe(2)
    yield* after(template(world, { memory: "1Gi" }))
    expect([yield* podStates, (yield* statusOf(TiDBPool, "general")).stuckMoves]).toEqual([
      ["active", "active"],
      undefined,
    ])
  },
)

story("a pool whose first revision never came up takes the next", awake([]), function* ({ world }) {
  yield* Effect.all([set({ huge: "1Gi" }), addTenant("demo", { tier: "VIP" }), TestClock.adjust("2 minutes")])
  yield* after(template(world, { memory: "2Gi" }))
  expect([yield* limits("memory"), yield* stateOf(ServerlessCluster, "demo")]).toEqual([["2Gi"], "Normal Ready"])
})

story(
  "a tenant that a newer TiDB has served never gets the older one again",
  awake(["demo", "b"], { maxMoving: 1 }),
  function* ({ world }) {
    const images = each(({ spec }) => spec.containers[0].image.split(":").at(-1))
    const [old] = yield* images
    // The first to be upgraded keeps a client on its old pod, and so the budget.
    yield* Effect.forEach(["demo", "b"], (name) => inPd({ load: { connections: 1, lingers: true } }, name))
    yield* after(world.patch(Cluster, { name: "shared" }, { spec: { version: "v8.5.7" } }))
    yield* after(operate("PauseUpgrade"))
    const client = yield* plane
    yield* after(...(yield* tidbPods).map((pod) => client.delete(Pod, pod)))
    expect(yield* images).toEqual([old, "v8.5.7"])
    const keyspaces = yield* Effect.forEach(["demo", "b"], (name) => keyspaceOf(name))
    const versions = yield* Effect.forEach(keyspaces, (name) => statusOf(Keyspace, name))
    expect(versions.map(({ tidbVersion }) => tidbVersion).sort()).toEqual([old, "v8.5.7"])
  },
)

story(
  "a move that finds no room gives the budget to others",
  awake(["demo", "b"], { maxMoving: 1, nodes: 4 }),
  function* () {
    const placeOf = (name) =>
      Effect.zipWith(
        tidbPods,
        keyspaceOf(name),
        (pods, keyspace) => pods.find(({ metadata }) => metadata.labels[labels.keyspace] === keyspace).spec.nodeName,
      )
    const before = yield* places
    const [full, free] = ["n0", "n1", "n2", "n3"].filter((node) => !before.includes(node))
    const stays = yield* placeOf("demo")
    yield* Effect.all([set({ full: [full] }), operate("MoveTenant", { ...demo, node: full })])
    yield* TestClock.adjust("1 minute")
    yield* after(operate("MoveTenant", { ...demo, name: "b", node: free }))
    expect([yield* placeOf("demo"), yield* placeOf("b"), yield* podStates]).toEqual([stays, free, ["active", "active"]])
  },
)

story(
  "a drained node is emptied, and its tenant stays in as many zones",
  awake(["demo"], { nodes: 4 }),
  function* ({ world }) {
    yield* after(
      editNode("n3", { spec: { unschedulable: true } }),
      apply(TiDBAutoscaling, "demo", { clusterName: "demo", minReplicas: 3, maxReplicas: 3 }),
    )
    expect(yield* places).toEqual(["n0", "n1", "n2"])
    expect(yield* operate("DrainNode", { node: "n0" })).toEqual({ pods: 1 })
    yield* TestClock.adjust("3 minutes")
    expect(yield* podStates, "its zone has no other node").toEqual(["activating", "active", "active", "active"])
    yield* after(operate("UncordonNode", { node: "n3" }))
    expect(yield* places).toEqual(["n1", "n2", "n3"])
    expect((yield* world.list(NodeScore)).map(({ status }) => `${status.state} ${status.score}`).sort()).toEqual([
      "Leaving 0",
      "Ready 90",
      "Ready 90",
      "Ready 90",
    ])
  },
)

story(
  "one dead node is recovered from, and with most of them silent nothing is touched",
  awake(["demo", "b", "c"]),
  function* ({ world }) {
    yield* after(killNode((yield* places)[0]))
    const [dead] = (yield* world.list(NodeScore)).filter(({ status }) => status.state === "Dead")
    expect([(yield* places).includes(dead.spec.node), yield* podStates]).toEqual([
      false,
      ["active", "active", "active"],
    ])
    const before = yield* uids
    yield* after(killNode((yield* places)[0]), template(world, { memory: "2Gi" }))
    expect([(yield* statusOf(TiDBPool, "general")).recoveryStopped, yield* uids]).toEqual([true, before])
    expect((yield* world.events).join()).toContain("RecoveryStopped")
  },
)

story(
  "a busy pod grows in place up to its bounds, is left alone while silent, and gives back only cores",
  awake(["demo"]),
  function* ({ world }) {
    yield* after(template(world, { resize: { maxCpu: 1, maxMemory: "2Gi" } }))
    const [before, [name]] = [yield* uids, yield* each(({ metadata }) => metadata.name)]
    yield* after(inPd({ load: { busy: 0.95, memoryBytes: 2 ** 31 } }))
    yield* after(set({ silent: [name] }), inPd({ load: {} }))
    expect([yield* limits("cpu"), yield* limits("memory")]).toEqual([["1"], ["2Gi"]])
    yield* set({ silent: [] })
    yield* TestClock.adjust("40 minutes")
    expect([yield* limits("cpu"), yield* limits("memory"), yield* uids]).toEqual([["500m"], ["2Gi"], before])
  },
)

story(
  "the machines follow the pods with headroom, up to their limit",
  awake([], { workers: { count: 1, maxCount: 4, cpu: 4, memory: "16Gi" }, nodes: 1 }),
  function* ({ world }) {
    const machines = Effect.map(pools, (all) => all.find((pool) => pool.startsWith("pool ")).split(" ")[1])
    for (const [standby, wanted] of [
      [7, "2"],
      [40, "4"],
    ]) {
      yield* after(world.patch(TiDBPool, general, { spec: { standby } }))
      expect(yield* machines).toBe(wanted)
    }
    yield* after(world.patch(TiDBPool, general, { spec: { standby: 0 } }))
    expect(yield* machines).toBe("4")
    yield* TestClock.adjust("20 minutes")
    expect(yield* machines).toBe("1")
  },
)

story("a start-up taint is lifted once its own driver has registered", awake([]), function* () {
  const [CsiNode, other] = [
    { ...whole("storage.k8s.io/v1", "CSINode", "Cluster"), plural: "csinodes" },
    { key: "other", effect: "NoSchedule" },
  ]
  const register = (name) =>
    Effect.flatMap(plane, (client) =>
      client.apply(CsiNode, { metadata: { name: "n0" }, spec: { drivers: [{ name }] } }),
    )
  yield* after(
    editNode("n0", {
      spec: { taints: [other, { key: "serverless.pingcap.com/csi-not-ready", value: "ebs", effect: "NoSchedule" }] },
    }),
    register("efs"),
  )
  expect((yield* named(Node, "n0")).spec.taints).toHaveLength(2)
  yield* after(register("ebs"))
  expect((yield* named(Node, "n0")).spec.taints).toEqual([other])
})

story("an operator moves and suspends a tenant", awake(["demo"]), function* () {
  const to = (yield* places).includes("n1") ? "n2" : "n1"
  yield* after(operate("MoveTenant", { ...demo, node: to }))
  expect(yield* places).toEqual([to])
  yield* after(operate("SuspendTenant", demo))
  expect([yield* places, yield* stateOf(ServerlessCluster, "demo")]).toEqual([[], "Failed Suspended"])
  yield* after(operate("ResumeTenant", demo))
  expect(yield* podStates).toEqual(["active"])
  yield* after((yield* plane).create(Node, { metadata: { name: "tikv" }, spec: {} }))
  expect(yield* Effect.flip(operate("DrainNode", { node: "tikv" }))).toMatchObject({ code: "NOT_FOUND" })
})

story(
  "parts that are off do nothing, and pods with clients stay guarded",
  awake(["demo"]),
  function* ({ world }) {
    const before = yield* uids
    yield* after(template(world, { memory: "2Gi" }), editNode((yield* places)[0], { spec: { unschedulable: true } }))
    expect([
      yield* uids,
      yield* world.list(NodeScore),
      yield* named(whole("policy/v1", "PodDisruptionBudget"), "tidb"),
    ]).toEqual([before, [], expect.anything()])
  },
  { upgrader: false, evicter: false, nodeScore: false },
)
