import { randomUUID } from "node:crypto"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { it } from "@effect/vitest"
import { ConfigMap, Controller, Election, Kube, Kubeconfig, Metrics, Namespace, Rbac } from "@infra/core"
import { Effect, Fiber, Logger, LogLevel } from "effect"
import { afterAll, describe, expect } from "vitest"
import { answerStatus, startProxy } from "./support/FaultProxy.js"
import { eventually, sandbox } from "./support/Sandbox.js"

const dir = mkdtempSync(join(tmpdir(), "infra-network-"))
afterAll(() => rmSync(dir, { recursive: true }))

const file = (text, name = randomUUID()) => {
  writeFileSync(join(dir, name), text)
  return join(dir, name)
}

const kubeconfigOf = (cluster, user) =>
  file(
    JSON.stringify({
      "current-context": "a",
      contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
      clusters: [{ name: "a", cluster }],
      users: [{ name: "a", user }],
    }),
  )

const until = (check) => Effect.promise(() => eventually(check, 60_000))

/** Gives the story a client behind a proxy of its own, and a direct one with which to make changes. */
const rule = (name, story, { user = { token: "any" }, http2 = true, ...options } = {}) =>
  it.scopedLive(name, () =>
    Effect.gen(function* () {
      const namespace = `network-${randomUUID()}`
      const proxy = yield* Effect.acquireRelease(
        Effect.promise(() => startProxy({ http2 })),
        (open) => Effect.sync(open.close),
      )
      const direct = yield* Kube.connect(yield* Kubeconfig.load(sandbox.env.KUBECONFIG), { fieldManager: "direct" })
      yield* direct.create(Namespace, { metadata: { name: namespace } })
      const connect = Effect.flatMap(Kubeconfig.load(kubeconfigOf(proxy.cluster, user)), (connection) =>
        Kube.connect(connection, { fieldManager: "test", namespace, ...options }),
      )
      const kube = yield* connect
      const at = (name) => ({ namespace, name })
      const put = (name, value = "") => direct.apply(ConfigMap, { metadata: at(name), data: { value } })
      const cached = Effect.map(kube.list(ConfigMap), (all) =>
        all.map(({ metadata, data }) => metadata.name + data.value),
      )
      const sees = (...names) => until(async () => expect(await Effect.runPromise(cached)).toEqual(names))
      const requests = (kind) => proxy.requests.filter((request) => request.kind === kind)
      const watching = Effect.zipRight(
        cached,
        until(() => expect(requests("watch")).not.toEqual([])),
      )
      const context = { proxy, kube, connect, direct, namespace, at, put, cached, sees, requests, watching }
      yield* Effect.provideService(
        Effect.gen(() => story(context)),
        Kube,
        kube,
      )
    }).pipe(Effect.provide(Metrics.layer), Logger.withMinimumLogLevel(LogLevel.None)),
  )

const metric = (name) =>
  Effect.map(
    Effect.flatMap(Metrics, ({ scrape }) => scrape),
    (text) => Number(new RegExp(`^${name}\\{.*configmaps.*\\} (.+)$`, "m").exec(text)?.[1]),
  )

const versionOf = ({ url }) => url.searchParams.get("resourceVersion")

/** Until a list has been made, watches end as an expired one does: with an ERROR event inside a 200. */
const expireUntilRelist = (proxy) => {
  const object = { kind: "Status", code: 410, reason: "Expired", message: "too old resource version" }
  proxy.intercept = ({ kind }, response) => {
    if (kind === "watch") return !!response.writeHead(200).end(`${JSON.stringify({ type: "ERROR", object })}\n`)
    proxy.intercept = undefined
  }
}

