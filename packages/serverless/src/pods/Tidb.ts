import type { Duplex } from "node:stream"
import { DatabaseError } from "@infra/core"
import { exchange, messageOf, Pods, StatusApi, Target, untracked } from "@infra/core/internal"
import { Context, Effect, Fiber, Option, type Redacted, Schedule } from "effect"
import { sumOf } from "../Exposition.js"
import type { Home } from "../pools/Home.js"
import * as Accounts from "./Accounts.js"
import { Lines } from "./Lines.js"
import { portOf, TidbPod } from "./Pod.js"

/** What a pod says of itself. */
export interface Load {
  readonly connections: number
  /** These two only ever grow. */
  readonly cpuSeconds: number
  readonly queries: number
  readonly memoryBytes?: number | undefined
  /** Schema changes that run or wait. They go on after their client has left. */
  readonly ddlJobs?: number | undefined
}

export interface Root {
  readonly keyspace: string
  readonly adminPassword: Redacted.Redacted
  /** With its prefix. */
  readonly user: string
  readonly password: Redacted.Redacted
  readonly requestUnitsPerSecond: number
}

interface TidbPort {
  /** Returns when the standby is about to take logins for the keyspace, and may be repeated. False if it never will. */
  readonly activate: (home: Home, pod: TidbPod, keyspace: string) => Target.Task<boolean>
  readonly loadOf: (home: Home, pod: TidbPod) => Target.Task<Load>
  /** Replaces the keyspace's own root by our account, and makes the tenant's. It may be repeated. False if we are locked out. */
  readonly setUpRoot: (home: Home, pod: TidbPod, root: Root) => Target.Task<boolean>
}

const instanceAt = ({ target }: Home, { metadata }: TidbPod, port: number) =>
  Effect.map(Target.instanceOf(target), (instance) => ({ ...instance, via: { pod: metadata, port } }))

const ask = (home: Home, pod: TidbPod, path: string, patience: `${number} seconds`, body?: object, line?: Duplex) =>
  Effect.flatMap(instanceAt(home, pod, StatusApi.ports.tidb), (instance) => {
    const method = body ? "POST" : "GET"
    return exchange(instance, {
      action: `${method} ${path}`,
      change: body !== undefined,
      component: "tidb",
      port: StatusApi.ports.tidb,
      line,
      patience,
      over: (socket, host) =>
        StatusApi.send(instance, socket, { method, host, path, json: body && JSON.stringify(body) }),
      isRefusal: ({ status }) => status !== 200,
      explain: messageOf,
    })
  })

/** A dead node ends no call, so the pod is watched meanwhile. */
const whenLost = ({ target }: Home, { metadata }: TidbPod) =>
  Effect.delay(untracked(target.plane.get(TidbPod, metadata)), "1 second").pipe(
    Effect.orElseSucceed(() => "unknown" as const),
    Effect.repeat({ while: (pod) => pod === "unknown" || (pod !== undefined && Pods.isReady(pod)) }),
    Effect.zipRight(new DatabaseError({ message: `The pod ${metadata.name} was lost during its activation` })),
  )

/**
 * A line may have died unnoticed, so a new tunnel is tried beside one that is slow. The first call stays open meanwhile,
 * since hanging up on it would end the process.
 */
const overLineOrTunnel = <A>(pod: TidbPod, over: (line?: Duplex) => Target.Task<A>): Target.Task<A> =>
  Effect.gen(function* () {
    const line = yield* (yield* Lines).take(pod)
    if (!line) return yield* over()
    const first = Fiber.join(yield* Effect.forkScoped(over(line)))
    const early = yield* Effect.option(Effect.timeout(first, "1 second"))
    if (Option.isSome(early)) return early.value
    // If both fail, only the new tunnel's error says anything of the pod.
    const second = Effect.catchAll(over(), (error) => Effect.mapError(first, () => error))
    return yield* Effect.raceFirst(
      Effect.orElse(first, () => Effect.never),
      second,
    )
  }).pipe(Effect.scoped)

/** Between its first answer and its first login, TiDB says 503 to a repeated call. */
const whileStarting = Schedule.spaced("100 millis").pipe(
  Schedule.upTo("1 minute"),
  Schedule.whileInput(({ status }: StatusApi.Answer) => status === 503),
  Schedule.passthrough,
)

const throughTunnel: TidbPort = {
  // A new keyspace's system tables are made now, which takes long.
  activate: (home, pod, keyspace) => {
    const body = { keyspace_name: keyspace, run_auto_analyze: true, tidb_enable_ddl: true }
    return overLineOrTunnel(pod, (line) => ask(home, pod, "/tidb-pool/activate", "240 seconds", body, line)).pipe(
      Effect.repeat(whileStarting),
      Effect.map(({ status }) => status === 200),
      Effect.raceFirst(whenLost(home, pod)),
    )
  },

  loadOf: (home, pod) =>
    Effect.flatMap(ask(home, pod, "/metrics", "5 seconds"), ({ status, body }) => {
      const cpuSeconds = sumOf(body, "process_cpu_seconds_total")
      // These have no sample before their first use.
      const [connections = 0, queries = 0, running = 0, waiting = 0] = [
        "server_connections",
        "server_query_total",
        "ddl_running_job_count",
        "ddl_waiting_jobs",
      ].map((name) => sumOf(body, `tidb_${name}`))
      return status === 200 && cpuSeconds !== undefined
        ? Effect.succeed({
            connections,
            cpuSeconds,
            queries,
            memoryBytes: sumOf(body, "process_resident_memory_bytes"),
            ddlJobs: running + waiting,
          })
        : new DatabaseError({ message: `The pod ${pod.metadata.name} answered ${status}, without TiDB's metrics` })
    }),

  setUpRoot: (home, pod, root) =>
    Effect.flatMap(instanceAt(home, pod, portOf(pod)), (instance) => Accounts.setUp(instance, root)),
}

/** A pool's TiDB processes. Without a layer, each is asked through its data plane's tunnel. */
export class Tidb extends Context.Reference<Tidb>()("@infra/serverless/Tidb", {
  defaultValue: (): TidbPort => throughTunnel,
}) {}
