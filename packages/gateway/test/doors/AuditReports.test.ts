import { it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Logger, Scope, TestClock } from "effect"
import { expect, test } from "vitest"
import { type AuditRecord, AuditReports, Monitor, Routes, RoutesError } from "../../src/doors/index.js"
import { logIn, serverless } from "./support/Clients.js"
import * as Native from "./support/NativeBackend.js"
import { gateway, otherPrefix, prefix, routeTo } from "./support/Stage.js"

const down = new RoutesError({ message: "down" })
const numbersIn = (records: ReadonlyArray<AuditRecord>) => records.map(({ json }) => JSON.parse(json).n)

const setUp = Effect.gen(function* () {
  const answer: Effect.Effect<void, RoutesError> = Effect.void
  const manager = { answer, requests: [] as Array<ReadonlyArray<AuditRecord>>, stored: [] as Array<AuditRecord> }
  const report = (records: ReadonlyArray<AuditRecord>) => {
    manager.requests.push(records)
    return Effect.tap(manager.answer, () => void manager.stored.push(...records))
  }
  const routes = Layer.succeed(Routes, { get: () => down, wake: () => down, report })
  const base = Layer.mergeAll(routes, Monitor.layer(), Logger.remove(Logger.defaultLogger))
  const scope = yield* Scope.make()
  const context = yield* Layer.buildWithScope(
    Layer.provideMerge(AuditReports.layer({ flushTimeout: "1 second" }), base),
    scope,
  )
  let n = 0
  return {
    manager,
    /** Records of some 10 kB. */
    add: (count: number) => {
      for (let i = 0; i < count; i++) Context.get(context, AuditReports).add("t", { n: n++, a: "é".repeat(5000) })
    },
    dropped: Effect.promise(async () => (await Context.get(context, Monitor).droppedRecords.get()).values[0]?.value),
    stop: Scope.close(scope, Exit.void),
  }
})

it.effect("records are sent again, ever more slowly and with the same ids, until they are acknowledged", () =>
  Effect.gen(function* () {
    const { manager, add } = yield* setUp
    manager.answer = down
    add(2)
    yield* TestClock.adjust("16 seconds")
    expect(manager.requests).toHaveLength(5)
    manager.answer = Effect.never
    yield* TestClock.adjust("100 seconds")
    manager.answer = Effect.void
    yield* TestClock.adjust("60 seconds")
    expect([manager.requests.length, manager.stored]).toEqual([7, manager.requests[0]])
    expect(new Set(manager.stored.map(({ id }) => id)).size).toBe(2)
  }),
)

it.effect("four requests of under 200 kB are in flight, and beyond 8 MiB the oldest that wait are dropped", () =>
  Effect.gen(function* () {
    const { manager, add, dropped } = yield* setUp
    manager.answer = Effect.sleep("1 minute")
    add(100)
    yield* TestClock.adjust("10 seconds")
    expect(manager.requests.map((records) => records.length)).toEqual([19, 19, 19, 19])
    add(900)
    manager.answer = Effect.void
    yield* TestClock.adjust("80 seconds")
    const lost = 1000 - manager.stored.length
    expect([Math.round((manager.stored.length * 10_090) / 2 ** 20), yield* dropped]).toEqual([8, lost])
    const kept = Array.from({ length: 1000 }, (_, n) => n).filter((n) => n < 76 || n >= 76 + lost)
    expect(numbersIn(manager.stored).sort((a, b) => a - b)).toEqual(kept)
  }),
)

it.effect("the last flush gives up on a manager that does not answer", () =>
  Effect.gen(function* () {
    const { manager, add, stop } = yield* setUp
    manager.answer = Effect.never
    add(1)
    const stopping = yield* Effect.fork(stop)
    yield* TestClock.adjust("1 second")
    yield* Fiber.join(stopping)
    expect(manager.requests.map(numbersIn)).toEqual([[0]])
  }),
)

test("both doors report what has a tenant, up to the ends that the drain brings about", async () => {
  const stored: Array<AuditRecord> = []
  const route = routeTo((await Native.start()).port)
  const { port, httpPort, stop } = await gateway({
    route,
    tenants: { backendProxyProtocol: true },
    routes: { report: (records) => Effect.sync(() => void stored.push(...records)) },
  })
  const account = { user: `${prefix}.root`, password: Native.password }
  await logIn(port, account)
  await serverless(httpPort, account).persist()
  for (const user of [account.user, `${otherPrefix}.root`])
    await expect(logIn(port, { user })).rejects.toThrow(/denied/)
  await stop()
  const fields = stored.map(({ json }) => JSON.parse(json))
  expect(fields.map(({ door, message }) => `${door} ${message}`).sort()).toEqual([
    "http Connected",
    "http Disconnected",
    "mysql Connected",
    "mysql Disconnected",
    "mysql Refused",
  ])
  expect(fields[0]).toMatchObject({ user: account.user, pod: "pod-0" })
  expect(stored[0]).toMatchObject({ tenant: route.tenant, time: expect.stringMatching(/^\d{4}-.*T.*Z$/) })
})
