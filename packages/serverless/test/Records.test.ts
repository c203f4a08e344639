import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { gunzipSync } from "node:zlib"
import { expect, it } from "@effect/vitest"
import { Kube, Listener, Metrics } from "@infra/core"
import { MemoryPorts } from "@infra/core/testing"
import { ServerlessCluster, TiDBPool } from "@infra/serverless"
import { Effect, Fiber, Layer, Redacted, Schema, TestClock } from "effect"
import { vi } from "vitest"
import { remove } from "../../core/test/support/Jobs.js"
import { after, inCloud } from "../../core/test/support/Running.js"
import * as Collector from "../src/audit/Collector.js"
import { recorder } from "../src/audit/Errands.js"
import { AuditRecord } from "../src/audit/Files.js"
import { observe, ratesOf, readingOf } from "../src/watch/ApiLoad.js"
import * as Notifier from "../src/watch/Notifier.js"
import { layer } from "./support/StandIns.js"
import { examples, open, putAudit, story, withTenant } from "./support/Tier.js"

const record = (name, id, json = {}) => ({ id, tenant: `ServerlessCluster/default/${name}`, time: "now", json })

/** Each file as its day, its tenant and its records. */
const stored = Effect.map(inCloud("file"), (files) =>
  files.map(([name, { settings }]) => [
    ...name.match(/audit\/general\/([-\d]+)\/ServerlessCluster\/default\/(\w+)\//).slice(1),
    gunzipSync(Buffer.from(settings, "latin1"))
      .toString()
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).id),
  ]),
)

const collector = Effect.flatMap(Layer.build(Layer.fresh(layer)), (context) =>
  Effect.provide(Collector.make(30_000), context),
)

story(
  "records are answered for only once they are in their tenant's folder, and outlast a bucket that is away",
  withTenant({ audit: {} }),
  function* () {
    const [{ submit }, cloud] = [yield* collector, yield* MemoryPorts.cloudResources]
    const [[name, bucket]] = [...cloud].filter(([, { purpose }]) => purpose === "bucket")
    cloud.delete(name)
    const waiting = yield* Effect.fork(
      submit("general", [record("demo", "1"), record("other", "2"), record("demo", "3")], "later"),
    )
    yield* TestClock.adjust("2 minutes")
    expect([yield* stored, (yield* Fiber.poll(waiting))._tag]).toEqual([[], "None"])
    expect(
      yield* Effect.flip(submit("general", [record("demo", "4", { text: "x".repeat(Collector.maxBytes) })], "later")),
    ).toMatchObject({ code: "RESOURCE_EXHAUSTED" })
    cloud.set(name, bucket)
    yield* Effect.zipRight(TestClock.adjust("1 minute"), Fiber.join(waiting))
    expect((yield* stored).sort()).toEqual([
      ["2030-01-01", "demo", ["1", "3"]],
      ["2030-01-01", "other", ["2"]],
    ])
  },
)

story(
  "a change through the API is filed before it is answered, and old days are deleted",
  withTenant({ audit: { retention: "1d" } }),
  function* ({ program, start }) {
    const { file } = yield* recorder(yield* collector)
    const errand = {
      user: "u",
      address: "a",
      method: "UpdateCluster",
      seconds: 0,
      result: "OK",
      object: { kind: ServerlessCluster.kind, namespace: "default", name: "demo" },
    }
    const answered = yield* Effect.fork(Effect.zipRight(file(errand, true), stored))
    yield* TestClock.adjust("1 second")
    expect(yield* Fiber.join(answered)).toEqual([["2030-01-01", "demo", [expect.any(String)]]])
    yield* after(putAudit("2029-12-31"), program.stop, TestClock.setTime(Date.UTC(2030, 0, 1, 23, 55)), start)
    expect(yield* stored).toHaveLength(1)
  },
  { worker: false },
)

story("a deletion is filed although its object has gone by then", withTenant({ audit: {} }), function* () {
  const object = { kind: ServerlessCluster.kind, namespace: "default", name: "demo" }
  const file = yield* (yield* recorder(yield* collector)).prepare(object)
  yield* after(remove(ServerlessCluster, "demo"))
  yield* after(Effect.fork(file({ method: "DeleteCluster", object }, true)))
  expect(yield* stored).toEqual([["2030-01-01", "demo", [expect.any(String)]]])
})

