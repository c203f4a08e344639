import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http"
import { pipeline } from "node:stream/promises"
import { Effect, Predicate, Record as Records } from "effect"
import { Refusal } from "../http/Refusal.js"

const only = (names: ReadonlyArray<string>) => (headers: IncomingHttpHeaders) =>
  Records.filter(Object.fromEntries(names.map((name) => [name, headers[name]])), Predicate.isString)

/** No credential, cookie or routing header gets through in either direction. */
export const passedOn: (headers: IncomingHttpHeaders) => Record<string, string> = only([
  "accept",
  "accept-encoding",
  "content-type",
])
const passedBack = only(["content-type", "content-length", "content-encoding"])

/** All Clusters share our origin, and an answer may be a tenant's making. */
const inert = { "x-content-type-options": "nosniff", "content-security-policy": "sandbox", "cache-control": "no-store" }

const silenceMillis = 30_000

/** Streams the answer to the caller, no faster than that reads. */
export const relay = (
  answer: IncomingMessage,
  response: ServerResponse,
  count: (bytes: number) => void,
): Effect.Effect<void, Refusal> =>
  Effect.tryPromise({
    try: (signal) => {
      response.writeHead(answer.statusCode ?? 502, { ...passedBack(answer.headers), ...inert }).flushHeaders()
      const silence = setTimeout(() => answer.destroy(new Error("silence")), silenceMillis)
      answer.on("data", ({ length }: Buffer) => {
        silence.refresh()
        count(length)
      })
      return pipeline(answer, response, { signal }).finally(() => clearTimeout(silence))
    },
    catch: () => new Refusal({ code: 502, reason: "CutShort", message: "the answer was cut short" }),
  })
