import { it } from "@effect/vitest"
import {
  ApiError,
  ConfigMap,
  Connection,
  Controller,
  Kind,
  Kube,
  Metrics,
  Rbac,
  Remotes,
  Stalled,
  Unreachable,
  Waiting,
} from "@infra/core"
import { cluster, statusViolations, World } from "@infra/core/testing"
import { Clock, Effect, Fiber, Option, Schema, TestClock, Tracer } from "effect"
import { describe, expect } from "vitest"
import { Gadget } from "./support/KubeContract.js"
import { captureLog } from "./support/Servers.js"

const rule = (name, body) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      const world = yield* World
      const runs = []
      /** Starts a Gadget controller, and notes each of its runs. */
      const start = (apply, options = {}, layer = undefined) => {
        const noted = (gadget, run) =>
          Effect.flatMap(
            Clock.currentTimeMillis,
            (at) => runs.push({ name: gadget.metadata.name, at }) && apply(gadget, run),
          )
        return world.start(
          [Controller.make(Gadget, { permissions: [Rbac.write(ConfigMap)], apply: noted, ...options })],
          layer,
        )
      }
      const add = (...names) =>
        Effect.forEach(names, (name) => world.apply(Gadget, { metadata: { name }, spec: { size: 1 } }))
      const status = (name) => Effect.map(world.get(Gadget, { name }), (gadget) => gadget.status)
      const conditions = (name) =>
        Effect.map(status(name), ({ conditions = [] }) =>
          conditions.map(({ type, status, reason }) => `${type}=${status} ${reason}`),
        )
      yield* Effect.gen(() => body({ world, runs, start, add, status, conditions }))
    }).pipe(Effect.provide(World.layer), Effect.provide(Metrics.layer)),
  )

const moment = TestClock.adjust("100 millis")
const settings = { namespace: "default", name: "settings" }
const needs = (read) => () =>
  Effect.flatMap(read, (found) => (found ? Effect.void : new Waiting({ reason: "Missing", message: "Waiting" })))

