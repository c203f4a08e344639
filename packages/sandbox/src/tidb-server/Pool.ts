/** The calls under `/tidb-pool/`, which check no method. */

import { Deferred, Effect, Option, Schema } from "effect"
import type { Call } from "../shoot/Process.js"
import { json, type Reply, text } from "../system/Http.js"
import { type Life, terminated } from "./Life.js"

const { Boolean: Flag, NonNegativeInt, String: Text, Struct, optional } = Schema

const decodeRequest = Schema.decodeUnknownOption(
  Schema.parseJson(
    Struct({
      keyspace_name: Schema.NonEmptyString,
      export_id: optional(Text),
      max_idle_seconds: optional(NonNegativeInt),
      run_auto_analyze: optional(Flag),
      tidb_enable_ddl: optional(Flag),
    }),
  ),
)

const status = ({ keyspace }: Life) => json(200, { state: keyspace ? "activated" : "standby", keyspace_name: keyspace })

const activate = Effect.fnUntraced(function* (life: Life, { body, hungUp }: Call, timeoutSeconds: number) {
  const request = Option.getOrUndefined(decodeRequest(body))
  if (!request) return text(400, "")
  if (life.isStopping) return text(503, "server is going to shutdown")
  if (life.keyspace && life.keyspace !== request.keyspace_name) return text(412, "server is not in standby mode")
  if (!life.keyspace) life.maxIdleSeconds = request.max_idle_seconds || life.maxIdleSeconds
  life.keyspace = request.keyspace_name
  yield* Deferred.succeed(life.activated, undefined)
  if (life.relay) return status(life)

  const started = Effect.match(life.started, {
    onSuccess: () => status(life),
    onFailure: ({ message }) => text(500, message),
  })
  const givenUp = Effect.race(hungUp, timeoutSeconds ? Effect.sleep(timeoutSeconds * 1000) : Effect.never)
  const reply = yield* Effect.race(started, Effect.as(givenUp, text(408, "timeout waiting for activation")))
  if (reply.status === 408) yield* Deferred.succeed(life.exit, terminated)
  return reply
})

const truth = /^(|[01tTfF]|true|True|TRUE|false|False|FALSE)$/
const duration = /^(\d*|(\d+(\.\d+)?(ns|us|ms|s|m|h))+)$/
const exitOptions = { graceful: truth, wait: duration, skip_auto_id_owner: truth, need_mgr_free: truth }

/** The options are checked, but only the closed edition acts on them: the stop is always forced. */
const exit = Effect.fnUntraced(function* (life: Life, { url: { searchParams } }: Call) {
  const remote = searchParams.get("keyspace") ?? ""
  if (remote !== life.keyspace) return json(412, { remote, local: life.keyspace })
  const invalid = Object.entries(exitOptions).find(([name, form]) => !form.test(searchParams.get(name) ?? ""))
  if (invalid) return text(400, `invalid ${invalid[0]}\n`)
  life.isStopping = true
  yield* Deferred.succeed(life.exit, 0)
  return text(200, "")
})

/** Undefined for any other call. */
export const answer = (life: Life, call: Call, timeoutSeconds: number): Effect.Effect<Reply> | undefined => {
  const { pathname } = call.url
  if (pathname === "/tidb-pool/status") return Effect.succeed(status(life))
  if (pathname === "/tidb-pool/activate") return activate(life, call, timeoutSeconds)
  return pathname === "/tidb-pool/exit" ? exit(life, call) : undefined
}
