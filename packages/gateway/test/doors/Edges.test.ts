import { once } from "node:events"
import * as net from "node:net"
import { pipeline } from "node:stream"
import * as tls from "node:tls"
import { Effect } from "effect"
import { expect, test, vi } from "vitest"
import * as Pki from "../../../sandbox/src/system/Pki.js"
import { listen, reservePort } from "../../../sandbox/src/system/Sockets.js"
import * as Packets from "../../src/doors/mysql/Packets.js"
import { dial, heard, logIn, patiently, send, serverless } from "./support/Clients.js"
import * as Native from "./support/NativeBackend.js"
import { ca, forTest, gateway, host, otherPrefix, prefix, routeTo, type Setup } from "./support/Stage.js"

const account = { user: `${prefix}.root`, password: Native.password }
const tenants = { backendProxyProtocol: true }

const withBackend = async (setup: Partial<Setup> = {}) => {
  const backend = await Native.start()
  return {
    ...backend,
    ...(await gateway({ route: routeTo(backend.port), ...setup, tenants: { ...tenants, ...setup.tenants } })),
  }
}

test("a native password logs in, and a wrong one is denied as an unknown prefix is", async () => {
  const { port, logins } = await withBackend()
  await logIn(port, account)
  expect(logins).toMatchObject([{ user: account.user, address: host }])
  for (const user of [account.user, `${otherPrefix}.root`, "short.root"]) {
    const message = `Access denied for user '${user}'@'${host}' (using password: YES)`
    await expect(logIn(port, { user, password: "wrong" })).rejects.toMatchObject({ errno: 1045, message })
  }
})

test("a suspended tenant is refused at both doors, and is not woken", async () => {
  const { port, httpPort, wakes } = await gateway({ route: { ...routeTo(), suspended: true } })
  const message = "The cluster has been suspended by its operator."
  await expect(logIn(port, account)).rejects.toMatchObject({ errno: 1105, message })
  await expect(serverless(httpPort, account).execute("DO 1")).rejects.toMatchObject({ status: 403, message })
  expect(wakes).toEqual([])
})

test("a balancer's PROXY header is required, and its address reaches the backend through both doors", async () => {
  const { port, httpPort, logins } = await withBackend({ door: { proxyProtocolFrom: ["127.0.0.0/8"] } })
  await logIn(port, { ...account, stream: dial(port, "PROXY TCP6 2001:db8::7 2001:db8::1 999 4000\r\n") })
  const v2 = Buffer.from("0d0a0d0a000d0a515549540a2111000cc0000207c000020103e70fa0", "hex")
  const head = `Host: a\r\nAuthorization: Basic ${btoa(`${account.user}:${account.password}`)}\r\nTiDB-Stateful-Action: open`
  const secured = tls.connect({ socket: dial(httpPort, v2), host, ca }).on("error", () => {})
  secured.write(`POST /v1beta/sql HTTP/1.1\r\n${head}\r\nContent-Length: 12\r\n\r\n{"query":""}`)
  expect(String(await once(secured, "data"))).toMatch(/^HTTP\/1.1 200/)
  expect(logins.map(({ address }) => address)).toEqual(["2001:db8::7", "192.0.2.7"])
  expect(await heard(dial(port, "no header here"))).toBe("")
})