story(
  "a large report is stored at once, and no pool takes more than half of the buffer",
  open({ audit: {} }),
  function* () {
    yield* after()
    const { submit } = yield* collector
    const report = (bytes) => submit("general", [record("demo", "1", { text: "x".repeat(bytes) })], "later")
    expect(yield* Effect.flip(report(Collector.maxBytes / 2))).toMatchObject({ code: "RESOURCE_EXHAUSTED" })
    yield* Effect.zipRight(Effect.fork(report(190_000)), TestClock.adjust("1 second"))
    expect(yield* stored).toHaveLength(1)
  },
)

it("a record cannot name a folder outside its tenant's", () => {
  const isTaken = (tenant) =>
    Schema.decodeUnknownOption(AuditRecord)({ id: "1", time: "", json: "{}", tenant })._tag === "Some"
  expect(["Branch/a/b", "Branch/../b", "Branch/a/b/c", "Branch/a/b\n"].map(isTaken)).toEqual([
    true,
    false,
    false,
    false,
  ])
})

it("rates are of one process against itself, and end when it is not heard of", () => {
  const text = (start, pods) =>
    `process_start_time_seconds ${start}\napiserver_request_total{code="200",resource="pods"} ${pods}\napiserver_request_total{code="409",resource="pods"} ${pods}\netcd_requests_total{operation="get",type="*core.Pod"} ${pods}\n`
  const after = (...scrapes) =>
    ratesOf(
      scrapes.reduce(
        (known, [seconds, body]) => observe(known, readingOf(body, seconds * 1000), seconds * 1000),
        new Map(),
      ),
    )
  const turns = [
    [0, text(1, 0)],
    [10, text(2, 9000)],
    [20, text(1, 100)],
    [30, text(2, 9020)],
  ]
  expect(after(...turns.slice(0, 2))).toEqual([])
  expect(after(...turns)).toEqual([
    { by: "resource", name: "pods", value: 12 },
    { by: "etcd", name: "*core.Pod", value: 6 },
  ])
  expect(after(...turns, [700, "<html>"])).toEqual([])
})

it.scopedLive("a critical event is told once, again if that failed, and when it has ended", () =>
  Effect.gen(function* () {
    const got = []
    const server = createServer(async (request, response) => {
      got.push({ path: request.url, token: request.headers.authorization, body: await json(request) })
      response
        .writeHead(got.filter(({ path }) => path === "/hook").length === 1 && request.url === "/hook" ? 503 : 200)
        .end()
    })
    const url = (path) => new URL(path, `http://127.0.0.1:${port}`)
    const port = yield* Listener.listen(server, { host: "127.0.0.1", port: 0 })
    let status = { haltedRevision: "abc" }
    const kube = { list: (kind) => Effect.sync(() => (kind === TiDBPool ? [{ ...examples.pool, status }] : [])) }
    const receivers = [
      { kind: "webhook", url: url("/hook"), token: Redacted.make("t") },
      { kind: "alertmanager", url: url("/am") },
    ]
    yield* Effect.provide(
      Effect.provideService(Notifier.start(receivers, 5), Kube, kube),
      yield* Layer.build(Layer.merge(Metrics.layer, MemoryPorts.installation)),
    )
    const until = (count) => Effect.promise(() => vi.waitFor(() => expect(got).toHaveLength(count), 20_000))
    yield* Effect.zipRight(until(3), Effect.sleep("50 millis"))
    status = {}
    yield* until(5)
    const labels = {
      alertname: "InfraProviderUpgradeHalted",
      pool: "general",
      severity: "critical",
      installation: "test",
    }
    expect(
      got
        .filter(({ path }) => path === "/hook")
        .map(
          ({
            token,
            body: {
              alerts: [one],
            },
          }) => [token, one.status, one.labels],
        ),
    ).toEqual(["firing", "firing", "resolved"].map((status) => ["Bearer t", status, labels]))
    const [firing, ended] = got.filter(({ path }) => path === "/am/api/v2/alerts").map(({ body }) => body[0])
    expect([firing.labels, ended.startsAt, ended.endsAt < firing.endsAt]).toEqual([labels, firing.startsAt, true])
  }),
)
