import { Effect } from "effect"
import type mysql from "mysql2/promise"
import { expect, test } from "vitest"
import { type Limits, type Route, RoutesError } from "../../src/doors/index.js"
import { logIn, one, patiently } from "./support/Clients.js"
import { gateway, prefix, routeTo } from "./support/Stage.js"
import * as Tidb from "./support/TidbStandIn.js"

const user = `${prefix}.root`
const where = (connection: mysql.Connection) => one(connection, "SELECT WHERE")
const podOf = async (connection: mysql.Connection) => String(await where(connection)).split(" ")[0]

/** A tenant on pod `a`, and a manager whose answers the test sets. */
const setUp = async (given: Partial<Route> = {}, limits: Partial<Limits> = {}) => {
  const [a, b] = [await Tidb.start("a"), await Tidb.start("b")]
  const route: Route = { ...routeTo(), keyspace: "first", backends: [a.backend], ...given }
  const manager = { route, leaving: [] as Array<string>, isDown: false, polls: 0 }
  const down = new RoutesError({ message: "down" })
  const door = await gateway({
    route,
    tenants: { limits: { leavingPoll: "10 millis", ...limits } },
    routes: {
      get: () => Effect.suspend(() => (manager.isDown ? down : Effect.succeed(manager.route))),
      leaving: Effect.suspend(() => (manager.polls++ % 5 === 0 ? down : Effect.succeed(manager.leaving))),
    },
  })
  const count = (outcome: string) => door.metric(`migrations_total{outcome="${outcome}"}`)
  return {
    ...door,
    a,
    b,
    manager,
    count,
    connect: () => logIn(door.port, { user }),
    drain: (from = a, to = [b], more: Partial<Route> = {}) => {
      manager.route = { ...route, backends: to.map(({ backend }) => backend), ...more }
      manager.leaving = [from.backend.pod]
    },
    counted: (outcome: string, least = 1) => expect.poll(() => count(outcome), patiently).toBeGreaterThanOrEqual(least),
    polled: (times: number, from = manager.polls) =>
      expect.poll(() => manager.polls, patiently).toBeGreaterThan(from + times),
  }
}

test("a full tenant's idle connection moves with its user and its state, and keeps its seat", async () => {
  const { a, connect, drain, counted, log, wakes } = await setUp({ maxConnections: 1 })
  const connection = await connect()
  const note = `it's a \\ "é😀" ${"x".repeat(100_000)}`
  await connection.changeUser({ user: `${prefix}.other` })
  await connection.query(`SET NOTE ${note}`)
  drain()
  await counted("Moved")
  expect(await where(connection)).toBe(`b ${prefix}.other ${note}`)
  await expect.poll(() => a.sessions.size, patiently).toBe(0)
  await expect(connect()).rejects.toMatchObject({ errno: 1040 })
  expect(log.filter(({ message }) => message === "Moved")).toMatchObject([{ fromPod: "a", pod: "b", connection: 1 }])
  expect([wakes, JSON.stringify(log).includes("signature")]).toEqual([[], false])
  await connection.end()
  await expect.poll(() => connect().then(podOf), patiently).toBe("b")
})

test("a hundred busy connections all move between their transactions, and none is lost", async () => {
  const { a, connect, drain, count } = await setUp()
  const connections = await Promise.all(Array.from({ length: 100 }, connect))
  const work = async (connection: mysql.Connection, i: number) => {
    await connection.query(`SET NOTE ${i}`)
    for (let pod: unknown = "a"; pod !== "b"; ) {
      await connection.query("BEGIN")
      pod = await podOf(connection)
      expect(await where(connection)).toBe(`${pod} ${user} ${i}`)
      await connection.query("COMMIT")
    }
  }
  const busy = Promise.all(connections.map(work))
  drain()
  await busy
  expect([await count("Moved"), await count("Refused")]).toEqual([100, 0])
  await expect.poll(() => a.sessions.size, patiently).toBe(0)
})

