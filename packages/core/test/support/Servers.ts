import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { Effect, FiberRef, HashSet, Logger, Schedule } from "effect"

/** An HTTP server on loopback. `answer` gives `{ status, headers, body }`, or nothing to leave the request hanging. */
export const serve = (answer) =>
  Effect.gen(function* () {
    const requests = []
    const server = createServer(async (incoming, response) => {
      const { method, url, headers } = incoming
      const request = { method, url, headers, body: await text(incoming) }
      requests.push(request)
      const reply = answer(request)
      if (!reply) return
      response.writeHead(reply.status, reply.headers)
      response.end(typeof reply.body === "string" ? reply.body : JSON.stringify(reply.body))
    })
    yield* Effect.acquireRelease(
      Effect.async((resume) => void server.listen(0, "127.0.0.1", () => resume(Effect.void))),
      () => Effect.sync(() => server.close().closeAllConnections()),
    )
    return { url: `http://127.0.0.1:${server.address().port}`, requests }
  })

/** Waits, in real time, until `check` gives true. */
export const until = (check) =>
  Effect.retry(
    Effect.filterOrFail(check, Boolean, () => new Error("it never came true")),
    { schedule: Schedule.spaced("10 millis"), times: 3000 },
  )

/** Collects what is logged in the rest of the scope. */
export const captureLog = Effect.gen(function* () {
  const lines = []
  const logger = Logger.map(Logger.logfmtLogger, (line) => void lines.push(line))
  yield* Effect.locallyScoped(FiberRef.currentLoggers, HashSet.make(logger))
  return lines
})
