import { expect } from "@effect/vitest"
import { ApiError, DatabaseError } from "@infra/core"
import { Keyspace, ServerlessCluster, TiDBPool } from "@infra/serverless"
import { Context, Effect, Fiber, Layer, TestClock } from "effect"
import { withSpec } from "../../core/test/support/Examples.js"
import { statusOf } from "../../core/test/support/Jobs.js"
import { after, named, plane } from "../../core/test/support/Running.js"
import { none } from "../src/audit/Collector.js"
import { audienceOf, make } from "../src/grpc/Routes.js"
import { Tidb } from "../src/pods/Tidb.js"
import { layer, Pod } from "./support/StandIns.js"
import {
  account,
  awake,
  callOf,
  examples,
  keyspaceOf,
  podStates,
  set,
  story,
  tidbPods,
  withTenant,
} from "./support/Tier.js"

/** One replica of the manager. It gives a function that calls it as the gateway of a pool. */
const replicaWith = Effect.fnUntraced(function* (wrap) {
  const built = yield* Layer.build(Layer.fresh(layer))
  const context = Context.add(built, Tidb, wrap(Context.get(built, Tidb)))
  const routes = yield* Effect.provide(make(account, none), context)
  const { userPrefix } = yield* statusOf(ServerlessCluster, "demo")
  return (name, request = {}, { pool = "general", username = "system:serviceaccount:infra-provider:gateway" } = {}) =>
    Effect.provide(
      callOf(routes[name], { pool: "general", userPrefix, ...request }, { username, audience: audienceOf(pool) }),
      context,
    )
})
const replica = replicaWith((tidb) => tidb)

const soon = (effect) =>
  Effect.flatMap(Effect.fork(effect), (fiber) => Effect.zipRight(TestClock.adjust("3 seconds"), Fiber.join(fiber)))

for (const standby of [0, 3])
  story(
    `two replicas that wake a tenant at once give it one pod, with ${standby} warm`,
    withTenant({ standby }),
    function* () {
      const replicas = [yield* replica, yield* replica]
      expect((yield* replicas[0]("GetRoute")).backends).toEqual([])
      const [first, second] = yield* soon(
        Effect.all(
          replicas.map((call) => call("Wake")),
          { concurrency: 2 },
        ),
      )
      expect(first).toMatchObject({
        tenant: "ServerlessCluster/default/demo",
        maxConnections: 400,
        backends: [{ host: "192.0.2.1" }],
      })
      expect([second, (yield* podStates).filter((state) => state !== "standby")]).toEqual([first, ["active"]])
    },
  )

story("a gateway's token is good for its own pool's routes only", withTenant(), function* ({ world }) {
  yield* after(world.apply(TiDBPool, { ...withSpec(examples.pool, { standby: 0 }), metadata: { name: "other" } }))
  const call = yield* replica
  const codeOf = (...args) => Effect.map(Effect.flip(call("Wake", ...args)), ({ code }) => code)
  expect(yield* codeOf({}, { pool: "other" })).toBe("UNAUTHENTICATED")
  expect(yield* codeOf({ pool: "other" }, { pool: "other" })).toBe("NOT_FOUND")
  expect(yield* codeOf({}, { username: "system:serviceaccount:default:gateway" })).toBe("PERMISSION_DENIED")
  expect([yield* codeOf({ userPrefix: "unknown" }), yield* podStates]).toEqual(["NOT_FOUND", []])
})

story("a pod that a gateway cannot reach is replaced only if it does not answer us either", withTenant(), function* () {
  const call = yield* replica
  const wake = (unreachablePods) =>
    Effect.map(soon(call("Wake", { unreachablePods })), ({ backends }) => backends.map(({ pod }) => pod))
  const pods = yield* wake([])
  expect(yield* wake(pods)).toEqual(pods)
  yield* set({ silent: pods })
  const next = yield* wake(pods)
  expect([next.length, yield* podStates], "it keeps its clients").toEqual([1, ["active", "draining"]])
  expect(next).not.toEqual(pods)
  yield* set({ silent: [...pods, ...next] })
  expect([...pods, ...next]).not.toContain((yield* wake(next))[0])
  expect(yield* podStates).toEqual(["active", "draining"])
})

