import { once } from "node:events"
import * as tls from "node:tls"
import { expect, onTestFinished, test } from "vitest"
import * as Packets from "../../src/doors/mysql/Packets.js"
import { dial, patiently, send } from "./support/Clients.js"
import * as Native from "./support/NativeBackend.js"
import { ca, gateway, host, newPair, pair, prefix, routeTo, type Setup } from "./support/Stage.js"

const authorization = `Basic ${btoa(`${prefix}.root:${Native.password}`)}`

const post = ({ httpPort }: { httpPort: number }, headers: Record<string, string>, query = "") =>
  send(httpPort, { headers: { authorization, ...headers }, body: JSON.stringify({ query }) })

const twoReplicas = async (setup: Partial<Setup> = {}) => {
  const backend = await Native.start()
  const start = () => gateway({ route: routeTo(backend.port), tenants: { backendProxyProtocol: true }, ...setup })
  const [owner, other] = [await start(), await start()]
  const open = async () => String((await post(owner, { "tidb-stateful-action": "open" })).headers.get("tidb-session"))
  const close = async (session: string, more = {}) =>
    (await post(other, { "tidb-session": session, "tidb-stateful-action": "close", ...more })).status
  return { backend, owner, other, open, close }
}

/** A TLS server that notes who connects and what they say, and hangs up. */
const eavesdropper = async (keys: typeof pair, port = 0) => {
  const seen = { connections: 0, text: "" }
  const server = tls.createServer(keys, (socket) =>
    socket
      .on("error", () => {})
      .on("data", (chunk) => {
        seen.text += chunk
        socket.destroy()
      }),
  )
  onTestFinished(() => void server.close())
  await once(server.on("connection", () => seen.connections++).listen(port, host), "listening")
  return { seen, port: (server.address() as { port: number }).port }
}

test("a token with another owner written into it makes the gateway dial nobody", async () => {
  const [{ open, close, owner }, { seen, port }] = [await twoReplicas(), await eavesdropper(pair)]
  const session = await open()
  expect([await close(session.replace(`.${owner.httpPort}.`, `.${port}.`)), seen.connections]).toEqual([410, 0])
  expect(await close(session)).toBe(200)
})

test("a request is passed on only once", async () => {
  const { open, close } = await twoReplicas()
  expect(await close(await open(), { "x-infra-forwarded": "1" })).toBe(410)
})

test("an owner that is gone gives 410, and whoever has its address with another certificate hears nothing", async () => {
  const { open, close, owner } = await twoReplicas()
  const session = await open()
  await owner.stop()
  expect(await close(session)).toBe(410)
  const { seen } = await eavesdropper(await newPair(), owner.httpPort)
  expect([await close(session), seen]).toEqual([410, { connections: 1, text: "" }])
})

test("an owner that is lost after the request was sent gives 502, as the statement may have run", async () => {
  const { open, close, owner } = await twoReplicas()
  const session = await open()
  await owner.stop()
  const { seen } = await eavesdropper(pair, owner.httpPort)
  expect([await close(session), seen.text]).toEqual([502, expect.stringContaining("x-infra-forwarded")])
})

test.each(["owner", "other"] as const)("sessions outlive a renewal that only the %s has loaded", async (first) => {
  const { open, close, ...replicas } = await twoReplicas({ eager: true })
  const before = await open()
  await replicas[first].renew(await newPair())
  expect([await close(before), await close(await open())]).toEqual([200, 200])
})

test("replicas whose addresses count as a balancer's send each other the PROXY header", async () => {
  const { owner, other } = await twoReplicas({ door: { proxyProtocolFrom: ["127.0.0.0/8"] } })
  const ask = async ({ httpPort }: typeof owner, headers: string) => {
    const socket = tls.connect({ socket: dial(httpPort, "PROXY UNKNOWN\r\n"), host, ca }).on("error", () => {})
    const head = `Host: a\r\nAuthorization: ${authorization}\r\n${headers}\r\nContent-Length: 12`
    socket.write(`POST /v1beta/sql HTTP/1.1\r\n${head}\r\n\r\n{"query":""}`)
    return String(await once(socket, "data"))
  }
  const session = /tidb-session: \S+/.exec(await ask(owner, "TiDB-Stateful-Action: open"))
  expect(await ask(other, `TiDB-Stateful-Action: close\r\n${session}`)).toMatch(/^HTTP\/1.1 200/)
})

test.each([{ forwards: 1 }, { forwardsPerAddress: 1 }])("what is passed on is bounded by %o", async (limits) => {
  const { backend, open, close, other } = await twoReplicas({ door: { limits } })
  const session = await open()
  const running = post(other, { "tidb-session": session }, "DO 1")
  const socket = backend.logins[0]?.socket
  await expect.poll(() => socket?.read(), patiently).toBeTruthy()
  expect(await close(session)).toBe(503)
  socket?.write(Packets.frame(1, Buffer.of(0, 0, 0, 2, 0, 0, 0)))
  expect([(await running).status, await close(session)]).toEqual([200, 200])
})

test("an owner that does not answer in time gives 502", async () => {
  const { open, other } = await twoReplicas({ door: { limits: { forwardTimeout: "100 millis" } } })
  expect((await post(other, { "tidb-session": await open() }, "DO 1")).status).toBe(502)
})
