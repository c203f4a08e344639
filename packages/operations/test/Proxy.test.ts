import { createServer, request } from "node:http"
import { it } from "@effect/vitest"
import { ClusterProxy } from "@infra/operations"
import { Effect, Either, FastCheck as fc, TestClock } from "effect"
import { expect, onTestFinished, test, vi } from "vitest"
import * as Limiter from "../src/http/Limiter.js"
import { passedOn, relay } from "../src/proxy/Relay.js"
import { allows, parse } from "../src/proxy/Routes.js"

const base = "/namespaces/shop/clusters/orders"

const verdictOn = (method, url) =>
  Either.match(parse(method, url), {
    onLeft: ({ code }) => code,
    onRight: (call) => allows(ClusterProxy.defaultRoutes, call),
  })

test.each([
  ["GET", "/pd/pd/api/v1/stores?state=0", true],
  ["GET", "/pd/pd/api/v1/store/4", true],
  ["GET", "/ticdc/feed/api/v2/changefeeds/a/synced", true],
  ["GET", "/ticdc/feed/api/v2/changefeeds/a/status", false],
  ["DELETE", "/pd/pd/api/v1/store/4", false],
  ["GET", "/pd/pd/api/v1/store/4/limit", false],
  ["GET", "/pd/pd/api/v1/config", false],
  ["GET", "/tidb/pd/api/v1/stores", false],
  ["GET", "/tidb/mvcc/key/shop/orders/1", false],
  ["GET", "/ticdc/feed/api/v2/changefeeds/a", false],
  ["GET", "/pd/pd/api/v1/store/..", 400],
  ["GET", "/pd/pd/api/v1/store/%2e%2e", 400],
  ["GET", "/pd/pd/api/v1/store/a%2Fb", 400],
  ["GET", "/pd/pd/api/v1/store/a\\b", 400],
  ["GET", "/pd//pd/api/v1/stores", 400],
  ["GET", "/pd/pd/api/v1/stores;x", 400],
  ["GET", "/tikv/status", 404],
  ["CONNECT", "/pd/pd/api/v1/stores", 405],
  ["GET", `/pd/pd/api/v1/stores?${"a".repeat(4096)}`, 414],
])("%s %s: %s", (method, path, wanted) => expect(verdictOn(method, base + path)).toBe(wanted))

test("a path that is taken means the same to a server, however that cleans it", () => {
  const piece = fc.constantFrom(
    "/",
    "/",
    "..",
    ".",
    "a",
    "pd",
    "%2f",
    "%2e",
    "\\",
    "#",
    "?",
    "@",
    " ",
    "\r\n",
    "é",
    "store",
  )
  let taken = 0
  const holds = (pieces) => {
    const call = Either.getOrUndefined(parse("GET", `${base}/pd/${pieces.join("")}`))
    if (!call) return
    taken++
    const url = new URL(call.path + call.query, "https://pd.invalid")
    expect([url.host, decodeURIComponent(url.pathname), url.search, url.hash]).toEqual([
      "pd.invalid",
      call.path,
      call.query,
      "",
    ])
  }
  fc.assert(fc.property(fc.array(piece, { maxLength: 6 }), holds), { seed: 1, numRuns: 2000 })
  expect(taken).toBeGreaterThan(50)
  expect(verdictOn("GET", `https://elsewhere.invalid${base}/pd/pd/api/v1/stores`)).toBe(400)
})

test("no credential or routing header is passed on", () => {
  const given = {
    authorization: "Bearer x",
    cookie: "a",
    host: "b",
    "pd-forwarded-host": "c",
    "impersonate-user": "d",
    accept: "*/*",
  }
  expect(passedOn(given)).toEqual({ accept: "*/*" })
})

it.effect("each caller has a burst and then a rate of its own", () =>
  Effect.gen(function* () {
    const limit = Limiter.make(2, "requests")
    const passed = (caller) =>
      Effect.map(Effect.allSuccesses(Array.from({ length: 9 }, () => limit(caller))), ({ length }) => length)
    expect([yield* passed("a"), yield* passed("a"), yield* passed("b")]).toEqual([4, 0, 4])
    yield* TestClock.adjust("1 second")
    expect(yield* passed("a")).toBe(2)
  }),
)

const listen = async (listener) => {
  const server = createServer(listener)
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve))
  onTestFinished(() => server.close().closeAllConnections())
  return () => new Promise((resolve) => request({ host: "127.0.0.1", port: server.address().port }, resolve).end())
}

test("an answer is streamed no faster than it is read, and one that breaks off does not look whole", async () => {
  const component = { sent: 0, response: undefined }
  const ask = await listen((_, response) => {
    component.response = response.writeHead(200, { "set-cookie": "a=b", "content-type": "text/html" })
    const pump = () => {
      while (component.sent++ < 4096 && response.write(Buffer.alloc(1 << 16)));
    }
    response.on("drain", pump)
    pump()
  })
  const viaProxy = await listen(async (_, response) =>
    Effect.runFork(Effect.ignore(relay(await ask(), response, () => {}))),
  )
  const answer = await viaProxy()
  expect(answer.headers).toMatchObject({ "content-security-policy": "sandbox" })
  expect(answer.headers["set-cookie"]).toBeUndefined()
  const counts = []
  await vi.waitUntil(() => counts.push(component.sent) > 1 && counts.at(-2) === component.sent, {
    interval: 100,
    timeout: 60_000,
  })
  expect(component.sent).toBeLessThan(1024)
  component.response.destroy()
  await expect(answer.toArray()).rejects.toThrow("aborted")
})