describe("what you read wakes you", () => {
  rule(
    "an absent object does, when it comes, changes and goes; nothing else does",
    function* ({ world, runs, start, add }) {
      yield* start(needs(Effect.flatMap(Kube, (kube) => kube.get(ConfigMap, settings))))
      const counts = []
      for (const step of [
        add("a"),
        world.apply(ConfigMap, { metadata: { name: "unrelated" } }),
        world.apply(ConfigMap, { metadata: settings }),
        world.patch(ConfigMap, settings, { data: { a: "1" } }),
        world.delete(ConfigMap, settings),
      ]) {
        yield* Effect.zipRight(step, world.settle())
        counts.push(runs.length)
      }
      expect(counts).toEqual([1, 1, 2, 3, 4])
    },
  )

  rule("what the last run did not read no longer does", function* ({ world, runs, start, add }) {
    yield* start(({ spec }) =>
      Effect.asVoid(Effect.flatMap(Kube, (kube) => kube.get(ConfigMap, { ...settings, name: `v${spec.size}` }))),
    )
    for (const step of [
      add("a"),
      world.patch(Gadget, { name: "a" }, { spec: { size: 2 } }),
      world.apply(ConfigMap, { metadata: { name: "v1" } }),
    ]) {
      yield* Effect.zipRight(step, moment)
    }
    expect(runs).toHaveLength(2)
  })

  rule(
    "a cluster that comes and goes does, and its watches end with it",
    function* ({ world, runs, start, add, conditions }) {
      const remotes = yield* Remotes.make
      const far = yield* cluster("far")
      let opened = 0
      const open = Effect.suspend(() => Kube.make(far.api, { cluster: `far-${++opened}` }))
      yield* start(needs(Effect.flatMap(remotes.get("far", "1", open), (kube) => kube.get(ConfigMap, settings))))
      yield* Effect.all([add("a"), moment, far.create(ConfigMap, { metadata: settings }), world.settle()])
      expect([yield* conditions("a"), opened]).toEqual([["Ready=True Ready"], 1])
      yield* Effect.zipRight(remotes.close("far"), moment)
      expect([runs.length, opened]).toEqual([3, 2])
      expect((yield* (yield* Metrics).scrape).match(/staleness_seconds\{server="far-\d"/g)).toEqual([
        'staleness_seconds{server="far-2"',
      ])
    },
  )
})

describe("a reconcile's own writes", () => {
  rule("bring one more run, so that adding something and returning is enough", function* ({ world, add }) {
    const seen = []
    const reconcile = (gadget) =>
      Effect.flatMap(Kube, (kube) =>
        gadget.metadata.labels
          ? Effect.sync(() => seen.push("work"))
          : kube.patch(Gadget, gadget, { metadata: { labels: { a: "b" } } }),
      )
    yield* Effect.all([
      world.start([Controller.plain(Gadget, { permissions: [Rbac.write(Gadget)], reconcile })]),
      add("a"),
      world.settle(),
    ])
    expect(seen).toEqual(["work"])
  })

  for (const [what, before, count] of [
    ["do not, if they only apply", () => Effect.void, 1],
    ["do, if they apply what was read", (kube) => kube.get(ConfigMap, settings), 2],
    ["do, if they apply what was listed", (kube) => kube.list(ConfigMap), 2],
  ]) {
    rule(`${what}, and drift is still repaired`, function* ({ world, runs, start, add }) {
      const draft = { metadata: settings, data: { a: "b" } }
      yield* start(() =>
        Effect.flatMap(Kube, (kube) => Effect.asVoid(Effect.zipRight(before(kube), kube.apply(ConfigMap, draft)))),
      )
      yield* Effect.zipRight(add("a"), world.settle())
      expect(runs.length).toBe(count)
      yield* Effect.zipRight(world.apply(ConfigMap, { ...draft, data: { a: "drifted" } }), world.settle())
      expect((yield* world.get(ConfigMap, settings)).data).toEqual(draft.data)
    })
  }

  rule("to the spec are applied before they count as observed", function* ({ world, start, add, status }) {
    yield* start((gadget, run) =>
      Effect.as(gadget.spec.size === 1 ? run.amend({ spec: { size: 3 } }) : Effect.void, { seen: gadget.spec.size }),
    )
    yield* Effect.zipRight(add("a"), world.settle())
    expect(yield* status("a")).toMatchObject({ seen: 3, observedGeneration: 2 })
  })

  rule("never cut its backoff short", function* ({ runs, start, add }) {
    const churn = Effect.flatMap(Kube, (kube) =>
      Effect.flatMap(kube.apply(ConfigMap, { metadata: settings }), (map) => kube.delete(ConfigMap, map)),
    )
    yield* start(() => Effect.zipRight(churn, Effect.fail(new Error("no"))))
    yield* Effect.zipRight(add("a"), TestClock.adjust("1 second"))
    expect(runs).toHaveLength(3)
  })

  rule(
    "of a status field that the kind lacks are refused, as by the real server",
    function* ({ start, add, status, runs }) {
      yield* start(() => Effect.succeed({ sen: 1 }))
      yield* Effect.zipRight(add("a"), TestClock.adjust("1 second"))
      expect([yield* status("a"), runs.length]).toEqual([{ observedGeneration: -1 }, 3])
    },
  )
})

rule("what a reconcile acquires is released when it ends", function* ({ start, add }) {
  const log = []
  yield* start(() =>
    Effect.asVoid(
      Effect.acquireRelease(
        Effect.sync(() => log.push("open")),
        () => Effect.sync(() => log.push("close")),
      ),
    ),
  )
  yield* Effect.zipRight(add("a"), moment)
  expect(log).toEqual(["open", "close"])
})

describe("outcomes", () => {
  rule(
    "each becomes conditions, an Event and the right requeue",
    function* ({ world, runs, start, add, status, conditions }) {
      const outcomes = {
        done: Effect.succeed({ seen: 1 }),
        waiting: new Waiting({ reason: "Slow", message: "soon", recheck: "1 minute" }),
        stalled: new Stalled({ reason: "Wrong", message: "fix it" }),
        failing: new Unreachable({ message: "down" }),
      }
      yield* start(({ metadata }) => outcomes[metadata.name])
      yield* Effect.zipRight(add(...Object.keys(outcomes)), TestClock.adjust("150 seconds"))
      expect(yield* Effect.forEach(Object.keys(outcomes), conditions)).toEqual([
        ["Ready=True Ready"],
        ["Ready=False Slow", "Reconciling=True Slow"],
        ["Ready=False Wrong", "Stalled=True Wrong"],
        ["Ready=False Unreachable", "Reconciling=True Unreachable"],
      ])
      expect([(yield* status("stalled")).observedGeneration, (yield* status("failing")).observedGeneration]).toEqual([
        1, -1,
      ])
      expect(["done", "waiting", "stalled"].map((name) => runs.filter((run) => run.name === name).length)).toEqual([
        1, 3, 1,
      ])
      expect((yield* world.events).toSorted()).toEqual([
        "Normal Ready Gadget/done: Up to date",
        "Normal Slow Gadget/waiting: soon",
        "Warning Unreachable Gadget/failing: down",
        "Warning Wrong Gadget/stalled: fix it",
      ])
      const metrics = yield* (yield* Metrics).scrape
      for (const line of [
        'controller_runtime_reconcile_total{controller="gadget",result="success"} 1',
        'controller_runtime_reconcile_total{controller="gadget",result="requeue_after"} 3',
        'controller_runtime_reconcile_total{controller="gadget",result="requeue"} 0',
        'controller_runtime_terminal_reconcile_errors_total{controller="gadget"} 1',
        'workqueue_depth{name="gadget",controller="gadget",priority="-100"} 0',
        `workqueue_adds_total{name="gadget",controller="gadget"} ${runs.length}`,
        'workqueue_queue_duration_seconds_bucket{le="9.999999999999999e-06"',
      ]) {
        expect(metrics).toContain(line)
      }
    },
  )

  rule(
    "a failure backs off with jitter up to the cap, though its status changes each time",
    function* ({ runs, start, add }) {
      yield* start(() => Effect.fail(new Error(`request ${runs.length}`)))
      yield* Effect.zipRight(add("a"), TestClock.adjust("30 minutes"))
      const shares = runs.slice(1).map(({ at }, i) => (at - runs[i].at) / Math.min(250 * 2 ** i, 300_000))
      expect(shares.length).toBeGreaterThan(13)
      expect(shares.filter((share) => share < 0.75 || share > 1.01)).toEqual([])
      expect(new Set(shares).size).toBeGreaterThan(10)
    },
  )

  rule(
    "a conflict is retried quietly, until it is plainly no race",
    function* ({ world, runs, start, add, conditions }) {
      yield* start(() => new ApiError({ code: 409, reason: "Conflict", message: "modified" }))
      yield* Effect.zipRight(add("a"), TestClock.adjust("1 second"))
      expect([runs.length > 3, yield* conditions("a"), yield* world.events]).toEqual([true, [], []])
      yield* TestClock.adjust("1 minute")
      expect(yield* conditions("a")).toContain("Ready=False ApiError")
    },
  )

  rule(
    "another writer's condition is kept, and lastTransitionTime moves only with the status",
    function* ({ world, start, add, status }) {
      const kube = yield* Kube
      yield* start(({ spec }) => new Waiting({ reason: `Step${spec.size}`, message: "" }))
      yield* Effect.zipRight(add("a"), world.settle())
      const gadget = yield* world.get(Gadget, { name: "a" })
      const theirs = {
        type: "Healthy",
        status: "True",
        reason: "Probed",
        message: "",
        lastTransitionTime: "2020-01-01T00:00:00Z",
      }
      yield* kube.patchStatus(Gadget, gadget, { conditions: [...gadget.status.conditions, theirs] })
      yield* Effect.zipRight(world.patch(Gadget, { name: "a" }, { spec: { size: 2 } }), world.settle())
      const [ready, , kept] = (yield* status("a")).conditions
      expect([ready, kept]).toEqual([
        { ...gadget.status.conditions[0], reason: "Step2", observedGeneration: 2 },
        theirs,
      ])
    },
  )

  rule("with `events: warnings`, only trouble is recorded", function* ({ world, start, add }) {
    const outcomes = {
      done: Effect.void,
      waiting: new Waiting({ reason: "Slow", message: "soon" }),
      stalled: new Stalled({ reason: "Wrong", message: "fix it" }),
    }
    yield* start(({ metadata }) => outcomes[metadata.name], { events: "warnings" })
    yield* Effect.zipRight(add(...Object.keys(outcomes)), world.settle())
    expect(yield* world.events).toEqual(["Warning Wrong Gadget/stalled: fix it"])
  })

  rule("two controllers' Events about one object at one moment are both kept", function* ({ world, add }) {
    const saying = (name) =>
      Controller.plain(Gadget, { name, reconcile: (_, run) => run.event({ reason: "Seen", message: name }) })
    yield* Effect.all([world.start([saying("one"), saying("two")]), add("a"), world.settle()])
    expect((yield* world.events).toSorted()).toEqual(["Normal Seen Gadget/a: one", "Normal Seen Gadget/a: two"])
  })

  rule("a slow server gets a burst of Events together, not one by one", function* ({ world, add }) {
    const { api } = yield* Kube
    const slow = yield* Kube.make({ ...api, create: (...call) => Effect.delay(api.create(...call), "1 second") })
    const talkative = Controller.plain(Gadget, {
      reconcile: (_, run) => Effect.forEach([..."abcdefghij"], (message) => run.event({ reason: "Seen", message })),
    })
    yield* Effect.forkScoped(Effect.provideService(Controller.run([talkative]), Kube, slow))
    yield* Effect.zipRight(add("a", "b"), TestClock.adjust("3 seconds"))
    expect(yield* world.events).toHaveLength(20)
  })

  rule("a warning that never finds room to wait is logged", function* ({ add }) {
    const lines = yield* captureLog
    const stuck = yield* Kube.make({ ...(yield* Kube).api, create: () => Effect.never })
    const warnings = Array.from({ length: 1100 }, (_, n) => ({ type: "Warning", reason: "Left", message: `disk-${n}` }))
    const talkative = Controller.plain(Gadget, { reconcile: (_, run) => Effect.forEach(warnings, run.event) })
    yield* Effect.forkScoped(Effect.provideService(Controller.run([talkative]), Kube, stuck))
    yield* Effect.zipRight(add("a"), TestClock.adjust("8 minutes"))
    expect(lines).toContainEqual(expect.stringContaining("(disk-1099): too many are waiting"))
  })

  rule("repeats of an Event become one series, which is written when it ends", function* ({ runs, start, add }) {
    const Event = Kind.make({
      apiVersion: "events.k8s.io/v1",
      kind: "Event",
      schema: Schema.Struct({ series: Schema.Unknown, note: Schema.String }),
    })
    yield* start(() => (runs.length <= 7 ? Effect.fail(new Error("茶".repeat(1000))) : Effect.void))
    const first = Effect.map(
      Effect.flatMap(Kube, (kube) => kube.live.list(Event)),
      ([event]) => event,
    )
    yield* Effect.zipRight(add("a"), TestClock.adjust("1 minute"))
    expect((yield* first).series.count).toBe(2)
    yield* TestClock.adjust("7 minutes")
    expect((yield* first).series).toEqual({ count: 7, lastObservedTime: expect.stringMatching(/\.\d{6}Z$/) })
    expect(Buffer.byteLength((yield* first).note)).toBeLessThanOrEqual(1024)
  })
})

describe("one failure stays one failure", () => {
  rule("hung calls delay nobody else, and end at their deadline", function* ({ start, add, conditions }) {
    yield* start(({ metadata }) => (metadata.name === "fine" ? Effect.void : Effect.sleep("1 day")), {
      concurrency: 2,
      timeout: "1 minute",
    })
    yield* Effect.all([add("a", "b", "c", "d"), moment, add("fine"), TestClock.adjust("5 seconds")])
    expect(yield* conditions("fine")).toEqual(["Ready=True Ready"])
    yield* TestClock.adjust("1 minute")
    expect(yield* conditions("a")).toContain("Ready=False DeadlineExceeded")
    expect(yield* (yield* Metrics).scrape).toContain(
      'controller_runtime_reconcile_timeouts_total{controller="gadget"} 4',
    )
  })

  rule("without stragglers, the concurrency is a strict limit", function* ({ runs, start, add }) {
    yield* start(() => Effect.sleep("10 seconds"), { concurrency: 2, stragglers: 0 })
    yield* Effect.zipRight(add("a", "b", "c"), TestClock.adjust("9 seconds"))
    expect(runs).toHaveLength(2)
    yield* TestClock.adjust("2 seconds")
    expect(runs).toHaveLength(3)
  })

  rule(
    "a defect is retried, keeps its text out of the status, and fails a test",
    function* ({ world, runs, start, add, status, conditions }) {
      yield* start(({ metadata }) =>
        metadata.name === "bug" && runs.length < 4 ? Effect.die(new Error("s3cret")) : Effect.void,
      )
      yield* Effect.zipRight(add("bug", "fine"), moment)
      expect([yield* conditions("fine"), (yield* conditions("bug"))[0]]).toEqual([
        ["Ready=True Ready"],
        "Ready=False InternalError",
      ])
      expect(JSON.stringify(yield* status("bug"))).not.toContain("s3cret")
      expect((yield* Effect.flip(world.settle())).message).toContain("s3cret")
      expect(yield* conditions("bug")).toEqual(["Ready=True Ready"])
    },
  )

  rule(
    "a malformed object is stalled by name, is not taken for deleted, and recovers",
    function* ({ world, start, add, conditions }) {
      const cleaned = []
      const Loose = { ...Gadget, schema: Schema.Struct({ status: Schema.Unknown }) }
      yield* start(() => Effect.void, { cleanup: ({ metadata }) => Effect.sync(() => cleaned.push(metadata.name)) })
      yield* Effect.all([
        add("a"),
        world.settle(),
        world.patch(Gadget, { name: "a" }, { spec: { size: "large" } }),
        add("b"),
        world.settle(),
      ])
      const [ready] = (yield* world.get(Loose, { name: "a" })).status.conditions
      expect(ready).toMatchObject({ reason: "Malformed", message: expect.stringContaining("spec.size") })
      expect([yield* conditions("b"), cleaned]).toEqual([["Ready=True Ready"], []])
      yield* Effect.zipRight(world.patch(Gadget, { name: "a" }, { spec: { size: 2 } }), world.settle())
      expect(yield* conditions("a")).toEqual(["Ready=True Ready"])
    },
  )

  rule("a permission that is used but not declared is refused", function* ({ start, add, status }) {
    yield* start(() => Effect.flatMap(Kube, (kube) => kube.create(ConfigMap, { metadata: settings })), {
      permissions: [],
    })
    yield* Effect.zipRight(add("a"), moment)
    expect((yield* status("a")).conditions[0].message).toMatch(/configmaps is forbidden.*create/)
  })

  rule("a controller that cannot list its kind fails after two minutes, with the reason", function* () {
    const { api } = yield* Kube
    const broken = yield* Kube.make({
      ...api,
      list: () => new ApiError({ code: 404, reason: "NotFound", message: "no such resource" }),
    })
    const running = Controller.run([Controller.make(Gadget, { apply: () => Effect.void })])
    const fiber = yield* Effect.fork(Effect.provideService(running, Kube, broken))
    yield* TestClock.adjust("119 seconds")
    expect(Option.isNone(yield* Fiber.poll(fiber))).toBe(true)
    yield* TestClock.adjust("2 seconds")
    expect((yield* Effect.flip(Fiber.join(fiber))).message).toBe(
      "cannot list gadgets.test.example.com: no such resource",
    )
  })
})

describe("finalizers", () => {
  rule(
    "ours is stored before the first apply, and removed alone, after cleanup has succeeded",
    function* ({ world, start }) {
      const finalizers = Effect.map(world.get(Gadget, { name: "a" }), ({ metadata }) => metadata.finalizers)
      const seen = []
      yield* start(() => Effect.map(finalizers, (names) => void seen.push(names)), {
        cleanup: needs(Effect.flatMap(Kube, (kube) => kube.get(ConfigMap, settings))),
      })
      yield* Effect.all([
        world.apply(Gadget, { metadata: { name: "a", finalizers: ["a.b/theirs"] }, spec: { size: 1 } }),
        moment,
      ])
      yield* Effect.zipRight(world.delete(Gadget, { name: "a" }), world.settle())
      expect([...seen, yield* finalizers]).toEqual(Array(2).fill(["a.b/theirs", "test.example.com/gadget"]))
      yield* Effect.zipRight(world.apply(ConfigMap, { metadata: settings }), world.settle())
      expect(yield* finalizers).toEqual(["a.b/theirs"])
    },
  )
})

rule(
  "an object that nothing wakes is resynced after about ten hours, without a write",
  function* ({ world, runs, start, add }) {
    yield* Effect.all([start(() => Effect.void), add("a"), TestClock.adjust("530 minutes")])
    const before = [runs.length, (yield* world.sideEffects).length]
    yield* TestClock.adjust("140 minutes")
    expect([before, [runs.length, (yield* world.sideEffects).length]]).toEqual([
      [1, 1],
      [2, 1],
    ])
  },
)

rule("each reconcile is a root span", function* ({ start, add }) {
  const spans = []
  const real = yield* Effect.tracer
  const tracer = Tracer.make({ ...real, span: (...args) => spans[spans.push(real.span(...args)) - 1] })
  yield* Effect.withTracer(
    start(() => Effect.withSpan(Effect.void, "inner")),
    tracer,
  )
  yield* Effect.zipRight(add("a"), moment)
  expect(spans.map(({ name, parent }) => [name, Option.getOrUndefined(parent)?.name])).toEqual([
    ["reconcile gadget", undefined],
    ["inner", "reconcile gadget"],
  ])
  expect(Object.fromEntries(spans[0].attributes)).toMatchObject({ namespace: "default", name: "a" })
})

rule(
  "credentials are renewed before they expire, outlast a failed renewal, and are replaced when refused",
  function* () {
    let issued = 0
    let down = false
    const obtain = Effect.flatMap(Clock.currentTimeMillis, (now) =>
      down ? new Unreachable({ message: "down" }) : Effect.succeed({ endpoint: ++issued, expiresAt: now + 3_600_000 }),
    )
    const { endpoint, refused } = yield* Connection.renewing(() => obtain)
    const after = (duration) =>
      Effect.zipRight(TestClock.adjust(duration), Effect.merge(Effect.mapError(endpoint, ({ message }) => message)))
    expect([
      yield* Effect.all([endpoint, endpoint], { concurrency: 2 }),
      yield* after("39 minutes"),
      yield* after("2 minutes"),
    ]).toEqual([[1, 1], 1, 2])
    yield* Effect.zipRight(refused(1), refused(2))
    expect(yield* endpoint).toBe(3)
    down = true
    expect([yield* after("59 minutes"), yield* after("2 minutes")]).toEqual([3, "down"])
  },
)

it("the status checker names each broken rule", () => {
  const condition = (type, status, more = {}) => ({
    type,
    status,
    reason: "Because",
    lastTransitionTime: "2030-01-01T00:00:00Z",
    observedGeneration: 2,
    ...more,
  })
  const check = (conditions, observedGeneration = 2) =>
    statusViolations({ metadata: { generation: 2 }, status: { observedGeneration, conditions } })
  expect(check([condition("Ready", "True")])).toEqual([])
  expect([
    check([]),
    check([condition("Ready", "True")], 1),
    check([condition("Ready", "False")], 3),
    check([condition("Ready", "True"), condition("Stalled", "True")]),
    check([condition("Ready", "False"), condition("Stalled", "False")]),
    check([condition("Ready", "False"), condition("Stalled", "True"), condition("Reconciling", "True")]),
    check([condition("Ready", "False", { reason: "two words" })]),
  ]).toEqual(
    [/present/, /current generation/, /exceed/, /implies/, /removed/, /both/, /CamelCase/].map((rule) => [
      expect.stringMatching(rule),
    ]),
  )
})
