import { inspect } from "node:util"
import { it } from "@effect/vitest"
import { Layers, Observability } from "@infra/core"
import { Context, Effect, Layer, Redacted, TestClock } from "effect"
import { OAuth2Server } from "oauth2-mock-server"
import { expect } from "vitest"
import { WriteGuard } from "../src/kube/Api.js"
import { NotLeader } from "../src/kube/Errors.js"
import { captureLog, serve } from "./support/Servers.js"

const secret = "a-secret-of-ours"
const target = { id: "abc", kind: "Network", name: "shop" }
const ready = { status: 200, body: { state: "Ready" } }

/** An issuer and a service on loopback. A test steers them through `control`. */
const setting = Effect.gen(function* () {
  const issuer = new OAuth2Server()
  yield* Effect.acquireRelease(
    Effect.promise(() => issuer.issuer.keys.generate("ES256").then(() => issuer.start(0, "127.0.0.1"))),
    () => Effect.promise(() => issuer.stop()),
  )
  const control = { issuerStatus: 200, answer: () => ready }
  const grants = []
  issuer.service.on("beforeResponse", (response, request) => {
    grants.push({ request: request.body, bearer: `Bearer ${response.body.access_token}` })
    if (control.issuerStatus !== 200) Object.assign(response, { statusCode: control.issuerStatus, body: request.body })
  })
  const { url, requests } = yield* serve((request) => control.answer(request))
  const tokenUrl = `http://127.0.0.1:${issuer.address().port}/token`
  const options = { url, tokenUrl, clientId: "us", clientSecret: Redacted.make(secret), audience: "o11y" }
  const open = (changes) =>
    Effect.map(
      Layer.build(Layers.observabilityService({ ...options, ...changes })),
      (context) => Context.get(context, Observability).agent,
    )
  const bearers = () => requests.map(({ headers }) => headers.authorization)
  return { control, grants, requests, bearers, open, log: yield* captureLog }
})

const scenario = (name, story) => it.scoped(name, () => Effect.flatMap(setting, (all) => Effect.gen(() => story(all))))

scenario("a token is fetched at start, and serves every call", function* ({ open, grants, requests, bearers }) {
  const agent = yield* open()
  expect(grants.map(({ request }) => request)).toEqual([
    { grant_type: "client_credentials", client_id: "us", client_secret: secret, audience: "o11y" },
  ])
  expect([yield* agent.create(target), yield* agent.get("abc")]).toEqual([ready.body, ready.body])
  yield* agent.delete("abc")
  expect(requests.map(({ method, url }) => `${method} ${url}`)).toEqual(
    ["PUT", "GET", "DELETE"].map((method) => `${method} /v1/infrastructure/abc`),
  )
  expect([JSON.parse(requests[0].body), [...new Set(bearers())]]).toEqual([target, [grants[0].bearer]])
})

scenario("it is refreshed before it expires, once for all callers", function* ({ open, grants, bearers }) {
  const agent = yield* open()
  yield* TestClock.adjust("50 minutes")
  yield* Effect.all([agent.get("a"), agent.get("b"), agent.get("c")], { concurrency: 3 })
  expect([grants.length, [...new Set(bearers())]]).toEqual([2, [grants[1].bearer]])
})

scenario(
  "after a failed refresh, callers use the old token without each asking again",
  function* ({ open, control, grants }) {
    const agent = yield* open()
    control.issuerStatus = 503
    yield* TestClock.adjust("50 minutes")
    yield* Effect.all([agent.get("a"), agent.get("b"), agent.get("c")], { concurrency: 3 })
    expect(grants).toHaveLength(2)
  },
)

scenario("it serves until it expires while the issuer is down", function* ({ open, control }) {
  const agent = yield* open()
  control.issuerStatus = 503
  yield* TestClock.adjust("50 minutes")
  expect(yield* agent.get("a")).toEqual(ready.body)
  yield* TestClock.adjust("11 minutes")
  expect((yield* Effect.flip(agent.get("a"))).message).toContain("no token")
})

scenario("a 401 gets one new token and one more try", function* ({ open, control, grants, bearers }) {
  const agent = yield* open()
  control.answer = ({ headers }) => (headers.authorization === grants[0].bearer ? { status: 401 } : ready)
  expect(yield* agent.create(target)).toEqual(ready.body)
  control.answer = ({ headers }) => ({ status: 401, body: headers })
  const error = yield* Effect.flip(agent.create(target))
  expect(bearers()).toEqual([0, 1, 1, 2].map((i) => grants[i].bearer))
  expect(error.message).toBe("Cannot use the observability service: it answered 401")
})

scenario("empty credentials fail at start, before any request", function* ({ open, grants }) {
  const { message } = yield* Effect.flip(open({ clientId: "", clientSecret: Redacted.make(" ") }))
  expect([message, grants]).toEqual(["the observability agent has no client id and no client secret", []])
})

scenario("refused credentials fail at start, and are not repeated", function* ({ open, control }) {
  control.issuerStatus = 401
  const error = yield* Effect.flip(open())
  expect(error.message).toContain("answered 401")
  expect(inspect(error, { depth: 10 })).not.toContain(secret)
})

scenario("an issuer that is down does not stop the start", function* ({ open, control, log }) {
  control.issuerStatus = 503
  const agent = yield* open()
  expect(log.join()).toContain("answered 503")
  expect(log.join()).not.toContain(secret)
  control.issuerStatus = 200
  expect(yield* agent.get("a")).toEqual(ready.body)
})

scenario("only the service's own 404 means that nothing is there", function* ({ open, control }) {
  const agent = yield* open()
  control.answer = () => ({ status: 404, body: { code: "NotFound" } })
  expect([yield* agent.get("a"), yield* agent.delete("a")]).toEqual([undefined, undefined])
  control.answer = () => ({ status: 404, body: "no such route" })
  expect((yield* Effect.flip(agent.get("a"))).message).toContain("answered 404")
  expect((yield* Effect.flip(agent.delete("a"))).message).toContain("answered 404")
})

scenario("a process without the lease reads, and does not write", function* ({ open, requests }) {
  const agent = yield* open()
  const calls = Effect.all([Effect.flip(agent.create(target)), Effect.flip(agent.delete("a")), agent.get("a")])
  const results = yield* Effect.provideService(calls, WriteGuard, { check: new NotLeader({ message: "lost" }) })
  expect(results).toMatchObject([{ _tag: "NotLeader" }, { _tag: "NotLeader" }, ready.body])
  expect(requests.map(({ method }) => method)).toEqual(["GET"])
})
