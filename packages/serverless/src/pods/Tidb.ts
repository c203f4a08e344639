import { DatabaseError } from "@infra/core"
import { exchange, messageOf, StatusApi, Target } from "@infra/core/internal"
import { Context, Effect, type Redacted } from "effect"
import type { Home } from "../pools/Home.js"
import * as Accounts from "./Accounts.js"
import { portOf, type TidbPod } from "./Pod.js"

/** What a pod says of itself. The last two only ever grow. */
export interface Load {
  readonly connections: number
  readonly cores: number
  readonly cpuSeconds: number
  readonly queries: number
}

export interface Root {
  readonly keyspace: string
  readonly adminPassword: Redacted.Redacted
  /** With its prefix. */
  readonly user: string
  readonly password: Redacted.Redacted
  readonly requestUnitsPerSecond: number
}

export interface TidbPort {
  /** Returns when the standby takes logins for the keyspace, and may be repeated. False if it never will. */
  readonly activate: (home: Home, pod: TidbPod, keyspace: string) => Target.Task<boolean>
  readonly loadOf: (home: Home, pod: TidbPod) => Target.Task<Load>
  /** Locks the keyspace's own root, and makes the tenant's. It may be repeated. False if we are locked out. */
  readonly setUpRoot: (home: Home, pod: TidbPod, root: Root) => Target.Task<boolean>
}

const instanceAt = ({ target }: Home, { metadata }: TidbPod, port: number) =>
  Effect.map(Target.instanceOf(target), (instance) => ({ ...instance, via: { pod: metadata, port } }))

const ask = (home: Home, pod: TidbPod, path: string, patience: `${number} seconds`, body?: object) =>
  Effect.flatMap(instanceAt(home, pod, StatusApi.ports.tidb), (instance) => {
    const method = body ? "POST" : "GET"
    return exchange(instance, {
      action: `${method} ${path}`,
      change: body !== undefined,
      component: "tidb",
      port: StatusApi.ports.tidb,
      patience,
      over: (socket, host) =>
        StatusApi.send(instance, socket, { method, host, path, json: body && JSON.stringify(body) }),
      isRefusal: ({ status }) => status !== 200,
      explain: messageOf,
    })
  })

/** Over all its labels. Undefined if it has no sample. */
const sumOf = (metrics: string, name: string): number | undefined => {
  const values = [...metrics.matchAll(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, "gm"))].map(([, value]) =>
    Number(value),
  )
  return values.length > 0 && values.every(Number.isFinite) ? values.reduce((a, b) => a + b) : undefined
}

const throughTunnel: TidbPort = {
  // A new keyspace's system tables are made now, which takes long. Hanging up would end the process.
  activate: (home, pod, keyspace) =>
    Effect.map(
      ask(home, pod, "/tidb-pool/activate", "240 seconds", {
        keyspace_name: keyspace,
        run_auto_analyze: true,
        tidb_enable_ddl: true,
      }),
      ({ status }) => status === 200,
    ),

  loadOf: (home, pod) =>
    Effect.flatMap(ask(home, pod, "/metrics", "5 seconds"), ({ status, body }) => {
      const [cores, cpuSeconds] = [sumOf(body, "tidb_server_maxprocs"), sumOf(body, "process_cpu_seconds_total")]
      // These two have no sample before the first connection.
      const [connections = 0, queries = 0] = [
        sumOf(body, "tidb_server_connections"),
        sumOf(body, "tidb_server_query_total"),
      ]
      return status === 200 && cores && cpuSeconds !== undefined
        ? Effect.succeed({ connections, cores, cpuSeconds, queries })
        : new DatabaseError({ message: `The pod ${pod.metadata.name} answered ${status}, without TiDB's metrics` })
    }),

  setUpRoot: (home, pod, root) =>
    Effect.flatMap(instanceAt(home, pod, portOf(pod)), (instance) => Accounts.setUp(instance, root)),
}

/** A pool's TiDB processes. Without a layer, each is asked through its data plane's tunnel. */
export class Tidb extends Context.Reference<Tidb>()("@infra/serverless/Tidb", {
  defaultValue: (): TidbPort => throughTunnel,
}) {}
