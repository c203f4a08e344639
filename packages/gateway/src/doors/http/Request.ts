import type { IncomingMessage } from "node:http"
import { Effect, Redacted, Schema } from "effect"
import { general, type Refusal } from "../Refusal.js"
import type { Share } from "./Budget.js"

export interface Credentials {
  readonly user: string
  readonly password: Redacted.Redacted
  readonly database: string
}

/** What one request asks for. */
export interface Request {
  readonly credentials: Credentials
  /** Empty on a client's first request. */
  readonly session: string
  readonly isolation: "READ COMMITTED" | "REPEATABLE READ" | undefined
  readonly action: "open" | "close" | undefined
  readonly query: string
}

export const bad = (message: string): Refusal => general("BadRequest", 400, message)

const Body = Schema.parseJson(Schema.Struct({ query: Schema.String }))

const header = ({ headers }: IncomingMessage, name: string) => String(headers[name] ?? "")

const choice = <const A extends string>(request: IncomingMessage, name: string, choices: ReadonlyArray<A>) => {
  const given = header(request, name.toLowerCase())
  const chosen = choices.find((one) => one === given)
  return given === "" || chosen ? Effect.succeed(chosen) : Effect.fail(bad(`${name} must be ${choices.join(" or ")}.`))
}

const credentialsOf = (request: IncomingMessage): Effect.Effect<Credentials, Refusal> => {
  const [, encoded = ""] = /^Basic +([A-Za-z0-9+/]+=*)$/i.exec(header(request, "authorization")) ?? []
  // The client encodes with `btoa`, which is Latin-1. A NUL would end a field of the login early.
  const [, user, password] = /^([^:\0]*):([^\0]*)$/.exec(Buffer.from(encoded, "base64").toString("latin1")) ?? []
  return user === undefined || password === undefined
    ? general("NoCredentials", 401, "Send the user and the password as Basic authorization.")
    : Effect.succeed({ user, password: Redacted.make(password), database: header(request, "tidb-database") })
}

const bodyOf = (request: IncomingMessage, maxBytes: number, share: Share) =>
  Effect.async<string, Refusal>((resume) => {
    const tooLarge = () => general("BodyTooLarge", 413, `The body is larger than ${maxBytes} bytes.`)
    if (Number(request.headers["content-length"]) > maxBytes) return resume(tooLarge())
    const chunks: Array<Buffer> = []
    let size = 0
    const onEnd = () => resume(Effect.succeed(Buffer.concat(chunks.splice(0)).toString()))
    const onData = (chunk: Buffer) => {
      size += chunk.length
      const refusal = size > maxBytes ? tooLarge() : share.claim(chunk.length)
      if (!refusal) return void chunks.push(chunk)
      request.off("data", onData).off("end", onEnd)
      resume(refusal)
    }
    request.on("data", onData).on("end", onEnd)
    request.on("error", () => resume(bad("The body was cut short.")))
  })

export const read = (request: IncomingMessage, maxBytes: number, share: Share): Effect.Effect<Request, Refusal> =>
  Effect.gen(function* () {
    const credentials = yield* credentialsOf(request)
    const isolation = yield* choice(request, "TiDB-Isolation-Level", ["READ COMMITTED", "REPEATABLE READ"])
    const action = yield* choice(request, "TiDB-Stateful-Action", ["open", "close"])
    const body = Schema.decode(Body)(yield* bodyOf(request, maxBytes, share))
    const { query } = yield* Effect.mapError(body, () => bad('The body must be JSON such as {"query":"SELECT 1"}.'))
    return { credentials, session: header(request, "tidb-session"), isolation, action, query }
  })