test("a PROXY header from anybody else is a bad handshake", async () => {
  const { port } = await withBackend({ door: { proxyProtocolFrom: ["192.0.2.0/24"] } })
  expect(await heard(dial(port, "PROXY TCP4 192.0.2.7 192.0.2.1 999 4000\r\n"))).toMatch(/#08S01Bad handshake$/)
})

const tlsRequest = Packets.frame(1, Packets.preamble({ capabilities: Packets.offered, maxPacket: 0, collation: 46 }))

test("an oversized packet and a garbled TLS hello end a handshake without a wait", async () => {
  const { port } = await withBackend({ door: { handshakeTimeout: "1 hour" } })
  expect(await heard(dial(port, Buffer.of(255, 255, 255, 1)))).toMatch(/Bad handshake$/)
  await heard(dial(port, Buffer.concat([tlsRequest, Buffer.alloc(99, 7)])))
})

test("truncated and silent handshakes are ended", async () => {
  const { port, httpPort } = await withBackend({ door: { handshakeTimeout: "100 millis" } })
  for (const first of [tlsRequest.subarray(0, 20), ""])
    expect(await heard(dial(port, first))).toMatch(/took too long.$/)
  await Promise.all([heard(dial(port, tlsRequest)), heard(dial(httpPort))])
})

test.each([{ logins: 2 }, { loginsPerAddress: 2 }])(
  "logins under way are bounded by %o, and logged-in ones do not count",
  async (limits) => {
    const { port } = await withBackend({ tenants: { limits }, door: { handshakeTimeout: "10 minutes" } })
    for (const _ of [1, 2, 3]) await logIn(port, account)
    const silent = [dial(port), dial(port)]
    await Promise.all(silent.map((socket) => once(socket, "data")))
    await expect(logIn(port, account)).rejects.toMatchObject({ errno: 1040 })
    silent[0]?.destroy()
    await vi.waitFor(() => logIn(port, account), patiently)
  },
)

test("the backend with the fewest connections is chosen", async () => {
  const backends = [await Native.start(), await Native.start()]
  const { port } = await gateway({ route: routeTo(...backends.map((it) => it.port)), tenants })
  for (const _ of [1, 2, 3, 4]) await logIn(port, account)
  expect(backends.map(({ logins }) => logins.length)).toEqual([2, 2])
})

test("backends that refuse, stay silent or have a stranger's certificate are named in a wake", async () => {
  const stranger = await Native.start(
    await Effect.runPromise(Effect.flatMap(Pki.authority("other"), (it) => it.server)),
  )
  const [good, silent] = [await Native.start(), await forTest(listen(net.createServer()))]
  const { port, wakes } = await gateway({
    route: routeTo(await forTest(reservePort), silent, stranger.port),
    woken: Effect.succeed(routeTo(good.port)),
    tenants: { ...tenants, limits: { backendTimeout: "1 second" } },
  })
  await logIn(port, account)
  expect([wakes[0], stranger.logins.length, good.logins.length]).toEqual([["pod-0", "pod-1", "pod-2"], 0, 1])
})

test("a pod that has just woken is given a moment to take connections", async () => {
  const good = await Native.start()
  let tries = 0
  const late = net.createServer((socket) => {
    if (++tries <= 3) return void socket.destroy()
    pipeline(socket, net.connect(good.port, host), socket, () => {})
  })
  const woken = Effect.succeed(routeTo(await forTest(listen(late))))
  const { port, wakes } = await gateway({ route: routeTo(), woken, tenants })
  await logIn(port, account)
  expect([wakes, tries]).toEqual([[[]], 4])
})

test("neither door logs in to a backend whose certificate has another name", async () => {
  const woken = Effect.succeed({ ...routeTo(), quotaSpent: true })
  const refusedBy = async (attempt: (doors: { port: number; httpPort: number }) => Promise<unknown>) => {
    const { logins, log, ...doors } = await withBackend({ woken, tenants: { backendServerName: "db.test" } })
    await expect(attempt(doors)).rejects.toThrow(/usage quota/)
    expect([logins, JSON.stringify(log)]).toEqual([[], expect.stringContaining("does not match certificate")])
  }
  await refusedBy(({ port }) => logIn(port, account))
  await refusedBy(({ httpPort }) => serverless(httpPort, account).persist())
})

test("a client is held only so long for a wake", async () => {
  const { port, httpPort } = await gateway({ route: routeTo(), woken: Effect.never, tenants: { limits: { hold: 50 } } })
  await expect(logIn(port, account)).rejects.toThrow(/not available/)
  await expect(serverless(httpPort, account).persist()).rejects.toMatchObject({ status: 503 })
})

test("a client that does not read holds the backend back, and then gets every byte", async () => {
  const { port, logins } = await withBackend()
  const { stream } = ((await logIn(port, account)) as unknown as { connection: { stream: net.Socket } }).connection
  const raw = (stream as net.Socket).removeAllListeners("data").pause()
  const backend = logins[0]?.socket ?? expect.fail("no login")
  const megabyte = Buffer.alloc(1 << 20)
  let sent = 0
  const isTaken = () =>
    new Promise((resolve) => backend.write(megabyte, () => resolve(true)) || setTimeout(resolve, 300, false))
  do sent++
  while ((await isTaken()) && sent < 100)
  expect(sent).toBeLessThan(100)
  backend.end()
  expect((await heard(raw.resume())).length).toBe(sent << 20)
})

test("a drain ends the connections that outlast its time", async () => {
  const { port, logins, stop } = await withBackend({ door: { drainTimeout: "50 millis" } })
  await logIn(port, account)
  await Promise.all([stop(), heard(logins[0]?.socket.resume() ?? expect.fail("no login"))])
})

test("a browser may send the client's headers, and read its session", async () => {
  const { httpPort } = await withBackend()
  const asked: Array<string> = []
  const fetch = (_: string, init: { headers: Record<string, string> }) => {
    asked.push(...Object.keys(init.headers).filter((name) => name !== "Accept-Encoding"))
    return send(httpPort, { method: "OPTIONS" })
  }
  await serverless(httpPort, account, { fetch })
    .persist()
    .catch(() => {})
  const { status, headers } = await send(httpPort, { method: "OPTIONS" })
  expect([status, headers.get("access-control-allow-origin"), asked.length > 5]).toEqual([204, "*", true])
  expect(headers.get("access-control-allow-headers")?.split(", ")).toEqual(expect.arrayContaining(asked))
  expect(headers.get("access-control-expose-headers")).toContain("TiDB-Session")
})

test("a bad request is refused in JSON before any look-up", async () => {
  const { httpPort, lookups } = await withBackend({ door: { limits: { bodyBytes: 200, bufferedBytes: 100 } } })
  const [headers, body] = [{ authorization: `Basic ${btoa(`${account.user}:x`)}` }, '{"query":"SELECT 1"}']
  const cases = [
    [404, { path: "/" }],
    [405, { method: "PUT" }],
    [401, { headers: {} }],
    [401, { headers: { authorization: `Basic ${btoa(`${prefix}.\0:x`)}` } }],
    [413, { body: " ".repeat(201) }],
    [503, { body: " ".repeat(101) }],
    [400, { body: "{" }],
    [400, { body: '{"query":" "}' }],
    [400, { headers: { ...headers, "tidb-isolation-level": "SERIALIZABLE; DROP" } }],
    [400, { headers: { ...headers, "tidb-stateful-action": "open" } }],
    [410, { headers: { ...headers, "tidb-session": "made-up" } }],
  ] as const
  for (const [status, init] of cases) {
    const response = await send(httpPort, { headers, body, ...init })
    expect([init, response.status, await response.json()]).toEqual([
      init,
      status,
      { message: expect.any(String), code: 1105 },
    ])
  }
  expect(lookups).toEqual([])
})
