import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http"
import { pipeline, type Readable } from "node:stream"
import { promisify } from "node:util"
import * as zlib from "node:zlib"
import { Effect } from "effect"
import { ignore } from "../net/Sockets.js"
import type { Refusal } from "../Refusal.js"
import type { Answer } from "./Sql.js"

export interface Reply {
  readonly status: number
  readonly headers?: OutgoingHttpHeaders
  readonly body?: string
  /** In place of `body`: bytes that `headers` describe already. */
  readonly stream?: Readable
}

const gzip = promisify(zlib.gzip)
const worthCompressing = 4096

/** Any page may call, since it must bring the password itself: no cookie or cached login counts here. */
const always = {
  "access-control-allow-origin": "*",
  "access-control-expose-headers": "TiDB-Session, X-Debug-Trace-Id, Content-Encoding",
  "cache-control": "no-store",
}

export const preflight: Reply = {
  status: 204,
  headers: {
    "access-control-allow-methods": "POST",
    "access-control-allow-headers":
      "Authorization, Content-Type, User-Agent, Cache-Control, Pragma, X-Debug-Trace-Id, " +
      "TiDB-Database, TiDB-Session, TiDB-Isolation-Level, TiDB-Stateful-Action",
    "access-control-max-age": "7200",
  },
}

export const ofAnswer = ({ session, body }: Answer): Reply => ({
  status: 200,
  headers: { "tidb-session": session },
  body,
})

export const ofRefusal = ({ status, message, code }: Refusal): Reply => ({
  status,
  headers: status === 405 ? { allow: "POST, OPTIONS" } : {},
  body: JSON.stringify({ message, code }),
})

export const send = (request: IncomingMessage, response: ServerResponse, reply: Reply): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { status, headers, body = "", stream } = reply
    const { "x-debug-trace-id": trace, "accept-encoding": accepted = "" } = request.headers
    const compress = body.length >= worthCompressing && /\bgzip\b(?!;q=0(\.0*)?\s*(,|$))/.test(accepted)
    const bytes = compress ? yield* Effect.promise(() => gzip(body, { level: 1 })) : Buffer.from(body)
    response.writeHead(status, {
      ...always,
      ...headers,
      ...(trace && { "x-debug-trace-id": trace }),
      ...(body && { "content-type": "application/json", "content-length": bytes.length }),
      ...(compress && { "content-encoding": "gzip" }),
    })
    if (stream) pipeline(stream, response, ignore)
    else response.end(bytes)
  })