story("a wake does not wait for a replacement that is pinned to a full node", awake(["demo"]), function* () {
  const [[elder], client] = [yield* tidbPods, yield* plane]
  const node = elder.spec.nodeName === "n0" ? "n1" : "n0"
  yield* set({ full: [node] })
  yield* client.patch(Pod, elder, { metadata: { annotations: { "serverless.pingcap.com/move-to": node } } })
  yield* TestClock.adjust("1 minute")
  expect(yield* podStates).toEqual(["activating", "active"])
  yield* client.delete(Pod, yield* named(Pod, elder.metadata.name))
  expect((yield* soon((yield* replica)("Wake"))).backends).toHaveLength(1)
  expect(yield* podStates).toEqual(["active"])
})

story("clients go ahead of the pod's record and of the next warm pod", withTenant({ standby: 1 }), function* () {
  expect((yield* (yield* replica)("Wake")).backends).toHaveLength(1)
  const statesAfter = (millis) => Effect.zipRight(TestClock.adjust(millis), podStates)
  expect([yield* statesAfter(50), yield* statesAfter(100), yield* statesAfter(400)]).toEqual([
    ["activating"],
    ["active"],
    ["active", "standby"],
  ])
})

story(
  "a tenant that is suspended while it wakes takes no further pod",
  withTenant({ standby: 2 }),
  function* ({ world }) {
    const name = yield* keyspaceOf()
    let activations = 0
    const call = yield* replicaWith((tidb) => ({
      ...tidb,
      activate: () =>
        world
          .patch(Keyspace, { name }, { spec: { suspended: true } })
          .pipe(Effect.as(!++activations), Effect.zipLeft(Effect.sleep("1 second"))),
    }))
    const woken = yield* Effect.fork(call("Wake"))
    yield* after()
    const { backends = [], restriction } = yield* Fiber.join(woken)
    expect([activations, backends, restriction]).toEqual([1, [], expect.stringMatching(/suspended/i)])
  },
)

story("a pod that is lost before its record is not given out again", withTenant({ standby: 2 }), function* () {
  let activations = 0
  const call = yield* replicaWith((tidb) => ({
    ...tidb,
    activate: (...args) => Effect.delay(tidb.activate(...args), 1000 * activations++),
  }))
  const [{ pod }] = (yield* call("Wake")).backends
  yield* (yield* plane).delete(Pod, yield* named(Pod, pod))
  yield* TestClock.adjust("200 millis")
  expect((yield* soon(call("Wake"))).backends.map((one) => one.pod === pod)).toEqual([false])
})

story("a replica that finds a woken pod silent does not fail it", withTenant({ standby: 1 }), function* () {
  const silence = new DatabaseError({ message: "the status port is being replaced" })
  const [first, second] = [yield* replica, yield* replicaWith((tidb) => ({ ...tidb, activate: () => silence }))]
  const route = yield* first("Wake")
  expect([yield* soon(second("Wake")), yield* podStates]).toEqual([route, ["active", "standby"]])
})

story("a pod that is written to while it starts is activated once", withTenant({ standby: 1 }), function* () {
  const client = yield* plane
  let activations = 0
  const write = ({ metadata }) =>
    Effect.flatMap(named(Pod, metadata.name), (pod) =>
      client.patch(Pod, pod, { metadata: { annotations: { touched: `${++activations}` } } }),
    )
  const call = yield* replicaWith((tidb) => ({
    ...tidb,
    activate: (home, pod, keyspace) => Effect.zipLeft(tidb.activate(home, pod, keyspace), write(pod)),
  }))
  expect((yield* soon(call("Wake"))).backends).toHaveLength(1)
  expect([activations, yield* podStates]).toEqual([1, ["active", "standby"]])
})

story(
  "clients do not wait for a failing record of the pod, nor activate it again",
  withTenant({ standby: 1 }),
  function* () {
    let [activations, refusals] = [0, 2]
    const call = yield* replicaWith((tidb) => ({
      ...tidb,
      activate: (home, pod, keyspace) => {
        const { plane } = home.target
        const refusal = new ApiError({ code: 500, reason: "InternalError", message: "etcd is slow" })
        home.target = {
          ...home.target,
          plane: {
            ...plane,
            patch: (...args) => Effect.suspend(() => (refusals-- > 0 ? refusal : plane.patch(...args))),
          },
        }
        activations++
        return tidb.activate(home, pod, keyspace)
      },
    }))
    const routes = [yield* call("Wake"), yield* call("Wake")]
    expect([routes[0].backends.length, routes[1], yield* podStates]).toEqual([
      1,
      routes[0],
      expect.arrayContaining(["activating"]),
    ])
    yield* TestClock.adjust("1 second")
    expect([activations, yield* podStates]).toEqual([1, ["active", "standby"]])
  },
)