describe.concurrent("a watch", () => {
  for (const http2 of [true, false]) {
    const over = http2 ? "HTTP/2" : "HTTP/1.1"

    rule(
      `notices a connection that died in silence, and resumes on a new one without a list, over ${over}`,
      function* ({ proxy, put, sees, requests, watching }) {
        yield* watching
        const { metadata } = yield* put("a")
        yield* sees("a")
        proxy.blackhole()
        yield* put("b")
        yield* sees("a", "b")
        expect(requests("GET")).toHaveLength(1)
        expect(Number(versionOf(requests("watch").at(-1)))).toBeGreaterThanOrEqual(Number(metadata.resourceVersion))
        expect(new Set(proxy.requests.map(({ version }) => version))).toEqual(new Set([http2 ? "2.0" : "1.1"]))
      },
      { http2, watchSilence: "1 second" },
    )

    rule(
      `survives a reset and then a hang, over ${over}`,
      function* ({ proxy, put, sees, requests, watching }) {
        yield* watching
        proxy.intercept = () => true
        proxy.reset()
        yield* Effect.zipRight(
          put("a"),
          until(() => expect(requests("watch").length).toBeGreaterThan(1)),
        )
        proxy.intercept = undefined
        yield* sees("a")
        expect(requests("GET")).toHaveLength(1)
      },
      { http2, watchSilence: "1 second" },
    )
  }

  rule(
    "that is only quiet is opened again on the same connection",
    function* ({ proxy, requests, watching }) {
      yield* watching
      yield* until(() => expect(requests("watch").length).toBeGreaterThan(1))
      expect(proxy.connections).toBe(1)
    },
    { watchSilence: "3 seconds" },
  )

  rule(
    "that is healthy outlives the request timeout, and asks for bookmarks",
    function* ({ put, sees, requests, watching }) {
      yield* Effect.all([watching, Effect.sleep("5 seconds"), put("a"), sees("a")])
      expect(requests("watch").map(({ url }) => url.searchParams.get("allowWatchBookmarks"))).toEqual(["true"])
    },
    { requestTimeout: "2 seconds" },
  )

  rule("shows how stale it is", function* ({ proxy, put, sees, watching }) {
    yield* watching
    proxy.blackhole()
    yield* Effect.zipRight(put("a"), Effect.sleep("3 seconds"))
    const stale = yield* metric("infra_watch_staleness_seconds")
    expect(stale).toBeGreaterThan(2.9)
    proxy.reset()
    yield* sees("a")
    expect(yield* metric("infra_watch_staleness_seconds")).toBeLessThan(stale)
  })

  rule(
    "that has expired lists again with no version, repairs adds, changes and deletes, and counts them",
    function* ({ proxy, direct, put, sees, requests, watching }) {
      const [, doomed] = yield* Effect.all([put("changed"), put("deleted"), put("same")])
      yield* watching
      proxy.blackhole()
      yield* Effect.all([put("added"), put("changed", "!"), direct.delete(ConfigMap, doomed)])
      expireUntilRelist(proxy)
      proxy.reset()
      yield* sees("added", "changed!", "same")
      expect(requests("GET").map(versionOf)).toEqual([null, null])
      expect(requests("watch").length).toBeLessThanOrEqual(3)
      expect(yield* metric("infra_watch_missed_changes_total")).toBe(3)
    },
  )

  rule(
    "backs off from a server that answers 410, or closes at once, for ever",
    function* ({ proxy, cached, requests }) {
      proxy.intercept = ({ kind }, response) =>
        kind === "watch" && (requests("watch").length % 2 ? answerStatus(response, 410, "Expired") : !!response.end())
      yield* Effect.zipRight(
        cached,
        until(() => expect(requests("watch").length).toBeGreaterThanOrEqual(3)),
      )
      const [first, second, third] = requests("watch").map(({ at }) => at)
      expect(second - first).toBeGreaterThan(790)
      expect(third - second).toBeGreaterThan(1590)
    },
  )

  rule(
    "takes a 429 with a Status of many lines for a refusal, and waits as told",
    function* ({ proxy, put, sees, cached, requests }) {
      proxy.intercept = ({ kind }, response) =>
        kind === "watch" &&
        requests("watch").length === 1 &&
        answerStatus(response, 429, "TooManyRequests", { details: { retryAfterSeconds: 3 } })
      yield* Effect.all([cached, put("a"), sees("a")])
      const [refused, resumed] = requests("watch")
      expect(resumed.at - refused.at).toBeGreaterThan(2990)
      expect([versionOf(resumed), requests("GET").length]).toEqual([versionOf(refused), 1])
    },
  )

  rule("backs off while it cannot connect, says why, and recovers", function* ({ proxy, kube, put, sees, watching }) {
    yield* watching
    proxy.refusing = true
    proxy.reset()
    yield* Effect.zipRight(put("a"), Effect.sleep("3 seconds"))
    expect(proxy.connections).toBeLessThanOrEqual(3)
    expect(yield* kube.watches).toMatchObject([{ problem: expect.stringContaining("cannot reach") }])
    proxy.refusing = false
    yield* sees("a")
  })

  rule(
    "never shows half a relist, and starts over when a page has expired",
    function* ({ proxy, put, cached, sees, requests, watching }) {
      yield* Effect.all([put("a"), put("b"), put("c"), watching])
      proxy.blackhole()
      yield* Effect.all([put("a", "!"), put("c", "!")])
      const between = []
      proxy.intercept = async ({ kind, url }, response) => {
        if (kind === "watch") return requests("GET").length === 1 && answerStatus(response, 410, "Expired")
        if (url.searchParams.has("limit")) url.searchParams.set("limit", "1")
        if (!url.searchParams.has("continue")) return false
        between.push(await Effect.runPromise(cached))
        return between.length === 2 && answerStatus(response, 410, "Expired")
      }
      proxy.reset()
      yield* sees("a!", "b", "c!")
      expect(between).toEqual(Array(2).fill(["a", "b", "c"]))
      expect(requests("GET").map(({ url }) => url.searchParams.get("limit"))).toEqual([
        "500",
        "500",
        "500",
        "500",
        null,
      ])
    },
  )

  rule(
    "decodes characters that are split across chunks",
    function* ({ proxy, put, cached, sees }) {
      proxy.intercept = (request) => void Object.assign(request, { trickle: true })
      yield* Effect.all([cached, put("a", "thé 茶 🫖"), sees("athé 茶 🫖")])
    },
    { http2: false },
  )
})

