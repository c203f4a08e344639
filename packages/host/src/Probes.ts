import { Effect } from "effect"
import { notFound, type Page } from "./Pages.js"

/** Gives the reason why the check fails, or undefined. */
export type Checks = Readonly<Record<string, Effect.Effect<string | undefined>>>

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
