import { pbkdf2Sync } from "node:crypto"
import { gunzipSync } from "node:zlib"
import { Effect, Exit, Fiber, Scope } from "effect"
import { Profile } from "pprof-format"
import { afterAll, expect, test, vi } from "vitest"
import { servePages } from "../src/Pages.js"
import * as Endpoints from "../src/pprof/Endpoints.js"
import { traceOf } from "../src/pprof/Timeline.js"

const scope = Effect.runSync(Scope.make())
const serving = Effect.flatMap(Endpoints.make, (pages) => servePages({ host: "127.0.0.1", port: 0 }, pages))
const port = await Effect.runPromise(Scope.extend(serving, scope))
afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

const get = (path, options = {}) => fetch(`http://127.0.0.1:${port}/debug/pprof/${path}`, options)

const whileBusy = (request) => {
  const timer = setInterval(function burnCycles() {
    pbkdf2Sync("", "", 20_000, 32, "sha256")
  })
  return request.finally(() => clearInterval(timer))
}

/** What a profile measures, and each of its stacks by name, innermost first. */
const decode = async (response) => {
  const profile = Profile.decode(gunzipSync(await response.arrayBuffer()))
  const text = (index) => profile.stringTable.strings[Number(index)]
  const byId = (items, wanted) => items.find(({ id }) => id === wanted)
  const nameAt = (id) => text(byId(profile.function, byId(profile.location, id).line[0].functionId).name)
  return {
    measures: profile.sampleType.map(({ type, unit }) => `${text(type)}/${text(unit)}`),
    stacks: profile.sample.map(({ locationId }) => locationId.map(nameAt).join(" < ")),
  }
}

test("a CPU profile names the function that ran, and then its callers", async () => {
  const { measures, stacks } = await decode(await whileBusy(get("profile?seconds=1")))
  expect(measures).toEqual(["samples/count", "cpu/nanoseconds"])
  expect(stacks).toContainEqual(expect.stringContaining("burnCycles < listOnTimeout"))
})

test("a heap profile names the function whose objects are alive", async () => {
  const hoard = () => Array.from({ length: 200_000 }, (_, i) => ({ i }))
  const kept = hoard()
  const { measures, stacks } = await decode(await get("heap"))
  expect([measures, kept.length]).toEqual([["inuse_space/bytes"], 200_000])
  expect(stacks).toContainEqual(expect.stringContaining("hoard"))
})

test("a trace has a slice for the function that ran", async () => {
  const { traceEvents } = await (await whileBusy(get("trace?seconds=0.5"))).json()
  expect(traceEvents).toContainEqual(expect.objectContaining({ ph: "X", name: "burnCycles" }))
})

test("a slice lasts while its call is on the stack", () => {
  const [a, b, c] = ["a", "b", "c"].map((name) => ({ name, file: "f", line: 1 }))
  const ticks = [[a], [a, b], [a, b], [a, c], [], [a]].map((stack) => ({ stack, micros: 10 }))
  const slices = JSON.parse(traceOf(ticks)).traceEvents.filter(({ ph }) => ph === "X")
  expect(slices.map(({ name, ts, dur }) => `${name} ${ts}+${dur}`)).toEqual(["a 0+40", "b 10+20", "c 30+10", "a 50+10"])
})

test("a second capture is refused, until the client of the first has left", async () => {
  const client = new AbortController()
  const refusal = await Promise.race([1, 2].map(() => get("trace?seconds=30", { signal: client.signal })))
  expect([refusal.status, await refusal.text()]).toEqual([500, "Could not enable tracing: it is already in use\n"])
  client.abort()
  await vi.waitFor(async () => expect((await get("trace?seconds=0.01")).status).toBe(200), 20_000)
})

test("fibers are counted with their descendants and daemons, until they end", async () => {
  const count = async () => Number(/^fibers: (\d+)\n$/.exec(await (await get("fibers")).text())[1])
  const before = await count()
  const parent = Effect.runFork(Effect.all(Array(100).fill(Effect.never), { concurrency: "unbounded" }))
  const daemons = Effect.runSync(Effect.replicateEffect(Effect.forkDaemon(Effect.never), 100))
  expect(await count()).toBeGreaterThan(before + 190)
  await Effect.runPromise(Fiber.interruptAll([parent, ...daemons]))
  expect(await count()).toBeLessThanOrEqual(before)
})

test("a heap profile collects the garbage first when asked", async () => {
  const garbage = new WeakRef({})
  expect((await get("heap?gc=1")).status).toBe(200)
  expect(garbage.deref()).toBeUndefined()
})

test.each([
  ["", 200, 'href="/debug/pprof/heap"'],
  ["cmdline", 200, process.argv.join("\0")],
  ["symbol", 200, "num_symbols: 1\n"],
  ["goroutine", 404, "Unknown profile"],
  ["profile?seconds=121", 400, "120 seconds at most"],
])("/debug/pprof/%s answers %i", async (path, status, text) => {
  const response = await get(path)
  expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(text)])
})
