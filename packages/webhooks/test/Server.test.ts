import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { request } from "node:https"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { it } from "@effect/vitest"
import { Metrics } from "@infra/core"
import { Audit } from "@infra/core/internal"
import { routesOf, serve } from "@infra/webhooks"
import { Effect, Fiber, Logger, LogLevel, TestClock } from "effect"
import jsonPatch from "fast-json-patch"
import { expect } from "vitest"
import { newAuthority, newServer } from "../../core/test/support/Certificates.js"
import { Gadget } from "../../core/test/support/KubeContract.js"

const authority = await Effect.runPromise(newAuthority("test"))
const pairFor = (name) => Effect.runPromise(newServer(authority, [name, "webhook.test"]))
const [first, second] = [await pairFor("first"), await pairFor("second")]

const routes = routesOf(Gadget, {
  defaults: ({ spec }) =>
    Effect.succeed({ metadata: { labels: { "a.b/c": "d" } }, spec: { colour: spec.colour ?? "red" } }),
  validate: ({ spec }) =>
    spec.size === 13
      ? Effect.die("unlucky")
      : Effect.succeed({
          faults: spec.size > 9 ? [{ field: "spec.size", value: spec.size, problem: "must be at most 9" }] : [],
        }),
})
const [mutate, validate] = routes.map(({ path }) => path)

const review = (object, more = {}) =>
  JSON.stringify({
    apiVersion: "admission.k8s.io/v1",
    kind: "AdmissionReview",
    request: { uid: "u", operation: "CREATE", object, ...more },
  })
const gadget = (size, metadata = {}) => ({ metadata: { name: "a", ...metadata }, spec: { size } })

const rule = (name, story) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      const certDir = yield* Effect.acquireRelease(
        Effect.sync(() => mkdtempSync(join(tmpdir(), "infra-certs-"))),
        (dir) => Effect.sync(() => rmSync(dir, { recursive: true })),
      )
      const install = (name, text) => writeFileSync(join(certDir, name), text)
      install("tls.crt", first.certificate)
      install("tls.key", first.key)
      const audited = []
      const port = yield* Effect.provideService(
        serve(routes, { address: { host: "127.0.0.1", port: 0 }, certDir }),
        Audit.Audit,
        { record: (entry) => Effect.sync(() => audited.push(entry)) },
      )
      /** `body` is the text to send, or a function that writes to the request. */
      const post = (path, body, type = "application/json") =>
        Effect.async((resume) => {
          const options = {
            host: "127.0.0.1",
            port,
            path: `${path}?timeout=10s`,
            method: "POST",
            headers: { "content-type": type },
          }
          const sent = request(
            { ...options, agent: false, ca: authority.certificate, servername: "webhook.test" },
            async (answer) => {
              const served = answer.socket.getPeerCertificate().subject.CN
              resume(Effect.succeed({ served, ...JSON.parse(Buffer.concat(await answer.toArray())).response }))
            },
          ).on("error", (error) => resume(Effect.fail(error)))
          if (typeof body === "function") body(sent)
          else sent.end(body)
        })
      yield* Effect.gen(() => story({ post, install, audited }))
    }).pipe(Effect.provide(Metrics.layer), Logger.withMinimumLogLevel(LogLevel.None)),
  )

rule(
  "a patch adds defaults, keeps fields that the schema does not know, and is left out when there is none",
  function* ({ post }) {
    const object = { ...gadget(1), spec: { size: 1, future: true } }
    const { uid, patch, patchType } = yield* post(mutate, review(object))
    const patched = jsonPatch.applyPatch(object, JSON.parse(Buffer.from(patch, "base64"))).newDocument
    expect([uid, patchType, patched]).toEqual([
      "u",
      "JSONPatch",
      { metadata: { name: "a", labels: { "a.b/c": "d" } }, spec: { size: 1, future: true, colour: "red" } },
    ])
    expect(yield* post(mutate, review(patched))).toEqual({ served: "first", uid: "u", allowed: true })
  },
)

rule("a refusal is a 422 with its causes, and never blocks the removal of a finalizer", function* ({ post }) {
  expect((yield* post(validate, review(gadget(10)))).status).toMatchObject({
    code: 422,
    details: { causes: [{ field: "spec.size" }] },
  })
  const leaving = gadget(10, { deletionTimestamp: "2030-01-01T00:00:00Z" })
  for (const path of [mutate, validate]) {
    expect(yield* post(path, review(leaving, { operation: "UPDATE", oldObject: leaving }))).toEqual({
      served: "first",
      uid: "u",
      allowed: true,
    })
  }
})

rule("bad requests and bugs are refused, counted, and harm no later request", function* ({ post }) {
  const answers = yield* Effect.all([
    post(validate, "{"),
    post(validate, review(gadget(1)), "text/plain"),
    post(validate, review(gadget(1), { operation: "SHRUG" })),
    post(validate, review(gadget(1)).padEnd(7 << 20)),
    post(validate, review(gadget(13))),
    post(validate, review(gadget(1))),
  ])
  expect(answers.map(({ status }) => status?.code)).toEqual([400, 400, 400, 413, 500, undefined])
  const metrics = yield* (yield* Metrics).scrape
  expect(metrics).toContain("controller_runtime_webhook_panics_total 1")
  expect(metrics).toContain(`controller_runtime_webhook_requests_total{webhook="${mutate}",code="500"} 0`)
  expect(metrics).toMatch(new RegExp(`webhook_requests_total\\{webhook="${validate}",code="200"\\} [56]`))
})

