import * as fs from "node:fs"
import { it } from "@effect/vitest"
import { status } from "@grpc/grpc-js"
import { Context, Effect, Fiber, Layer, Logger, TestClock } from "effect"
import { expect } from "vitest"
import * as Pki from "../../../sandbox/src/system/Pki.js"
import { GrpcRoutes, type Limits, Monitor, type Route, Routes, RoutesError } from "../../src/doors/index.js"
import * as Mounted from "../../src/doors/Mounted.js"
import { defaults } from "../../src/doors/tenants/Limits.js"
import * as RouteCache from "../../src/doors/tenants/RouteCache.js"
import * as Wakes from "../../src/doors/tenants/Wakes.js"
import * as Manager from "./support/Manager.js"
import { files, host, pair, prefix, routeTo } from "./support/Stage.js"

const [first, second] = [routeTo(1), routeTo(2)]
const quiet = Logger.remove(Logger.defaultLogger)

/** A cache and wakes in front of a manager whose answers the test sets. */
const setUp = (given: Partial<Limits> = {}) =>
  Effect.gen(function* () {
    const found: Effect.Effect<Route | undefined, RoutesError> = Effect.succeed(first)
    const manager = { get: found, wake: found, gets: 0, wakes: 0 }
    const routes = Layer.succeed(Routes, {
      get: () => Effect.suspend(() => Effect.zipRight(Effect.succeed(manager.gets++), manager.get)),
      wake: () => Effect.suspend(() => Effect.zipRight(Effect.succeed(manager.wakes++), manager.wake)),
    })
    const context = yield* Layer.build(Layer.mergeAll(routes, Monitor.layer(), quiet))
    const limits = { ...defaults, ...given }
    const cache = yield* Effect.provide(RouteCache.make(limits), context)
    return {
      manager,
      cache,
      get: cache.get(prefix, "a"),
      wake: yield* Effect.provide(Wakes.make(limits, cache), context),
    }
  })

const after = <A, E>(millis: number, effect: Effect.Effect<A, E>) =>
  Effect.flatMap(Effect.fork(effect), (fiber) => Effect.zipRight(TestClock.adjust(millis), Fiber.join(fiber)))

it.scoped("a route is asked for once by all who want it, and again after two seconds", () =>
  Effect.gen(function* () {
    const { manager, get } = yield* setUp()
    manager.get = Effect.delay(Effect.succeed(first), 100)
    expect(yield* after(100, Effect.all([get, get, get], { concurrency: 3 }))).toEqual([first, first, first])
    manager.get = Effect.succeed(second)
    yield* TestClock.adjust(1999)
    expect([yield* get, manager.gets]).toEqual([first, 1])
    yield* TestClock.adjust(1)
    expect([yield* get, manager.gets]).toEqual([second, 2])
    manager.get = Effect.succeed(undefined)
    yield* TestClock.adjust(2000)
    expect(yield* get).toBeUndefined()
  }),
)

it.scoped("while the manager hangs, only the first client of a known route waits", () =>
  Effect.gen(function* () {
    const { manager, cache, get } = yield* setUp()
    yield* get
    manager.get = Effect.never
    yield* TestClock.adjust(2000)
    expect(yield* after(500, get)).toBe(first)
    // The clock stands still during each of these, so one that waited would never end.
    for (let i = 0; i < 40; i++) expect(yield* Effect.zipLeft(get, TestClock.adjust(500))).toBe(first)
    expect(manager.gets).toBeLessThan(8)
    expect(yield* after(3000, Effect.flip(cache.get("new", "a")))).toMatchObject({ reason: "Unavailable" })
    manager.get = Effect.succeed(second)
    yield* TestClock.adjust(10_000)
    yield* Effect.zipRight(get, TestClock.adjust(1))
    expect(yield* get).toBe(second)
  }),
)

it.scoped("an address may look up only so many unknown prefixes, which costs others and known routes nothing", () =>
  Effect.gen(function* () {
    const { manager, cache, get } = yield* setUp({ unknownPrefixesPerAddress: { perSecond: 1, burst: 2 } })
    yield* get
    manager.get = Effect.succeed(undefined)
    for (const guess of ["x", "x", "y", "x"]) expect(yield* cache.get(guess, "a")).toBeUndefined()
    expect(yield* Effect.flip(cache.get("z", "a"))).toMatchObject({ code: 1040 })
    expect([manager.gets, yield* get, yield* cache.get("z", "b")]).toEqual([3, first, undefined])
    manager.get = Effect.succeed(second)
    yield* TestClock.adjust(2000)
    expect(yield* cache.get("x", "a")).toBe(second)
  }),
)

it.scoped("a wake is shared, outlives the client that began it, and is not undone by an older look-up", () =>
  Effect.gen(function* () {
    const { manager, wake, get } = yield* setUp()
    manager.get = Effect.delay(Effect.succeed(routeTo()), 200)
    manager.wake = Effect.delay(Effect.succeed(second), 100)
    const [looking, leaving] = [yield* Effect.fork(get), yield* Effect.fork(wake(prefix, []))]
    yield* Effect.zipRight(TestClock.adjust(50), Fiber.interrupt(leaving))
    expect([yield* after(50, wake(prefix, [])), manager.wakes]).toEqual([second, 1])
    expect([yield* after(100, Fiber.join(looking)), yield* get]).toEqual([second, second])
  }),
)

