import * as http from "node:http"
import * as https from "node:https"
import { buffer } from "node:stream/consumers"
import { Effect, FiberSet, Schema, type Scope } from "effect"
import { attempt, cannot, type SandboxError } from "../SandboxError.js"
import type { KeyPair } from "./Pki.js"
import * as Sockets from "./Sockets.js"

export interface Request {
  readonly method?: string | undefined
  readonly headers?: http.OutgoingHttpHeaders | undefined
  readonly body?: string | Buffer | undefined
  /** The only authority to trust, for an `https` URL. */
  readonly ca?: string | undefined
}

export interface Reply {
  readonly status: number
  readonly headers: http.OutgoingHttpHeaders
  readonly body: Buffer
}

/** One request on a connection of its own. No proxy is ever used. */
export const send = (url: string, { body, ...options }: Request = {}): Effect.Effect<Reply, SandboxError> =>
  attempt(`reach ${new URL(url).origin}`, async (signal) => {
    const { origin } = new URL(url)
    const client = url.startsWith("https:") ? https : http
    // The path goes out as it was written: URL parsing would rewrite an object key such as `a/../b`.
    const settings = { ...options, path: url.slice(origin.length) || "/", signal, agent: false }
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      client.request(origin, settings, resolve).on("error", reject).end(body)
    })
    return { status: response.statusCode ?? 0, headers: response.headers, body: await buffer(response) }
  })

/** Whether a GET is answered with 200 at present. */
export const isOk = (url: string, request?: Request): Effect.Effect<boolean> =>
  send(url, request).pipe(
    Effect.timeout("5 seconds"),
    Effect.match({ onSuccess: ({ status }) => status === 200, onFailure: () => false }),
  )

export const json = (status: number, value: unknown): Reply => ({
  status,
  headers: { "content-type": "application/json" },
  body: Buffer.from(JSON.stringify(value)),
})

export const text = (status: number, body: string): Reply => ({ status, headers: {}, body: Buffer.from(body) })

export const bodyOf = (request: http.IncomingMessage): Effect.Effect<Buffer, SandboxError> =>
  attempt("read a request", () => buffer(request))

export const decode = <A, I>(schema: Schema.Schema<A, I>, body: Buffer): Effect.Effect<A, SandboxError> =>
  Effect.mapError(Schema.decodeUnknown(Schema.parseJson(schema))(body.toString()), cannot("understand a message"))

/** Gives the reply to send, or undefined when it has taken the response into its own hands. */
type Handler<R> = (
  request: http.IncomingMessage,
  response: http.ServerResponse,
) => Effect.Effect<Reply | undefined, { readonly message: string }, R>

/** Serves on a free loopback port until the scope closes, and gives the URL. A handler's failure is a 500. */
export const serve = <R>(handler: Handler<R>, tls?: KeyPair): Effect.Effect<string, SandboxError, R | Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime<R>()
    const listener: http.RequestListener = (request, response) =>
      fork(
        handler(request, response).pipe(
          Effect.tapErrorCause((cause) => Effect.logError(`${request.method} ${request.url} failed`, cause)),
          Effect.catchAllDefect(() => Effect.fail({ message: "the sandbox hit a bug; see supervisor.log" })),
          Effect.catchAll(({ message }) => Effect.succeed(json(500, { message }))),
          Effect.map((reply) => reply && response.writeHead(reply.status, reply.headers).end(reply.body)),
        ),
      )
    const server = tls ? https.createServer(tls, listener) : http.createServer(listener)
    // Closing an idle connection races with its reuse, which a client would see as a fault that nobody injected.
    server.keepAliveTimeout = 0
    return `${tls ? "https" : "http"}://${Sockets.loopback}:${yield* Sockets.listen(server)}`
  })
