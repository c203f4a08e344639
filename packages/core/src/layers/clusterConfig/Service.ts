import { type Duration, Effect, Layer, Redacted, Schema } from "effect"
import { ClusterConfig } from "../../ports/ClusterConfig.js"
import * as Http from "../Http.js"
import { SetupError } from "../SetupError.js"
import * as Documents from "./Documents.js"
import * as Latest from "./Latest.js"

export interface ClusterConfigServiceOptions {
  /** The service's base URL. */
  readonly url: string
  /** Sent as a bearer token. */
  readonly token?: Redacted.Redacted<string> | undefined
  /** How often the service is asked, however many clusters there are. Default: 30 seconds. */
  readonly interval?: Duration.DurationInput | undefined
  /** For each request. Default: 5 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

/**
 * Config from an HTTP service. An outage keeps the last good answer. One at start is no error, since there is other
 * work to do: those who ask are `Waiting` until the first answer comes.
 */
export const layer = (options: ClusterConfigServiceOptions): Layer.Layer<ClusterConfig, SetupError> =>
  Layer.scoped(
    ClusterConfig,
    Effect.gen(function* () {
      const { token, interval = "30 seconds", timeout = Http.defaultTimeout } = options
      const url = Http.below(yield* Http.urlOf("the config service's URL", options.url), Documents.servicePath)
      if (token && !Http.bearerPattern.test(Redacted.value(token))) {
        return yield* new SetupError({ message: "the config service's token is empty, or has a space or line break" })
      }
      const latest = Latest.make()
      let etag: string | null = null

      const refresh = Effect.gen(function* () {
        const headers = {
          ...(token ? { authorization: `Bearer ${Redacted.value(token)}` } : {}),
          ...(etag ? { "if-none-match": etag } : {}),
        }
        const request = Http.send({ method: "GET", url, headers, timeout, maxBytes: Documents.maxBytes })
        const reply = yield* Effect.mapError(request, ({ message }) => message)
        if (reply.status === 304 && etag) return
        if (reply.status !== 200) return yield* Effect.fail(`it answered ${reply.status}`)
        const json = Http.decoded(Schema.Object, reply)
        if (!json) return yield* Effect.fail("its answer is not a JSON object")
        yield* latest.publish(yield* Documents.decode(json))
        // Only now, or a 304 would vouch for a document that was refused.
        etag = reply.headers.get("etag")
      })
      return { ...latest, refresh: yield* Latest.poll(`the config service at ${url}`, interval, refresh) }
    }),
  )
