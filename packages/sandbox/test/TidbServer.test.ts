import { once } from "node:events"
import * as net from "node:net"
import { Effect, Fiber, type Scope } from "effect"
import { expect, it } from "vitest"
import { SandboxError } from "../src/SandboxError.js"
import * as Flags from "../src/shoot/Flags.js"
import * as Http from "../src/system/Http.js"
import * as Sockets from "../src/system/Sockets.js"
import * as Options from "../src/tidb-server/Options.js"
import * as ProxyHeader from "../src/tidb-server/ProxyHeader.js"
import * as Server from "../src/tidb-server/Server.js"
import { eventually, podOf } from "./Pods.js"

const run = <E>(test: Effect.Effect<void, E, Scope.Scope>) => Effect.runPromise(Effect.scoped(test))

/** A TiDB whose keyspace `a` is a server that greets and then echoes. A session is busy after it has said `begin`. */
const start = Effect.fnUntraced(function* (...args: ReadonlyArray<string>) {
  const busy = new Set<number>()
  const echo = net.createServer((socket) => {
    socket.on("error", () => {}).write("hello")
    socket.on("data", (bytes) => {
      busy[`${bytes}` === "begin" ? "add" : "delete"](socket.remotePort ?? 0)
      socket.write(bytes)
    })
  })
  const storage: Server.Storage = {
    port: yield* Sockets.listen(echo),
    busyPorts: Effect.sync(() => [...busy]),
    certify: () => Effect.void,
    onCommand: () => {},
    onTraffic: () => {},
  }
  const readinessProbe = { tcpSocket: { port: args.includes("--standby") ? 10080 : 4321 } }
  const pod = yield* podOf({ readinessProbe, resources: { limits: { cpu: "2" } } })
  const options = yield* Options.load(yield* Flags.parse(["-P=4321", ...args], Options.knownFlags), pod.process)
  const attach = (name: string) => (name === "a" ? Effect.succeed(storage) : new SandboxError({ message: "no such" }))
  const main = Effect.orElseSucceed(Effect.scoped(Server.run(pod.process, options, attach)), () => 1)
  const exit = Fiber.join(yield* Effect.forkScoped(main))
  yield* eventually(pod.isReady)
  const { address } = pod.process
  const call = (path: string, body?: unknown) =>
    Effect.map(
      Http.send(`http://${address}:10080${path}`, { method: "POST", body: JSON.stringify(body) }),
      (reply) => `${reply.status} ${reply.body}`,
    )
  const activate = (keyspace_name: string, more = {}) => call("/tidb-pool/activate", { keyspace_name, ...more })
  const connect = Effect.promise(async () => {
    const socket = net.connect(4321, address)
    const heard = async () => `${(await once(socket, "data"))[0]}`
    const say = (text: string) =>
      Effect.promise(() => {
        socket.write(text)
        return heard()
      })
    return { socket, say, greeting: await heard() }
  })
  return { ...pod, address, exit, call, activate, connect }
})

it("opens the SQL port only for the keyspace that it is first activated for", () =>
  run(
    Effect.gen(function* () {
      const { call, activate, address, exit } = yield* start("--standby")
      expect(yield* Sockets.boundAt(address)).toEqual([10080])
      expect(yield* call("/tidb-pool/status")).toBe('200 {"state":"standby","keyspace_name":""}')
      expect([yield* call("/metrics"), yield* activate("")]).toEqual([expect.stringMatching(/^404/), "400 "])
      const activated = '200 {"state":"activated","keyspace_name":"a"}'
      expect([yield* activate("a"), yield* activate("a")]).toEqual([activated, activated])
      expect(yield* activate("b")).toBe("412 server is not in standby mode")
      expect(yield* Sockets.boundAt(address)).toEqual([4321, 10080])
      expect(yield* call("/tidb-pool/exit")).toBe('412 {"remote":"","local":"a"}')
      expect(yield* call("/tidb-pool/exit?keyspace=a&wait=soon")).toBe("400 invalid wait\n")
      expect([yield* call("/tidb-pool/exit?keyspace=a"), yield* exit]).toEqual(["200 ", 0])
    }),
  ))

