import { Data, Duration, Effect, Option, Schema } from "effect"
import { SetupError } from "./SetupError.js"

/** No whole answer came. The message never quotes the request or the reply, since either may hold a secret. */
export class NoAnswer extends Data.TaggedError("NoAnswer")<{ readonly message: string }> {}

export interface Request {
  readonly method: "GET" | "POST" | "PUT" | "DELETE"
  readonly url: URL
  readonly headers?: Readonly<Record<string, string>> | undefined
  readonly json?: unknown
  /** The body, if it is not JSON. */
  readonly bytes?: Uint8Array<ArrayBuffer> | undefined
  /** For the whole exchange, so that a reply that trickles in is cut off too. */
  readonly timeout: Duration.DurationInput
  /** Of the reply's body, after decompression. Default: 64 KiB. */
  readonly maxBytes?: number | undefined
}

export interface Reply {
  readonly status: number
  readonly headers: Headers
  readonly body: Buffer
}

export const defaultTimeout: Duration.Duration = Duration.seconds(5)

/** What can follow `Bearer` in a header. */
export const bearerPattern: RegExp = /^[!-~]+$/

/** Checks a configured address. It is not quoted, since it may hold a password. */
export const urlOf = (what: string, text: string): Effect.Effect<URL, SetupError> => {
  const url = URL.canParse(text) ? new URL(text) : undefined
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password
    ? Effect.succeed(url)
    : new SetupError({ message: `${what} must be an http or https URL, without a user name or password` })
}

/** `path` below a base URL, which may have a path of its own. */
export const below = (base: URL, path: string): URL =>
  new URL(`${base.origin}${base.pathname.replace(/\/$/, "")}${path}`)

const bodyOf = async (response: Response, maxBytes: number): Promise<Buffer> => {
  const chunks: Array<Uint8Array> = []
  let size = 0
  for await (const chunk of response.body ?? []) {
    size += chunk.length
    if (size > maxBytes) throw new NoAnswer({ message: `its answer is larger than ${maxBytes} bytes` })
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}

const hasCode = Schema.is(Schema.Struct({ cause: Schema.Struct({ code: Schema.String }) }))

const explain = (error: unknown): NoAnswer =>
  error instanceof NoAnswer
    ? error
    : new NoAnswer({ message: `it cannot be reached${hasCode(error) ? ` (${error.cause.code})` : ""}` })

/** One exchange. A redirect is not followed, so credentials go only where they were configured to. */
export const send = (request: Request): Effect.Effect<Reply, NoAnswer> => {
  const { method, url, json, bytes, timeout, maxBytes = 64 * 1024 } = request
  const contentType = json === undefined ? undefined : { "content-type": "application/json" }
  const headers = { accept: "application/json", ...contentType, ...request.headers }
  return Effect.tryPromise({
    try: async (signal) => {
      const response = await fetch(url, {
        method,
        headers,
        body: bytes ?? JSON.stringify(json),
        redirect: "manual",
        signal,
      })
      return { status: response.status, headers: response.headers, body: await bodyOf(response, maxBytes) }
    },
    catch: explain,
  }).pipe(
    Effect.timeoutFail({
      duration: timeout,
      onTimeout: () => new NoAnswer({ message: `it did not answer within ${Duration.format(timeout)}` }),
    }),
  )
}

/** The reply's JSON, if it fits. There is no reason given when it does not, since that would quote it. */
export const decoded = <A, I>(schema: Schema.Schema<A, I>, { body }: Reply): A | undefined =>
  Option.getOrUndefined(Schema.decodeOption(Schema.parseJson(schema))(new TextDecoder().decode(body)))