test("new logins avoid a leaving pod at once, while an open transaction stays on it", async () => {
  const { a, connect, drain, polled } = await setUp()
  const connection = await connect()
  await connection.query("BEGIN")
  await expect(connection.query("NONSENSE")).rejects.toMatchObject({ errno: 1064 })
  drain()
  await polled(3)
  expect([await podOf(await connect()), await podOf(connection)]).toEqual(["b", "a"])
  expect(a.statements).not.toContain("SHOW SESSION_STATES")
  await connection.query("COMMIT")
  await expect.poll(() => podOf(connection), patiently).toBe("b")
})

test("only so many move at once, and a command that comes meanwhile waits for the new backend", async () => {
  const { b, connect, drain, polled, counted } = await setUp({}, { moves: 1 })
  const [first, second] = [await connect(), await connect()]
  const gate = Effect.unsafeMakeLatch()
  b.gate = Effect.runPromise(gate.await)
  drain()
  await expect.poll(() => b.statements, patiently).toEqual(["SET SESSION_STATES"])
  const waiting = podOf(first)
  await polled(3)
  expect([await podOf(second), b.sessions.size]).toEqual(["a", 1])
  gate.unsafeOpen()
  expect(await waiting).toBe("b")
  await counted("Moved", 2)
})

test("a refusal is tried again ever more slowly, until it has passed", async () => {
  const { connect, drain, counted, count, manager } = await setUp()
  const connection = await connect()
  await connection.query("LOCK")
  drain()
  const before = manager.polls
  await counted("Refused", 5)
  expect(manager.polls - before).toBeGreaterThanOrEqual(1 + 2 + 4 + 8)
  expect([await podOf(connection), await count("Moved")]).toEqual(["a", 0])
  await connection.query("UNLOCK")
  await counted("Moved")
})

test.each(["no token", "no statement"] as const)(
  "a backend with %s is asked once, and keeps its client",
  async (fault) => {
    const { a, connect, drain, counted, polled } = await setUp()
    const connection = await connect()
    a.fault = fault
    drain()
    await counted("Unsupported")
    await polled(12)
    expect(await podOf(connection)).toBe("a")
    expect(a.statements.filter((it) => it === "SHOW SESSION_STATES")).toHaveLength(1)
  },
)

test.each(["bad token", "bad states"] as const)("after a %s the client stays, and moves later", async (fault) => {
  const { b, connect, drain, counted } = await setUp()
  const connection = await connect()
  b.fault = fault
  drain()
  await counted("Failed", 2)
  expect(await podOf(connection)).toBe("a")
  b.fault = undefined
  await counted("Moved")
  await expect.poll(() => b.sessions.size, patiently).toBe(1)
})

test.each([
  ["other data", { keyspace: "second" }],
  ["another tenant", { tenant: "ServerlessCluster/shop/other" }],
  ["a suspended tenant", { suspended: true }],
  ["a tenant that sleeps", { backends: [] }],
])("a route to %s gets no session, and nothing is woken", async (_, change) => {
  const { a, b, connect, drain, counted, wakes } = await setUp()
  const connection = await connect()
  drain(a, [b], change)
  await counted("NoBackend", 2)
  expect([await podOf(connection), a.statements, wakes]).toEqual(["a", ["SELECT WHERE"], []])
})

test("a route that the manager cannot confirm gets no session", async () => {
  const { a, b, connect, drain, counted, manager } = await setUp()
  manager.route = { ...manager.route, backends: [a.backend, b.backend] }
  const connection = await connect()
  manager.isDown = true
  drain()
  await counted("NoBackend", 2)
  expect([await podOf(connection), await podOf(await connect())]).toEqual(["a", "b"])
})

test("a silent client ends at its wait_timeout however often it is moved, and one that speaks does not", async () => {
  const { a, b, connect, drain, log } = await setUp()
  const [silent, talker] = [await connect(), await connect()]
  for (const connection of [talker, silent]) await connection.query("SET TIMEOUT 1")
  const ends = () => log.filter(({ message }) => message === "Disconnected")
  for (let [from, to] = [a, b]; ends().length === 0; [from, to] = [to, from]) {
    drain(from, [to])
    await expect.poll(() => podOf(talker), patiently).toBe(to.backend.pod)
  }
  expect(ends()).toMatchObject([{ connection: 1, reason: "IdleTimeout" }])
  await where(talker)
})
