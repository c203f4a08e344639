import { Clock, Data, type Duration, Effect, Redacted, Schema } from "effect"
import * as Http from "../Http.js"

class NoToken extends Data.TaggedError("NoToken")<{
  readonly message: string
  /** The issuer said no, so time will not help. */
  readonly refused: boolean
}> {}

interface Client {
  readonly tokenUrl: URL
  readonly clientId: string
  readonly clientSecret: Redacted.Redacted<string>
  readonly audience: string
  readonly timeout: Duration.DurationInput
}

type Token = Redacted.Redacted<string>

/** Access tokens by the client credentials grant. Callers share one token, and one request for the next. */
export interface Tokens {
  readonly current: Effect.Effect<Token, NoToken>
  /** Another in place of one that was rejected. */
  readonly replace: (rejected: Token) => Effect.Effect<Token, NoToken>
}

const Grant = Schema.Struct({
  access_token: Schema.Redacted(Schema.String.pipe(Schema.pattern(Http.bearerPattern))),
  expires_in: Schema.Positive,
})

/** The share of a token's life after which the next is fetched. */
const refreshShare = 0.8
const retryMillis = 30_000

const request = ({ tokenUrl, clientId, clientSecret, audience, timeout }: Client) =>
  Effect.gen(function* () {
    const failure = (why: string, refused = false) =>
      new NoToken({ message: `no token from ${tokenUrl.origin}: ${why}`, refused })
    const now = yield* Clock.currentTimeMillis
    const secret = Redacted.value(clientSecret)
    const json = { grant_type: "client_credentials", client_id: clientId, client_secret: secret, audience }
    const reply = yield* Effect.mapError(Http.send({ method: "POST", url: tokenUrl, json, timeout }), ({ message }) =>
      failure(message),
    )
    const { status } = reply
    if (status !== 200) return yield* failure(`it answered ${status}`, status < 500 && ![408, 429].includes(status))
    const grant = Http.decoded(Grant, reply)
    if (!grant) return yield* failure("its answer has no usable access_token and expires_in")
    const life = grant.expires_in * 1000
    return { token: grant.access_token, refreshAt: now + life * refreshShare, expiresAt: now + life }
  })

export const make = (client: Client): Effect.Effect<Tokens> =>
  Effect.map(Effect.makeSemaphore(1), (lock) => {
    let held: Effect.Effect.Success<ReturnType<typeof request>> | undefined
    const obtain = (rejected?: Token) =>
      Effect.gen(function* () {
        if (held?.token === rejected) held = undefined
        const now = yield* Clock.currentTimeMillis
        if (held && now < held.refreshAt) return held.token
        const stillValid = held && now < held.expiresAt ? held : undefined
        // Callers queue behind a request, so after one has failed they must not each make another.
        const postponed = (old: NonNullable<typeof held>) =>
          Effect.map(Clock.currentTimeMillis, (later) => ({
            ...old,
            refreshAt: Math.min(later + retryMillis, old.expiresAt),
          }))
        held = yield* Effect.catchAll(request(client), (error) => (stillValid ? postponed(stillValid) : error))
        return held.token
      }).pipe(lock.withPermits(1))
    return { current: obtain(), replace: obtain }
  })
