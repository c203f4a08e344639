import { createSecureServer } from "node:http2"
import type { AddressInfo } from "node:net"
import { createInterface } from "node:readline"
import { Effect } from "effect"
import { MemoryServer } from "../../../packages/core/src/testing/MemoryServer.js"
import * as Pki from "../../../packages/sandbox/src/system/Pki.js"
import { type Address, latency, servers } from "../Kinds.js"
import * as Actors from "./Actors.js"
import * as Http from "./Http.js"

// The cloud and every data plane. It prints its address, and then answers each line of input with its tally.

const cloud = new MemoryServer(servers.cloud, Date.now)
const planes = new MemoryServer(servers.planes, Date.now)
const all = new Map([cloud, planes].map((server) => [server.name, server]))
Actors.build(planes)

const serverOf = (name: string): MemoryServer => {
  const known = all.get(name)
  if (known) return known
  const server = new MemoryServer(name, Date.now)
  all.set(name, server)
  Actors.inhabit(server, cloud)
  return server
}

const tally = { dataPlane: 0, cloud: 0, writes: 0 }
const authority = await Effect.runPromise(Pki.authority("world"))
const keyPair = await Effect.runPromise(authority.server)
const listener = createSecureServer({ ...keyPair, maxSessionMemory: 256, settings: { maxConcurrentStreams: 1000 } })

listener.on("stream", (stream, headers) => {
  let text = ""
  // A host that is killed resets its streams.
  stream.on("error", () => {})
  stream.setEncoding("utf8").on("data", (chunk) => {
    text += chunk
  })
  stream.once("end", () => {
    if (stream.aborted) return
    const request = Http.requestOf(headers, text)
    const side = request.server === servers.cloud ? "cloud" : "dataPlane"
    tally[side]++
    if (request.method !== "GET") tally.writes++
    setTimeout(() => Http.answer(serverOf(request.server), request, stream), latency[side])
  })
})

listener.listen(0, "127.0.0.1", () => {
  const { port } = listener.address() as AddressInfo
  console.log(JSON.stringify({ url: `https://127.0.0.1:${port}`, ca: authority.cert } satisfies Address))
})

createInterface(process.stdin)
  .on("line", () => console.log(JSON.stringify(tally)))
  .on("close", () => process.exit())
process.on("SIGTERM", () => process.exit())
