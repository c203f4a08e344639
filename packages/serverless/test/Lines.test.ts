import { once } from "node:events"
import { createServer } from "node:https"
import { connect } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { expect } from "@effect/vitest"
import { secretData } from "@infra/core"
import { Planes } from "@infra/core/internal"
import { Context, Effect, Fiber, Layer, TestClock } from "effect"
import { vi } from "vitest"
import * as Certificates from "../../core/src/controllers/cluster/secrets/Certificates.js"
import { plane } from "../../core/test/support/Running.js"
import * as Lines from "../src/pods/Lines.js"
import * as Pod from "../src/pods/Pod.js"
import { Tidb } from "../src/pods/Tidb.js"
import { homeNamed } from "../src/pools/Home.js"
import { layer } from "./support/StandIns.js"
import { open, story } from "./support/Tier.js"

const eventually = (check) => Effect.promise(() => vi.waitFor(check, 20_000))

/** For both ends. The Cluster's own are valid only by the world's clock. */
const certificateFor = Effect.fnUntraced(function* ({ namespace }) {
  const [period, issuer] = [
    { notBefore: new Date(0), notAfter: new Date(Date.now() + 3_600_000) },
    Certificates.issuer("ca"),
  ]
  const purpose = { name: "tidb", hosts: [`db-tidb.${namespace}.svc`], client: true }
  const { certificate: cert, key } = yield* Certificates.leaf({ ...period, ...purpose }, issuer)
  return { cert, key, ca: (yield* Certificates.authority(period, issuer)).certificate }
})

/** Every tunnel leads to one status port on loopback. `heard` has each request, after the number of its connection. */
const setUp = Effect.gen(function* () {
  const built = yield* Layer.build(Layer.fresh(layer))
  const { cert, key, ca } = yield* certificateFor((yield* Effect.provide(homeNamed("general"), built)).target)
  const port = { sockets: [], heard: [], answer: (_number, response) => response.end("{}") }
  const server = createServer(
    { cert, key, ca, requestCert: true, keepAliveTimeout: 0 },
    ({ socket, url }, response) => {
      const number = port.sockets.indexOf(socket)
      port.heard.push(`${number} ${url}`)
      port.answer(number, response)
    },
  ).on("secureConnection", (socket) => port.sockets.push(socket))
  yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))

  const portForward = () =>
    Effect.acquireRelease(
      Effect.sync(() => connect(server.address().port, "127.0.0.1").on("error", () => {})),
      (socket) => Effect.sync(() => socket.destroy()),
    )
  const data = secretData({ "tls.crt": cert, "tls.key": key, "ca.crt": ca })
  const reach = (cluster) =>
    Effect.map(Context.get(built, Planes.Planes).reach(cluster), ({ plane, ...target }) => ({
      ...target,
      plane: {
        ...plane,
        get: (kind, ref) => (ref.name === "db-cluster-client-secret" ? Effect.succeed({ data }) : plane.get(kind, ref)),
        api: { ...plane.api, portForward },
      },
    }))
  const context = Context.add(built, Planes.Planes, { reach })
  const home = yield* Effect.provide(homeNamed("general"), context)
  const [[pod], lines] = [yield* Pod.allIn(home), yield* Effect.provide(Lines.make, context)]
  /** Until the line with this number has had its first answer. */
  const opened = (number) =>
    Effect.zipRight(
      eventually(() => expect(port.heard).toContain(`${number} /tidb-pool/status`)),
      Effect.promise(() => sleep(200)),
    )
  yield* TestClock.adjust("1 second")
  yield* opened(0)
  const activate = Effect.provideService(Tidb.defaultValue().activate(home, pod, "k"), Lines.Lines, lines)
  return { port, opened, activate, pod }
})