describe.concurrent("a request", () => {
  rule("shares one connection with all the others", function* ({ proxy, kube, at, watching }) {
    yield* watching
    yield* Effect.forEach(Array(40).keys(), (i) => kube.create(ConfigMap, { metadata: at(`m${i}`) }), {
      concurrency: 16,
    })
    expect(proxy.connections).toBe(1)
  })

  rule("is repeated after a Retry-After, and not without one", function* ({ proxy, kube, at, requests }) {
    proxy.intercept = (_, response) =>
      requests("POST").length === 1 &&
      answerStatus(response, 429, "TooManyRequests", { headers: { "retry-after": "1" } })
    yield* kube.create(ConfigMap, { metadata: at("a") })
    expect(requests("POST")[1].at - requests("POST")[0].at).toBeGreaterThan(990)
    proxy.intercept = (_, response) => answerStatus(response, 503, "ServiceUnavailable")
    expect([(yield* Effect.flip(kube.create(ConfigMap, { metadata: at("b") }))).code, requests("POST").length]).toEqual(
      [503, 3],
    )
  })

  for (const http2 of [true, false]) {
    rule(
      `whose reply is lost is repeated if it reads, and never if it writes, with http2 ${http2}`,
      function* ({ proxy, kube, at, requests }) {
        proxy.intercept = (request) =>
          void Object.assign(request, { loseReply: requests(request.kind).length === 1 && request.kind !== "DELETE" })
        expect((yield* Effect.flip(kube.create(ConfigMap, { metadata: at("a") })))._tag).toBe("Unreachable")
        const created = yield* kube.live.get(ConfigMap, at("a"))
        expect([requests("POST").length, requests("GET").length]).toEqual([1, 2])
        yield* kube.delete(ConfigMap, { metadata: { ...created.metadata, uid: "another" } })
        expect(yield* kube.live.get(ConfigMap, at("a"))).toEqual(created)
      },
      { http2 },
    )
  }

  rule("does not take a proxy's 404 page for proof that an object is gone", function* ({ proxy, kube, at }) {
    proxy.intercept = (_, response) => !!response.writeHead(404).end("<h1>no route</h1>")
    expect(yield* Effect.flip(kube.live.get(ConfigMap, at("a")))).toMatchObject({ code: 404, reason: "Unknown" })
  })

  rule("with a misspelt field is refused", function* ({ kube, at }) {
    expect((yield* Effect.flip(kube.create(ConfigMap, { metadata: at("a"), dta: {} }))).message).toContain(
      'unknown field "dta"',
    )
  })

  const rotates = (name, userOf) => {
    const token = file("first\n")
    rule(
      `picks up a rotated token from ${name} when the old one is refused`,
      function* ({ proxy, kube, at }) {
        yield* kube.live.get(ConfigMap, at("a"))
        writeFileSync(token, "second\n")
        proxy.intercept = ({ headers }, response) =>
          headers.authorization !== "Bearer second" && answerStatus(response, 401, "Unauthorized")
        yield* kube.create(ConfigMap, { metadata: at("a") })
        expect(proxy.requests.map(({ headers }) => headers.authorization)).toEqual([
          "Bearer first",
          "Bearer first",
          "Bearer second",
        ])
      },
      { user: userOf(token) },
    )
  }
  rotates("a file", (tokenFile) => ({ tokenFile }))
  rotates("an exec plugin", (path) => {
    const plugin =
      "console.log(JSON.stringify({status: {token: fs.readFileSync(process.argv[1], 'utf8').trim(), expirationTimestamp: '2999-01-01T00:00:00Z'}}))"
    return {
      exec: { apiVersion: "client.authentication.k8s.io/v1", command: process.execPath, args: ["-e", plugin, path] },
    }
  })
})