it.scoped("wakes are paced for each tenant and overall", () =>
  Effect.gen(function* () {
    const { manager, wake } = yield* setUp({ wakes: { perSecond: 2, burst: 10 } })
    manager.wake = new RoutesError({ message: "no pod" })
    const insistent = yield* Effect.fork(Effect.forever(Effect.ignore(wake(prefix, []))))
    yield* Effect.zipRight(TestClock.adjust(5500), Fiber.interrupt(insistent))
    expect(manager.wakes).toBe(3 + 5)
    yield* TestClock.adjust("1 minute")
    manager.wakes = 0
    for (let i = 0; i < 30; i++) yield* Effect.fork(Effect.ignore(wake(`tenant ${i}`, [])))
    yield* TestClock.adjust(2100)
    expect(manager.wakes).toBe(10 + 4)
  }).pipe(Effect.provide(quiet)),
)

it.scoped("a file that changes is taken up, unless it cannot be used", () =>
  Effect.gen(function* () {
    const file = `${yield* files}/token`
    const seen: Array<string> = []
    const current = yield* Mounted.follow([file], (text) => {
      seen.push(text)
      if (text === "broken") throw new Error("unusable")
      return text
    })
    for (const [text, expected] of [
      ["broken", "first\n"],
      ["second", "second"],
    ] as const) {
      fs.writeFileSync(file, text)
      while (!seen.includes(text))
        yield* Effect.zipRight(
          TestClock.adjust("10 seconds"),
          Effect.promise(() => fs.promises.stat(file)),
        )
      expect(current()).toBe(expected)
    }
  }).pipe(Effect.provide(quiet)),
)

const clientOf = (keys: Pki.KeyPair, answer: (call: Manager.Call) => Manager.Answer) =>
  Effect.gen(function* () {
    const [directory, port] = [yield* files, yield* Manager.start(keys, answer)]
    const options = {
      pool: "shared",
      manager: `${host}:${port}`,
      tokenFile: `${directory}/token`,
      caFile: `${directory}/ca.crt`,
    }
    return { ...options, routes: Context.get(yield* Layer.build(GrpcRoutes.layer(options)), Routes) }
  })

it.scoped("a new token is taken up", () =>
  Effect.gen(function* () {
    const tokens = new Set()
    const { routes, tokenFile } = yield* clientOf(pair, ({ authorization }) => tokens.add(authorization) && first)
    fs.writeFileSync(tokenFile, "second")
    for (let i = 0; i < 1000 && tokens.size < 2; i++)
      yield* Effect.zipRight(routes.get(prefix), TestClock.adjust("10 seconds"))
    expect([...tokens]).toEqual(["Bearer first", "Bearer second"])
  }).pipe(Effect.provide(quiet)),
)

it.scopedLive("the manager is asked with the pool and the token, and its answers are checked", () =>
  Effect.gen(function* () {
    const calls: Array<Manager.Call> = []
    const named = { ...first, backends: [{ pod: "a", host: "db.test", port: 1 }] }
    const answers = [first, { ...second, restriction: 1 }, status.NOT_FOUND, status.UNAVAILABLE, named, {}]
    const { routes } = yield* clientOf(pair, (call) => answers[calls.push(call) - 1] ?? {})
    expect(yield* routes.get(prefix)).toEqual(first)
    expect(yield* routes.wake(prefix, ["a"])).toEqual({ ...second, quotaSpent: true })
    const request = { pool: "shared", userPrefix: prefix }
    expect(calls).toEqual([
      { method: "GetRoute", authorization: "Bearer first", request },
      { method: "Wake", authorization: "Bearer first", request: { ...request, unreachablePods: ["a"] } },
    ])
    expect(yield* routes.get(prefix)).toBeUndefined()
    for (const problem of ["UNAVAILABLE", "expected an IP address", "maxConnections"])
      expect((yield* Effect.flip(routes.get(prefix))).message).toContain(problem)
  }),
)

it.scopedLive("the manager names the leaving pods, and a route's keyspace and suspension", () =>
  Effect.gen(function* () {
    const calls: Array<Manager.Call> = []
    const answers = [{ pods: ["a"] }, status.UNIMPLEMENTED, { ...first, keyspace: "k", restriction: 2 }]
    const { routes } = yield* clientOf(pair, (call) => answers[calls.push(call) - 1] ?? {})
    const leaving = yield* Effect.fromNullable(routes.leaving)
    expect([yield* leaving, calls]).toMatchObject([["a"], [{ method: "ListLeaving", request: { pool: "shared" } }]])
    expect((yield* Effect.flip(leaving)).message).toContain("UNIMPLEMENTED")
    expect(yield* routes.get(prefix)).toEqual({ ...first, keyspace: "k", suspended: true })
  }),
)

it.scopedLive("only the manager's own answer acknowledges a report", () =>
  Effect.gen(function* () {
    const calls: Array<Manager.Call> = []
    const { routes } = yield* clientOf(pair, (call) => (calls.push(call) === 1 ? {} : status.NOT_FOUND))
    const records = [{ id: "a-1", tenant: "t", time: "2026-01-01T00:00:00.000Z", json: "{}" }]
    const isStored = Effect.isSuccess((yield* Effect.fromNullable(routes.report))(records))
    expect([yield* isStored, yield* isStored]).toEqual([true, false])
    expect(calls[0]).toMatchObject({ method: "Report", request: { pool: "shared", records } })
  }),
)

it.scopedLive("a manager with a stranger's certificate is not trusted", () =>
  Effect.gen(function* () {
    const { routes } = yield* clientOf(yield* (yield* Pki.authority("other")).server, () => first)
    expect((yield* Effect.flip(routes.get(prefix))).message).toMatch(/certificate/)
  }),
)