story(
  "a warm pod is activated over a connection that was open before, and only once",
  open({ standby: 1 }),
  function* () {
    const { port, activate } = yield* setUp
    expect([yield* activate, yield* activate]).toEqual([true, true])
    expect(port.heard).toEqual(["0 /tidb-pool/status", "0 /tidb-pool/activate", "1 /tidb-pool/activate"])
    yield* eventually(() => expect(port.sockets.map(({ destroyed }) => destroyed)).toEqual([true, true]))
  },
)

story("a connection that breaks does not fail the pod", open({ standby: 1 }), function* () {
  const { port, activate } = yield* setUp
  port.answer = (number, response) => (number === 0 ? response.destroy() : response.end("{}"))
  expect(yield* activate).toBe(true)
  expect(port.heard.slice(1)).toEqual(["0 /tidb-pool/activate", "1 /tidb-pool/activate"])
})

story("an old connection is replaced", open({ standby: 1 }), function* () {
  const { port, opened, activate } = yield* setUp
  yield* TestClock.adjust("32 seconds")
  yield* opened(1)
  expect(yield* activate).toBe(true)
  expect([port.heard.at(-1), port.sockets[0].destroyed]).toEqual(["1 /tidb-pool/activate", true])
})

story("a slow call gets a second beside it, and outlasts its connection's age", open({ standby: 1 }), function* () {
  const { port, activate } = yield* setUp
  const held = []
  port.answer = (_, response) => held.push(response)
  const activation = yield* Effect.fork(activate)
  yield* TestClock.adjust(0)
  yield* eventually(() => expect(held).toHaveLength(1))
  yield* TestClock.adjust("40 seconds")
  yield* eventually(() => expect(held).toHaveLength(2))
  expect(port.sockets.map(({ destroyed }) => destroyed)).toEqual([false, false])
  held[1].end("{}")
  expect(yield* Fiber.join(activation)).toBe(true)
})

story("a silent call whose second has failed is waited for until the pod is lost", open({ standby: 1 }), function* () {
  const { port, activate, pod } = yield* setUp
  port.answer = (number, response) => number > 0 && response.destroy()
  const activation = yield* Effect.fork(Effect.flip(activate))
  yield* TestClock.adjust(0)
  yield* eventually(() => expect(port.heard).toHaveLength(2))
  yield* TestClock.adjust("2 seconds")
  yield* eventually(() => expect(port.sockets.map(({ destroyed }) => destroyed)).toEqual([false, true]))
  yield* TestClock.adjust("10 seconds")
  expect(activation.unsafePoll()).toBeNull()
  yield* (yield* plane).delete(Pod.TidbPod, pod)
  yield* TestClock.adjust("1 minute")
  expect(yield* Fiber.join(activation)).toMatchObject({ _tag: "DatabaseError" })
})

story("a call over a new tunnel ends when its pod is lost", open({ standby: 1 }), function* () {
  const { port, activate, pod } = yield* setUp
  yield* activate
  port.answer = () => {}
  const activation = yield* Effect.fork(Effect.flip(activate))
  yield* eventually(() => expect(port.heard).toContain("1 /tidb-pool/activate"))
  yield* TestClock.adjust("10 seconds")
  expect(activation.unsafePoll()).toBeNull()
  yield* (yield* plane).delete(Pod.TidbPod, pod)
  yield* TestClock.adjust("1 minute")
  expect((yield* Fiber.join(activation)).message).toContain("was lost")
})

story("a TiDB that is still opening its port is asked again", open({ standby: 1 }), function* () {
  const { port, activate } = yield* setUp
  port.answer = (number, response) => response.writeHead(number === 0 ? 503 : 200).end()
  const activation = yield* Effect.fork(activate)
  for (let tries = 0; tries < 200 && port.heard.length < 3; tries++)
    yield* Effect.zipRight(
      TestClock.adjust("10 millis"),
      Effect.promise(() => sleep(20)),
    )
  expect(yield* Fiber.join(activation)).toBe(true)
  expect(port.heard.slice(1)).toEqual(["0 /tidb-pool/activate", "1 /tidb-pool/activate"])
})
