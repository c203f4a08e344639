import { Context, Data, type Effect } from "effect"

export interface Backend {
  readonly pod: string
  /** An IP address. */
  readonly host: string
  readonly port: number
}

export interface Route {
  /** For logs, such as `ServerlessCluster/shop/demo`. */
  readonly tenant: string
  readonly quotaSpent: boolean
  /** By an operator. Default: false. */
  readonly suspended?: boolean | undefined
  /** How many logged-in connections one process may hold for the tenant. */
  readonly maxConnections: number
  /** Empty while the tenant sleeps. */
  readonly backends: ReadonlyArray<Backend>
  /** The data that the backends serve. A connection is moved only while this stays the same. */
  readonly keyspace?: string | undefined
}

export interface AuditRecord {
  /** Unique, so that readers can drop repeats. */
  readonly id: string
  readonly tenant: string
  /** RFC 3339. */
  readonly time: string
  /** The record's fields, as an object in JSON. */
  readonly json: string
}

/** No answer could be had. It says nothing about the tenant. */
export class RoutesError extends Data.TaggedError("RoutesError")<{ readonly message: string }> {}

/**
 * Where tenants are served. `get` and `wake` give `undefined` for a prefix that has no route. The doors do the
 * caching, the sharing and the limiting, and interrupt a call that takes too long.
 */
export class Routes extends Context.Tag("@infra/gateway/Routes")<
  Routes,
  {
    /** Wakes nothing. */
    readonly get: (prefix: string) => Effect.Effect<Route | undefined, RoutesError>
    /** Ends once the tenant has a pod that takes logins. */
    readonly wake: (
      prefix: string,
      unreachablePods: ReadonlyArray<string>,
    ) => Effect.Effect<Route | undefined, RoutesError>
    /** The pods that are being drained. Without it, no connection is moved. */
    readonly leaving?: Effect.Effect<ReadonlyArray<string>, RoutesError> | undefined
    /** Ends once the records are stored for good. Only `AuditReports` needs it. */
    readonly report?: ((records: ReadonlyArray<AuditRecord>) => Effect.Effect<void, RoutesError>) | undefined
  }
>() {}