const nested = (depth) =>
  review(gadget(1), { options: "here" }).replace('"here"', "[".repeat(depth) + "]".repeat(depth))

for (const [what, body, code] of [
  ["an empty body", "", 400],
  ["a review without a request", '{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}', 400],
  ["a review whose object is a list", review([]), 400],
  ["a body over 7 MiB that has not ended", (sent) => sent.write(" ".repeat(8 << 20)), 413],
  ["nesting a million deep", nested(1e6), 400],
]) {
  rule(`${what} is refused, and the next request is served`, function* ({ post }) {
    expect(yield* post(mutate, body)).toMatchObject({ allowed: false, status: { code } })
    expect((yield* post(mutate, nested(100))).allowed).toBe(true)
  })
}

rule("brackets in a string are no nesting", function* ({ post }) {
  const annotations = { note: `\\"${"[{".repeat(1000)}` }
  expect((yield* post(validate, review(gadget(1, { annotations })))).allowed).toBe(true)
})

rule("a slow sender delays nobody, and is refused after five seconds", function* ({ post }) {
  const slow = yield* Effect.fork(post(mutate, (sent) => sent.write("{")))
  const { scrape } = yield* Metrics
  do expect((yield* post(validate, review(gadget(1)))).allowed).toBe(true)
  while (!(yield* scrape).includes(`requests_in_flight{webhook="${mutate}"} 1`))
  yield* TestClock.adjust("5 seconds")
  expect(yield* Fiber.join(slow)).toMatchObject({ allowed: false, status: { code: 408 } })
  expect((yield* post(validate, review(gadget(1)))).allowed).toBe(true)
})

rule("each slow sender has five seconds of its own", function* ({ post }) {
  const { scrape } = yield* Metrics
  const senders = []
  const begin = Effect.gen(function* () {
    const answer = yield* Effect.fork(post(mutate, (sent) => senders.push(sent) && sent.write(" ")))
    do yield* post(validate, review(gadget(1)))
    while (!(yield* scrape).includes(`requests_in_flight{webhook="${mutate}"} ${senders.length}`))
    return answer
  })
  const early = yield* begin
  yield* TestClock.adjust("3 seconds")
  const [inTime, late] = [yield* begin, yield* begin]
  yield* TestClock.adjust("4999 millis")
  expect((yield* Fiber.join(early)).status.code).toBe(408)
  senders[1].end(review(gadget(1)))
  expect((yield* Fiber.join(inTime)).allowed).toBe(true)
  yield* TestClock.adjust("1 millis")
  expect((yield* Fiber.join(late)).status.code).toBe(408)
})

rule("each decision is audited with who asked for what, and without any value", function* ({ post, audited }) {
  const asked = { name: "a", namespace: "shop", dryRun: true, userInfo: { username: "ada", groups: ["dba"] } }
  yield* post(mutate, review(gadget(1), asked))
  yield* post(validate, review(gadget(1), asked))
  yield* post(validate, review(gadget(31337), asked))
  yield* post(validate, "{")
  expect(audited.map(({ verdict }) => verdict)).toEqual(["patched", "allowed", "denied", "denied"])
  expect(audited[2]).toEqual({
    audit: "admission",
    webhook: validate,
    requestID: "u",
    user: "ada",
    groups: ["dba"],
    action: "CREATE",
    object: { kind: "Gadget", namespace: "shop", name: "a" },
    dryRun: true,
    verdict: "denied",
    code: 422,
    fields: ["spec.size"],
  })
})

rule("an object with very many values is refused before it is decoded", function* ({ post }) {
  const { status } = yield* post(mutate, review({ ...gadget(1), spec: { size: 1, note: Array(400_000).fill({}) } }))
  expect(status).toMatchObject({ code: 400, message: expect.stringContaining("more than 50000 values") })
  expect((yield* post(validate, review(gadget(1)))).allowed).toBe(true)
})

rule(
  "a new certificate is served with no leadership, and a half-replaced pair leaves the old one",
  function* ({ post, install }) {
    const { scrape } = yield* Metrics
    const servedAfterRead = (reads) =>
      Effect.gen(function* () {
        while (!(yield* scrape).includes(`certwatcher_read_certificate_total ${reads}`))
          yield* TestClock.adjust("1 second")
        return (yield* post(validate, review(gadget(1)))).served
      })
    install("tls.crt", second.certificate)
    expect(yield* servedAfterRead(2)).toBe("first")
    install("tls.key", second.key)
    expect(yield* servedAfterRead(3)).toBe("second")
    expect(yield* scrape).toContain("certwatcher_read_certificate_errors_total 1")
  },
)
