import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { it } from "@effect/vitest"
import { ClusterConfig, Layers } from "@infra/core"
import { Context, Effect, Layer, Redacted } from "effect"
import { describe, expect } from "vitest"
import { resolve } from "../src/ports/ConfigDocument.js"
import { captureLog, serve, until } from "./support/Servers.js"

const query = { providerType: "aws", version: "8.10.1", namespace: "shop", cluster: "orders" }
const open = (layer) => Effect.map(Layer.build(layer), (context) => Context.get(context, ClusterConfig))
const imageOf = (port) => Effect.map(port.resolve(query), ({ images }) => images.tikv)
const becomes = (port, image) => until(Effect.map(imageOf(port), (now) => now === image))
const logged = (log, text) => until(Effect.sync(() => log.some((line) => line.includes(text))))
const withImage = (tikv) => ({ defaults: { images: { tikv } } })

it("each layer wins over those before it, key by key", () => {
  const from = (rank) => ({
    settings: { tidb: { by: Object.fromEntries([0, 1, 2, 3, 4, 5].slice(rank).map((key) => [key, rank])) } },
  })
  const document = {
    defaults: { ...from(0), jobs: { import: { cpu: 16 } } },
    providerTypes: { aws: from(1), gcp: from(0) },
    versions: { "v8.10.1": from(3), "8.10": from(2), "8.1": from(0) },
    namespaces: { shop: from(4) },
    clusters: { "shop/orders": from(5), "other/orders": from(0) },
  }
  const { settings, jobs, images } = resolve(document, query)
  expect(Object.values(settings.tidb.by)).toEqual([0, 1, 2, 3, 4, 5])
  expect([jobs.import, images.br]).toEqual([{ cpu: 16, memory: "8Gi" }, "pingcap/br"])
})

describe("a file", () => {
  const fileOf = (content) =>
    Effect.gen(function* () {
      const folder = mkdtempSync(join(tmpdir(), "cluster-config-"))
      yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(folder, { recursive: true })))
      const path = join(folder, "config.yaml")
      writeFileSync(path, content)
      return path
    })

  const yaml = "defaults: &all\r\n  images: {tikv: a/b} # ours\r\nversions:\r\n  8.10:\r\n    <<: *all\r\n"
  for (const [name, content] of Object.entries({
    JSON: JSON.stringify(withImage("a/b")),
    "YAML with a BOM, CRLF and anchors": `\ufeff${yaml}`,
    "UTF-16": Buffer.from(`\ufeff${yaml}`, "utf16le"),
    "a version that looks like a number": "defaults: {}\nversions: {8.10: {images: {tikv: a/b}}}",
  })) {
    it.scopedLive(`is read as ${name}`, () =>
      Effect.gen(function* () {
        expect(yield* imageOf(yield* open(Layers.clusterConfigFile({ path: yield* fileOf(content) })))).toBe("a/b")
      }),
    )
  }

  for (const [content, problem] of [
    ["", "defaults: is missing"],
    ["defaults: {images: {tkiv: a}}", "defaults.images.tkiv: is unexpected"],
    ["defaults: {images: {tikv: 'a:v1'}}", "defaults.images.tikv: must be an image repository"],
    ["defaults: {settings: {pd: {a: [1, b]}}}", "defaults.settings.pd.a: must hold only"],
    ["defaults: {settings: {pd: &loop {a: *loop}}}", "nested more than"],
    ["defaults: {}\nclusters: {orders: {}}", "clusters.orders: is unexpected"],
    ["defaults: {", "line 1"],
  ]) {
    it.scopedLive(`with ${JSON.stringify(content)} is an error at start`, () =>
      Effect.gen(function* () {
        const path = yield* fileOf(content)
        const { message } = yield* Effect.flip(open(Layers.clusterConfigFile({ path })))
        expect(message).toContain(path)
        expect(message).toContain(problem)
      }),
    )
  }

  it.scopedLive("is read again, and a bad edit keeps the last good one", () =>
    Effect.gen(function* () {
      const log = yield* captureLog
      const path = yield* fileOf(JSON.stringify(withImage("first")))
      const port = yield* open(Layers.clusterConfigFile({ path, interval: "10 millis" }))
      writeFileSync(path, "")
      yield* logged(log, "defaults: is missing")
      rmSync(path)
      yield* logged(log, "ENOENT")
      expect(yield* imageOf(port)).toBe("first")
      writeFileSync(path, JSON.stringify(withImage("second")))
      yield* becomes(port, "second")
    }),
  )
})

describe("a service", () => {
  const versioned = (image) => (request) =>
    request.headers["if-none-match"] === `"${image}"`
      ? { status: 304 }
      : { status: 200, headers: { etag: `"${image}"` }, body: withImage(image) }

  it.scoped("is asked once, however many clusters ask", () =>
    Effect.gen(function* () {
      const { url, requests } = yield* serve(versioned("first"))
      const port = yield* open(Layers.clusterConfigService({ url: `${url}/base/`, token: Redacted.make("key") }))
      for (let i = 0; i < 100; i++) yield* port.resolve({ ...query, cluster: `c${i}` })
      expect(requests).toMatchObject([{ url: "/base/v1/cluster-config", headers: { authorization: "Bearer key" } }])
    }),
  )

  it.scoped("can be asked ahead of its interval, as a new leader does", () =>
    Effect.gen(function* () {
      let answer = versioned("first")
      const port = yield* open(Layers.clusterConfigService({ url: (yield* serve((request) => answer(request))).url }))
      answer = versioned("second")
      expect([yield* imageOf(port), yield* Effect.zipRight(port.refresh, imageOf(port))]).toEqual(["first", "second"])
    }),
  )

  for (const [problem, reply] of Object.entries({
    "answered 503": { status: 503 },
    "answered 404": { status: 404 },
    "answered 302": { status: 302, headers: { location: "/elsewhere" } },
    "not a JSON object": { status: 200, body: "<html>" },
    "defaults: is missing": { status: 200, headers: { etag: '"second"' }, body: {} },
    "larger than": { status: 200, body: " ".repeat(5 * 2 ** 20) },
    "did not answer": undefined,
  })) {
    it.scopedLive(`keeps its last good answer through "${problem}"`, () =>
      Effect.gen(function* () {
        const log = yield* captureLog
        let answer = versioned("first")
        const { url, requests } = yield* serve((request) => answer(request))
        const port = yield* open(Layers.clusterConfigService({ url, interval: "10 millis", timeout: "1 second" }))
        yield* until(Effect.sync(() => requests.some(({ headers }) => headers["if-none-match"] === '"first"')))
        answer = () => reply
        yield* logged(log, problem)
        expect(yield* imageOf(port)).toBe("first")
        answer = versioned("second")
        yield* becomes(port, "second")
      }),
    )
  }

  it.scopedLive("that is down at start gives no answer, rather than the defaults", () =>
    Effect.gen(function* () {
      yield* captureLog
      let answer = () => ({ status: 503 })
      const { url } = yield* serve((request) => answer(request))
      const port = yield* open(Layers.clusterConfigService({ url, interval: "10 millis" }))
      expect(yield* Effect.flip(port.resolve(query))).toMatchObject({ _tag: "Waiting", reason: "ConfigUnavailable" })
      answer = versioned("first")
      yield* becomes(port, "first")
    }),
  )
})
