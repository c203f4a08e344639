import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { request } from "node:https"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { it } from "@effect/vitest"
import { Metrics } from "@infra/core"
import { routesOf, serve } from "@infra/webhooks"
import { Effect, Logger, LogLevel, TestClock } from "effect"
import jsonPatch from "fast-json-patch"
import { expect } from "vitest"
import { newAuthority, newServer } from "../../core/src/controllers/cluster/Certificates.js"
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
      const port = yield* serve(routes, { address: { host: "127.0.0.1", port: 0 }, certDir })
      const post = (path, body, type = "application/json") =>
        Effect.async((resume) => {
          const options = {
            host: "127.0.0.1",
            port,
            path: `${path}?timeout=10s`,
            method: "POST",
            headers: { "content-type": type },
          }
          request(
            { ...options, agent: false, ca: authority.certificate, servername: "webhook.test" },
            async (answer) => {
              const served = answer.socket.getPeerCertificate().subject.CN
              resume(Effect.succeed({ served, ...JSON.parse(Buffer.concat(await answer.toArray())).response }))
            },
          )
            .on("error", (error) => resume(Effect.fail(error)))
            .end(body)
        })
      yield* Effect.gen(() => story({ post, install }))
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
