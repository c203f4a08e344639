import { createServer } from "node:http"
import { Listener } from "@infra/core"
import { Effect, FiberSet, type Scope } from "effect"

export interface Page {
  readonly status: number
  readonly body: string | Uint8Array
  /** Default: plain text. */
  readonly type?: string
  readonly headers?: Readonly<Record<string, string>>
}

/** The page at an address, or undefined if there is none. */
export type Pages = (url: URL) => Effect.Effect<Page> | undefined

export const notFound: Page = { status: 404, body: "404 page not found\n" }

/** Serves pages over HTTP until the scope closes. A page whose client has left is interrupted. */
export const servePages = (
  address: Listener.Address,
  pageAt: Pages,
): Effect.Effect<number, Listener.ListenError, Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime<never>()
    const server = createServer((request, response) => {
      const send = ({ status, body, type = "text/plain; charset=utf-8", headers }: Page) =>
        response.writeHead(status, { "content-type": type, "x-content-type-options": "nosniff", ...headers }).end(body)
      const left = Effect.async<void>((resume) => void response.once("close", () => resume(Effect.void)))
      const answer = Effect.suspend(
        () => pageAt(new URL(`http://host${request.url}`)) ?? Effect.succeed(notFound),
      ).pipe(
        Effect.tapDefect((cause) => Effect.logError(`Could not serve ${request.url}`, cause)),
        Effect.catchAllDefect(() => Effect.succeed({ status: 500, body: "internal server error\n" })),
        Effect.map(send),
      )
      fork(Effect.raceFirst(left, answer))
    })
    return yield* Listener.listen(server, address)
  })