describe.concurrent("a controller", () => {
  const finalizer = "test.example.com/hold"

  rule(
    "reads its own writes while its watch is behind, and so meets no conflict",
    function* ({ proxy, put, direct, at, requests }) {
      yield* put("a", "0")
      proxy.intercept = ({ kind }) => kind === "watch"
      const counter = Controller.plain(ConfigMap, {
        reconcile: (map, run) =>
          Effect.gen(function* () {
            if (map.data.value === "20") return
            yield* (yield* Kube).patch(ConfigMap, map, { data: { value: `${Number(map.data.value) + 1}` } })
            yield* run.recheck(0)
          }),
      })
      yield* Effect.forkScoped(Controller.run([counter]))
      yield* until(async () =>
        expect((await Effect.runPromise(direct.live.get(ConfigMap, at("a")))).data.value).toBe("20"),
      )
      expect(requests("PATCH")).toHaveLength(20)
    },
  )

  rule(
    "stops although its watch and its calls hang, and the next one finishes the deletion",
    function* ({ proxy, connect, direct, at, requests }) {
      yield* direct.delete(
        ConfigMap,
        yield* direct.create(ConfigMap, { metadata: { ...at("a"), finalizers: [finalizer] } }),
      )
      const releaser = Controller.plain(ConfigMap, {
        permissions: [Rbac.write(ConfigMap)],
        reconcile: (map) =>
          Effect.flatMap(Kube, (kube) => kube.patch(ConfigMap, map, { metadata: { finalizers: [] } })),
      })
      const process = Effect.scoped(Effect.provideServiceEffect(Controller.run([releaser]), Kube, connect))
      proxy.intercept = ({ kind }) => kind !== "GET"
      const first = yield* Effect.fork(process)
      yield* until(() => expect(requests("PATCH")).toHaveLength(1))
      proxy.blackhole()
      yield* Fiber.interrupt(first)
      expect(yield* direct.live.get(ConfigMap, at("a"))).toBeDefined()
      proxy.intercept = undefined
      yield* Effect.forkScoped(process)
      yield* until(async () => expect(await Effect.runPromise(direct.live.get(ConfigMap, at("a")))).toBeUndefined())
    },
    { requestTimeout: "1 hour", watchSilence: "1 hour" },
  )
})

describe.concurrent("an election", () => {
  const timing = { name: "lock", leaseDuration: "9 seconds", renewDeadline: "8 seconds", retryPeriod: "300 millis" }
  const reaches = (election, _tag) => until(() => expect(Effect.runSync(election.state)).toMatchObject({ _tag }))

  rule(
    "keeps the lease through a hung request on a dead connection, and hands it over on exit",
    function* ({ proxy, direct, namespace, requests }) {
      const election = yield* Election.make({ ...timing, namespace })
      const leading = yield* Effect.forkScoped(election.lead(Effect.never))
      yield* reaches(election, "Leading")
      const rival = yield* Effect.provideService(Election.make({ ...timing, namespace }), Kube, direct)
      yield* Effect.forkScoped(rival.lead(Effect.never))
      proxy.blackhole()
      const before = requests("PATCH").length
      yield* until(() => expect(requests("PATCH").length).toBeGreaterThan(before + 15))
      expect([yield* election.state, yield* rival.state]).toEqual([
        { _tag: "Leading" },
        { _tag: "Standby", leader: election.identity },
      ])
      yield* Effect.zipRight(Fiber.interrupt(leading), reaches(rival, "Leading"))
    },
  )

  rule("says that it cannot reach the Lease, which is not standing by", function* ({ proxy, namespace }) {
    proxy.refusing = true
    const election = yield* Election.make({ ...timing, namespace })
    yield* Effect.zipRight(Effect.forkScoped(election.lead(Effect.never)), reaches(election, "Unreachable"))
    expect(yield* (yield* Metrics).scrape).toContain('infra_leader_election_lease_reachable{name="lock"} 0')
    proxy.refusing = false
    yield* reaches(election, "Leading")
  })
})
