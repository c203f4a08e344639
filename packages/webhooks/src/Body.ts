import type { IncomingMessage } from "node:http"
import { Duration, Effect, Either, type Scope } from "effect"
import * as Review from "./Review.js"

const maxBytes = 7 << 20
/** Far beyond any real object, and far below what would overflow the stack of a decoder or a diff. */
const maxDepth = 200
/** Well above the largest object that makes sense, and few enough to decode and report on in a moment. */
const maxValues = 50_000
/** Half of the time after which the API server gives up on a webhook. */
const maxSeconds = 5
const maxNanos = BigInt(maxSeconds * 1e9)

/** The text of a request, or the refusal of one that is too large, too slow or too deep to be worth decoding. */
export type Body = Either.Either<string, Review.Response>

/** Calls `use` once, as soon as the body has come or is refused. */
type Read = (request: IncomingMessage, use: (body: Body) => void) => void

const refused = (code: number, problem: string): Body => Either.left(Review.refused(code, `the request ${problem}`))

const [quote, backslash, comma, openBrace, closeBrace, openBracket, closeBracket] = Buffer.from('"\\,{}[]')

/** Checked on the bytes, because parsing millions of brackets would itself hold up every other request. */
const checked = (json: Buffer): Body => {
  const { length } = json
  let depth = 0
  let values = 0
  for (let i = 0; i < length; i++) {
    const byte = json[i]
    if (byte === quote) {
      for (i++; i < length && json[i] !== quote; i++) if (json[i] === backslash) i++
    } else if (byte === comma) {
      if (++values > maxValues) return refused(400, `has more than ${maxValues} values`)
    } else if (byte === openBrace || byte === openBracket) {
      if (++depth > maxDepth) return refused(400, `is nested more than ${maxDepth} deep`)
    } else if (byte === closeBrace || byte === closeBracket) depth--
  }
  return Either.right(json.toString())
}

const receive = (request: IncomingMessage, settle: (body: Body) => void): void => {
  const chunks: Array<Buffer> = []
  let size = 0
  // The rest of a refused body is read and dropped, since a sender that is cut off may never see the answer.
  request.on("data", (chunk: Buffer) => {
    size += chunk.length
    if (size < maxBytes) chunks.push(chunk)
    else settle(refused(413, "is 7 MiB or more"))
  })
  request.on("end", () => settle(checked(Buffer.concat(chunks))))
  request.on("error", () => settle(refused(400, "was cut short")))
}

/** Reads bodies until the scope closes. One fiber keeps every deadline: a race for each costs more than its review. */
export const reader: Effect.Effect<Read, never, Scope.Scope> = Effect.gen(function* () {
  const clock = yield* Effect.clock
  /** All wait equally long, so they are in the order of their deadlines, and no newcomer is due during a sleep. */
  const awaited = new Map<(body: Body) => void, bigint>()

  const refuseLate = Effect.suspend(() => {
    const now = clock.unsafeCurrentTimeNanos()
    for (const [settle, deadline] of awaited) {
      if (deadline > now) return Effect.sleep(Duration.nanos(deadline - now))
      settle(refused(408, `did not arrive within ${maxSeconds} seconds`))
    }
    return Effect.sleep(Duration.nanos(maxNanos))
  })
  yield* Effect.forkScoped(Effect.forever(refuseLate))

  return (request, use) => {
    const settle = (body: Body) => {
      if (awaited.delete(settle)) use(body)
    }
    awaited.set(settle, clock.unsafeCurrentTimeNanos() + maxNanos)
    receive(request, settle)
  }
})
