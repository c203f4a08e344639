import { type Duration, Effect, Layer, Redacted, Schema } from "effect"
import { checkWriteGuard } from "../../kube/Api.js"
import {
  Infrastructure,
  Observability,
  type ObservabilityAgent,
  ObservabilityError,
} from "../../ports/Observability.js"
import * as Http from "../Http.js"
import { SetupError } from "../SetupError.js"
import * as Tokens from "./Tokens.js"

export interface ObservabilityServiceOptions {
  /** The service's base URL. */
  readonly url: string
  /** With Auth0, `https://<domain>/oauth/token`. */
  readonly tokenUrl: string
  readonly clientId: string
  readonly clientSecret: Redacted.Redacted<string>
  /** The service's identifier at the issuer. */
  readonly audience: string
  /** For each request. Default: 5 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

export const collectionPath = "/v1/infrastructure"

/** The body of the service's own 404. A proxy's 404 must not pass for proof that nothing is left. */
export const Absence = Schema.Struct({ code: Schema.Literal("NotFound") })

const failure = (why: string) => new ObservabilityError({ message: `Cannot use the observability service: ${why}` })

const isAbsence = (reply: Http.Reply) => reply.status === 404 && Http.decoded(Absence, reply) !== undefined

const accepted = (reply: Http.Reply) =>
  reply.status >= 200 && reply.status < 300 ? Effect.void : failure(`it answered ${reply.status}`)

const infrastructureOf = (reply: Http.Reply) =>
  Effect.gen(function* () {
    yield* accepted(reply)
    return Http.decoded(Infrastructure, reply) ?? (yield* failure("its answer has no known state"))
  })

const agentOf = (base: URL, tokens: Tokens.Tokens, timeout: Duration.DurationInput): ObservabilityAgent => {
  const call = (method: Http.Request["method"], id: string, json?: unknown) => {
    const url = Http.below(base, `${collectionPath}/${encodeURIComponent(id)}`)
    const send = (token: Redacted.Redacted<string>) =>
      Effect.zipRight(
        // For each attempt, since the lease can run out while a token is being fetched.
        method === "GET" ? Effect.void : checkWriteGuard,
        Http.send({ method, url, json, timeout, headers: { authorization: `Bearer ${Redacted.value(token)}` } }),
      )
    return Effect.gen(function* () {
      const token = yield* tokens.current
      const reply = yield* send(token)
      return reply.status === 401 ? yield* send(yield* tokens.replace(token)) : reply
    }).pipe(Effect.mapError((error) => (error._tag === "NotLeader" ? error : failure(error.message))))
  }
  return {
    get: (id) =>
      Effect.flatMap(call("GET", id), (reply) =>
        isAbsence(reply) ? Effect.succeed(undefined) : infrastructureOf(reply),
      ),
    create: (target) => Effect.flatMap(call("PUT", target.id, target), infrastructureOf),
    delete: (id) => Effect.flatMap(call("DELETE", id), (reply) => (isAbsence(reply) ? Effect.void : accepted(reply))),
  }
}

/**
 * An agent that calls an HTTP service, with a token that is first fetched at start. Credentials that are empty or
 * refused are an error. An issuer that is down is not, since databases must be managed meanwhile.
 */
export const layer = (options: ObservabilityServiceOptions): Layer.Layer<Observability, SetupError> =>
  Layer.effect(
    Observability,
    Effect.gen(function* () {
      const { clientId, clientSecret, audience, timeout = Http.defaultTimeout } = options
      const required = { "client id": clientId, "client secret": Redacted.value(clientSecret), audience }
      const empty = Object.entries(required).flatMap(([name, value]) => (value.trim() === "" ? name : []))
      if (empty.length > 0) {
        return yield* new SetupError({ message: `the observability agent has no ${empty.join(" and no ")}` })
      }
      const base = yield* Http.urlOf("the observability service's URL", options.url)
      const tokenUrl = yield* Http.urlOf("the observability agent's token URL", options.tokenUrl)
      const tokens = yield* Tokens.make({ tokenUrl, clientId, clientSecret, audience, timeout })
      yield* Effect.catchAll(tokens.current, ({ message, refused }) =>
        refused
          ? new SetupError({ message: `the observability agent got ${message}; check its credentials and audience` })
          : Effect.logWarning(`The observability agent will try again, having got ${message}`),
      )
      return { agent: agentOf(base, tokens, timeout) }
    }),
  )
