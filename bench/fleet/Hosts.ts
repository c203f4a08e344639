import { Deferred, Effect, Mailbox, Schedule, Schema, type Scope } from "effect"
import type { Directory } from "../../packages/sandbox/src/system/Directory.js"
import * as Child from "../harness/Child.js"
import type { Server } from "../harness/Server.js"
import { BenchError } from "../harness/Suite.js"
import type { Address } from "./Kinds.js"
import { Report } from "./Recorder.js"

type Answer<A> = Effect.Effect<A, BenchError>

export interface Host {
  readonly child: Child.Child
  /** Gives `performance.now()` at its election. A host that then loses the lease ends, and so fails the run. */
  readonly elected: Answer<number>
  /** Succeeds when it has begun to stand for the lease. */
  readonly standing: Answer<void>
  readonly report: Answer<Report>
  /** Succeeds when no key is ready to run or running. */
  readonly drained: Answer<void>
  /** What is left of the heap after a full collection. Ask last, since it also lowers the resident memory. */
  readonly liveHeapBytes: Answer<number>
}

const scrape = (port: number) =>
  Effect.tryPromise(async (signal) => (await fetch(`http://127.0.0.1:${port}/metrics`, { signal })).text())

/** Starts a host, and scrapes it as Prometheus would. */
export const start = (server: Server, world: Address): Effect.Effect<Host, BenchError, Directory | Scope.Scope> =>
  Effect.gen(function* () {
    const answers = yield* Mailbox.make<string>()
    const [elected, port] = [yield* Deferred.make<number>(), yield* Deferred.make<number>()]
    const standing = yield* Deferred.make<void>()
    let complaints = 0
    const onLine = (line: string) => {
      if (line.startsWith("=")) return void answers.unsafeOffer(line.slice(1))
      if (line.includes("Standing for the Lease")) Deferred.unsafeDone(standing, Effect.void)
      if (line.includes("became leader")) Deferred.unsafeDone(elected, Effect.succeed(performance.now()))
      const serving = /Serving metrics on port (\d+)/.exec(line)
      if (serving) Deferred.unsafeDone(port, Effect.succeed(Number(serving[1])))
      if (/"level":"(warn|error)"/.test(line) && complaints++ < 5) console.error(`  the host says ${line}`)
    }
    const command = Child.node("fleet/host.main", server.kubeconfig, JSON.stringify(world))
    const child = yield* Child.start({ ...command, args: ["--expose-gc", ...command.args], onLine })
    yield* Effect.forkScoped(
      Effect.flatMap(port, (port) => Effect.repeat(Effect.ignore(scrape(port)), Schedule.spaced("15 seconds"))),
    )
    const alive = <A>(wait: Answer<A>) => Effect.raceFirst(wait, child.death)
    const ask = <A, I>(question: string, schema: Schema.Schema<A, I>) =>
      Effect.sync(() => child.send(question)).pipe(
        Effect.zipRight(answers.take),
        Effect.flatMap(Schema.decode(Schema.parseJson(schema))),
        Effect.mapError(({ message }) => new BenchError({ message })),
        alive,
      )
    const backlog = Effect.delay(ask("backlog", Schema.Number), "200 millis")
    return {
      child,
      elected: alive(elected),
      standing: alive(standing),
      report: ask("report", Report),
      drained: Effect.asVoid(Effect.repeat(backlog, { until: (keys) => keys === 0 })),
      liveHeapBytes: ask("heap", Schema.Number),
    }
  })
