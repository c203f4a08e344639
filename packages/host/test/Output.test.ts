import { mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { it } from "@effect/vitest"
import { CloudError, Listener } from "@infra/core"
import { Audit } from "@infra/core/internal"
import { Cause, Effect, Fiber } from "effect"
import { expect, test } from "vitest"
import * as AuditLog from "../src/AuditLog.js"
import * as Logging from "../src/Logging.js"
import * as Tracing from "../src/Tracing.js"

const reconcile = { controller: "cluster", namespace: "shop", name: "orders", reconcileID: "r1" }

const logOf = (flags, isTTY = false) => {
  const lines = []
  Effect.all([
    Effect.logDebug("quiet"),
    Effect.logWarning("two\nlines"),
    Effect.logError("bug", Cause.die("boom")),
  ]).pipe(
    Effect.annotateLogs(reconcile),
    Effect.provide(Logging.layer(flags, { isTTY, write: (line) => lines.push(line) })),
    Effect.runSync,
  )
  return lines
}

test("the log is flat JSON, one line for each entry", () => {
  const [warning, error, ...more] = logOf({})
  const { time } = JSON.parse(warning)
  expect(warning).toBe(`${JSON.stringify({ time, level: "warn", message: "two\nlines", ...reconcile })}\n`)
  expect([JSON.parse(error).error, more]).toEqual([expect.stringContaining("boom"), []])
})

test("a terminal gets text, and the flags choose the level and the form", () => {
  const text = /^[\d:.]{12} DEBUG quiet controller=cluster namespace=shop name=orders reconcileID=r1\n$/
  expect(logOf({ "log-level": "debug" }, true)[0]).toMatch(text)
  expect(logOf({ "zap-devel": true })[0]).toMatch(text)
  expect(
    logOf({ "zap-encoder": "json", "zap-log-level": "error" }, true).map((line) => JSON.parse(line).message),
  ).toEqual(["bug"])
})

it.scoped("an audit entry waits for the log to open, and follows its rotation", (context) =>
  Effect.gen(function* () {
    const dir = mkdtempSync(join(tmpdir(), "infra-audit-"))
    context.onTestFinished(() => rmSync(dir, { recursive: true }))
    const { layer, open } = yield* AuditLog.make(join(dir, "log"))
    const record = (action) => Audit.record({ action }).pipe(Effect.annotateLogs(reconcile), Effect.provide(layer))
    const early = yield* Effect.fork(record("early"))
    yield* Effect.yieldNow()
    yield* open
    yield* Fiber.join(early)
    renameSync(join(dir, "log"), join(dir, "old"))
    yield* record("late")
    expect(["old", "log"].map((name) => JSON.parse(readFileSync(join(dir, name), "utf8")))).toEqual(
      ["early", "late"].map((action) => ({ time: "1970-01-01T00:00:00.000Z", action, by: reconcile })),
    )
  }),
)

it.scopedLive("an exported span has an error's message, but not its cause nor a defect's text", () =>
  Effect.gen(function* () {
    let exported = ""
    const collector = createServer(async (request, response) => {
      exported += Buffer.concat(await request.toArray())
      response.end("{}")
    })
    const port = yield* Listener.listen(collector, { host: "127.0.0.1", port: 0 })
    const failures = [
      new CloudError({ kind: "Denied", message: "no entry", cause: new Error("s3cret") }),
      Effect.die("s3cret"),
    ]
    yield* Effect.forEach(failures, (failure) => Effect.exit(Effect.withSpan(failure, "call"))).pipe(
      Effect.provide(Tracing.layer({ installation: "test", tracing: { endpoint: `http://127.0.0.1:${port}/` } })),
    )
    const { spans } = JSON.parse(exported).resourceSpans[0].scopeSpans[0]
    expect(spans.map(({ status }) => status.message)).toEqual(["no entry", "hit a bug; see the log"])
    expect(exported).not.toContain("s3cret")
  }),
)
