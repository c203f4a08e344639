import { createServer } from "node:http"
import { Listener } from "@infra/core"
import { Effect, FiberSet, type Scope } from "effect"

export interface Page {
  readonly status: number
  readonly body: string
  readonly type?: string
}

/** Gives the reason why the check fails, or undefined. */
export type Checks = Readonly<Record<string, Effect.Effect<string | undefined>>>

export const notFound: Page = { status: 404, body: "404 page not found\n" }

/** One probe, which answers as controller-runtime's do: `?verbose`, `?exclude=<check>`, and `<path>/<check>`. */
export const probe = (path: string, checks: Checks, url: URL): Effect.Effect<Page> | undefined => {
  if (url.pathname.replace(/\/$/, "") === path) return summary(checks, url.searchParams)
  if (!url.pathname.startsWith(`${path}/`)) return undefined
  const name = url.pathname.slice(path.length + 1)
  const check = Object.hasOwn(checks, name) ? checks[name] : undefined
  if (!check) return Effect.succeed(notFound)
  return Effect.map(check, (reason) =>
    reason ? { status: 500, body: `internal server error: ${reason}\n` } : { status: 200, body: "ok" },
  )
}

const summary = (checks: Checks, query: URLSearchParams) =>
  Effect.gen(function* () {
    const excluded = query.getAll("exclude")
    const lines: Array<string> = []
    for (const [name, check] of Object.entries(checks).sort(([a], [b]) => (a < b ? -1 : 1))) {
      if (excluded.includes(name)) lines.push(`[+]${name} excluded: ok`)
      else lines.push((yield* check) ? `[-]${name} failed: reason withheld` : `[+]${name} ok`)
    }
    const failed = lines.some((line) => line.startsWith("[-]"))
    if (!failed && !query.has("verbose")) return { status: 200, body: "ok" }
    const unknown = excluded.filter((name) => !Object.hasOwn(checks, name)).map((name) => JSON.stringify(name))
    if (unknown.length > 0)
      lines.push(`warn: some health checks cannot be excluded: no matches for ${unknown.join(",")}`)
    return {
      status: failed ? 500 : 200,
      body: [...lines, `healthz check ${failed ? "failed" : "passed"}`, ""].join("\n"),
    }
  })

/** Serves text pages over HTTP until the scope closes. */
export const servePages = (
  address: Listener.Address,
  pageAt: (url: URL) => Effect.Effect<Page> | undefined,
): Effect.Effect<number, Listener.ListenError, Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime<never>()
    const server = createServer((request, response) => {
      const send = ({ status, body, type = "text/plain; charset=utf-8" }: Page) =>
        response.writeHead(status, { "content-type": type, "x-content-type-options": "nosniff" }).end(body)
      const page = Effect.suspend(() => pageAt(new URL(`http://host${request.url}`)) ?? Effect.succeed(notFound))
      fork(
        Effect.matchCause(page, {
          onSuccess: send,
          onFailure: () => send({ status: 500, body: "internal server error\n" }),
        }),
      )
    })
    return yield* Listener.listen(server, address)
  })