it("exits when its start fails, times out, or is hung up on", () =>
  run(
    Effect.gen(function* () {
      const failing = yield* start("--standby")
      expect([yield* failing.activate("b"), yield* failing.exit]).toEqual(["500 no such", 1])
      const [slow, left] = [yield* start("--standby", "--activation-timeout=1"), yield* start("--standby")]
      for (const { annotations } of [slow, left]) annotations["sandbox.infra/hold-start"] = ""
      const waiter = yield* Effect.fork(left.activate("a"))
      expect([yield* slow.activate("a"), yield* slow.exit]).toEqual(["408 timeout waiting for activation", 143])
      expect(yield* left.call("/tidb-pool/status")).toContain("activated")
      yield* Fiber.interrupt(waiter)
      expect(yield* left.exit).toBe(143)
    }),
  ))

it("greets at once, strips a PROXY header, and counts connections, commands and the CPU that it is told", () =>
  run(
    Effect.gen(function* () {
      const tidb = yield* start("--keyspace-name=a", "--proxy-protocol-networks=*", "--proxy-protocol-fallbackable")
      const [proxied, direct] = [yield* tidb.connect, yield* tidb.connect]
      expect(proxied.greeting).toBe("hello")
      expect(yield* proxied.say("PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\none")).toBe("one")
      expect([yield* direct.say("two"), yield* direct.say("three")]).toEqual(["two", "three"])
      expect(yield* tidb.call("/tidb-pool/status")).toMatch(/^404/)
      expect(yield* tidb.call("/metrics")).toMatch(/seconds_total 0\n.*connections\S+ 2\n.*maxprocs 2\n.*total\S+ 3\n/s)
      tidb.annotations["sandbox.infra/cpu"] = "0.5"
      yield* Effect.sleep(100)
      const [, seconds] = /seconds_total ([\d.]+)/.exec(yield* tidb.call("/metrics")) ?? []
      expect(Number(seconds)).toBeGreaterThan(0.09)
    }),
  ))

it("on SIGTERM, reports unhealthy and waits for open transactions only", () =>
  run(
    Effect.gen(function* () {
      const tidb = yield* start("--standby")
      yield* tidb.activate("a")
      const [idle, busy] = [yield* tidb.connect, yield* tidb.connect]
      yield* Effect.zipRight(busy.say("begin"), tidb.terminate)
      yield* eventually(() => idle.socket.closed)
      expect([yield* tidb.call("/status"), yield* tidb.activate("a")]).toEqual([
        "500 ",
        "503 server is going to shutdown",
      ])
      expect(yield* Sockets.boundAt(tidb.address)).toEqual([10080])
      expect([yield* busy.say("commit"), yield* tidb.exit]).toEqual(["commit", 0])
    }),
  ))

it("exits when it has been idle, although a client is connected", () =>
  run(
    Effect.gen(function* () {
      const tidb = yield* start("--standby")
      yield* Effect.zipRight(tidb.activate("a", { max_idle_seconds: 1 }), tidb.connect)
      expect(yield* Effect.timeout(tidb.exit, "30 seconds")).toBe(0)
    }),
  ))

it("waits for the whole of a PROXY v2 header, and gives up on a v1 line without an end", () => {
  const header = Buffer.from(`0d0a0d0a000d0a515549540a2111000c${"00".repeat(12)}ff`, "hex")
  const lengths = [1, 15, 27, 28, 29].map((length) => ProxyHeader.lengthIn(header.subarray(0, length)))
  expect(lengths).toEqual(["incomplete", "incomplete", "incomplete", 28, 28])
  expect(ProxyHeader.lengthIn(Buffer.from("PROXY ".padEnd(200, "x")))).toBe("invalid")
})
