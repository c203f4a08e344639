import { Effect, Option, type Scope } from "effect"
import type { Page, Pages } from "../Pages.js"
import * as Fibers from "./Fibers.js"
import * as Inspector from "./Inspector.js"
import * as Pprof from "./Pprof.js"
import { allocationsOf, type Tick, ticksOf } from "./Stacks.js"
import { traceOf } from "./Timeline.js"

type Endpoint = (query: URLSearchParams) => Effect.Effect<Page>

const text = (body: string): Page => ({ status: 200, body })

/** The header makes `go tool pprof` show the message. */
const failure = (status: number, message: string): Page => ({
  status,
  body: `${message}\n`,
  headers: { "x-go-pprof": "1" },
})

const download = (name: string, body: Page["body"]): Page => ({
  status: 200,
  body,
  type: "application/octet-stream",
  headers: { "content-disposition": `attachment; filename="${name}"` },
})

const index: Page = {
  status: 200,
  type: "text/html; charset=utf-8",
  body: `<!doctype html>
<title>/debug/pprof/</title>
<h1>/debug/pprof/</h1>
<ul>
<li><a href="/debug/pprof/cmdline">cmdline</a>: the command line
<li><a href="/debug/pprof/fibers">fibers</a>: how many fibers there are
<li><a href="/debug/pprof/heap">heap</a>: a sample of the live objects, for go tool pprof
<li><a href="/debug/pprof/profile?seconds=30">profile</a>: a CPU profile, for go tool pprof
<li><a href="/debug/pprof/symbol">symbol</a>: knows no addresses, since the profiles carry their names
<li><a href="/debug/pprof/trace?seconds=1">trace</a>: what ran when, for Perfetto
</ul>
`,
}

interface Capture {
  readonly name: string
  readonly activity: string
  /** What `?seconds=` may look like. As in Go, anything else means the default. */
  readonly form: RegExp
  readonly defaultSeconds: number
  /** Samples are held in memory and then converted on the event loop, so a capture can't be open-ended. */
  readonly maxSeconds: number
  readonly render: (ticks: ReadonlyArray<Tick>) => Effect.Effect<Page["body"]>
}

const capture = ({ name, activity, form, defaultSeconds, maxSeconds, render }: Capture): Effect.Effect<Endpoint> =>
  Effect.map(Effect.makeSemaphore(1), (turn) => (query) => {
    const asked = query.get("seconds") ?? ""
    const seconds = (form.test(asked) && Number(asked)) || defaultSeconds
    if (seconds > maxSeconds) return Effect.succeed(failure(400, `A ${name} can last ${maxSeconds} seconds at most`))
    return Inspector.cpuProfile(seconds * 1000).pipe(
      Effect.flatMap((profile) => render(ticksOf(profile))),
      Effect.map((body) => download(name, body)),
      turn.withPermitsIfAvailable(1),
      Effect.map(Option.getOrElse(() => failure(500, `Could not enable ${activity}: it is already in use`))),
    )
  })

/** The pages under `/debug/pprof/`, which answer as Go's do. The heap is sampled until the scope closes. */
export const make: Effect.Effect<Pages, never, Scope.Scope> = Effect.gen(function* () {
  const heap = (yield* Inspector.sampleHeap).pipe(
    Effect.flatMap((profile) => Pprof.heap(allocationsOf(profile), Inspector.heapPeriodBytes)),
    Effect.map((body) => download("heap", body)),
  )
  const profile = yield* capture({
    name: "profile",
    activity: "CPU profiling",
    form: /^\d+$/,
    defaultSeconds: 30,
    maxSeconds: 120,
    render: (ticks) => Pprof.cpu(ticks, Inspector.cpuPeriodMicros),
  })
  const trace = yield* capture({
    name: "trace",
    activity: "tracing",
    form: /^\d*\.?\d+$/,
    defaultSeconds: 1,
    maxSeconds: 30,
    render: (ticks) => Effect.sync(() => traceOf(ticks)),
  })
  const endpoints = new Map<string, Endpoint>([
    ["", () => Effect.succeed(index)],
    ["cmdline", () => Effect.succeed(text(process.argv.join("\0")))],
    ["fibers", () => Effect.map(Fibers.count, (count) => text(`fibers: ${count}\n`))],
    ["heap", (query) => (Number(query.get("gc")) > 0 ? Effect.zipRight(Inspector.collectGarbage, heap) : heap)],
    ["profile", profile],
    // This line is followed by each address that is known, and JavaScript functions have none.
    ["symbol", () => Effect.succeed(text("num_symbols: 1\n"))],
    ["trace", trace],
  ])
  return ({ pathname, searchParams }) => {
    const [matched, name = ""] = /^\/debug\/pprof(?:\/(.*))?$/.exec(pathname) ?? []
    if (!matched) return undefined
    return endpoints.get(name)?.(searchParams) ?? Effect.succeed(failure(404, "Unknown profile"))
  }
})
