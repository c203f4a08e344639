import { createRequire } from "node:module"
import { isIP } from "node:net"
import * as grpc from "@grpc/grpc-js"
import { loadSync, type ServiceDefinition } from "@grpc/proto-loader"
import { Effect, Layer, Schema } from "effect"
import { reportMillis } from "./audit/AuditReports.js"
import * as Mounted from "./Mounted.js"
import { type Route, Routes, RoutesError } from "./Routes.js"
import type { StartError } from "./StartError.js"

export interface Options {
  readonly pool: string
  /** `HOST:PORT`. The manager's certificate must name the host. */
  readonly manager: string
  /** Both are read again every ten seconds. */
  readonly tokenFile: string
  readonly caFile: string
}

const Answer = Schema.Struct({
  tenant: Schema.String,
  // One that a newer manager knows comes as its number.
  restriction: Schema.Union(Schema.String, Schema.Number),
  keyspace: Schema.String,
  maxConnections: Schema.Int.pipe(Schema.positive()),
  backends: Schema.Array(
    Schema.Struct({
      pod: Schema.String,
      host: Schema.String.pipe(Schema.filter((host) => isIP(host) !== 0 || "expected an IP address")),
      port: Schema.Int.pipe(Schema.between(1, 65_535)),
    }),
  ),
})

const Leaving = Schema.Struct({ pods: Schema.Array(Schema.String) })

const decode = <A, I>(schema: Schema.Schema<A, I>, answer: unknown) =>
  Effect.mapError(
    Schema.decodeUnknown(schema)(answer),
    ({ message }) => new RoutesError({ message: `the manager's answer is malformed: ${message}` }),
  )

const routeOf = (answer: unknown): Effect.Effect<Route | undefined, RoutesError> =>
  answer === undefined
    ? Effect.succeed(undefined)
    : Effect.map(decode(Answer, answer), ({ restriction, keyspace, ...route }) => ({
        ...route,
        keyspace: keyspace || undefined,
        quotaSpent: restriction === "QUOTA_SPENT",
        ...(restriction === "SUSPENDED" && { suspended: true }),
      }))

const channelOptions: grpc.ChannelOptions = {
  // By default the pause between attempts grows to two minutes, in which no tenant could be woken.
  "grpc.initial_reconnect_backoff_ms": 200,
  "grpc.max_reconnect_backoff_ms": 2_000,
  // Finds a manager whose node went away without closing the connection.
  "grpc.keepalive_time_ms": 10_000,
  "grpc.keepalive_timeout_ms": 5_000,
  "grpc.service_config_disable_resolution": 1,
  "grpc.enable_http_proxy": 0,
  "grpc.enable_channelz": 0,
}

const loadService = (): ServiceDefinition => {
  const proto = "@infra/serverless/proto/pingcap/serverless/v1alpha1/routes.proto"
  const definitions = loadSync(createRequire(import.meta.url).resolve(proto), { enums: String, defaults: true })
  return definitions["pingcap.serverless.v1alpha1.Routes"] as ServiceDefinition
}

/** Asks the manager. It starts whether or not the manager is up. */
export const layer = ({ pool, manager, tokenFile, caFile }: Options): Layer.Layer<Routes, StartError> =>
  Layer.scoped(
    Routes,
    Effect.gen(function* () {
      const service = loadService()
      const currentToken = yield* Mounted.follow([tokenFile], (text) => text.trim())
      let last: grpc.Client | undefined
      yield* Effect.addFinalizer(() => Effect.sync(() => last?.close()))
      const client = yield* Mounted.follow([caFile], (ca) => {
        const next = new grpc.Client(manager, grpc.credentials.createSsl(Buffer.from(ca)), channelOptions)
        last?.close()
        last = next
        return next
      })

      /** Gives `undefined` for NOT_FOUND. */
      const call = (name: string, request: object, millis = Number.POSITIVE_INFINITY) =>
        Effect.async<unknown, RoutesError>((resume) => {
          const [method, token] = [service[name], currentToken()]
          if (!method) throw new Error(`routes.proto has no ${name}`)
          // The library's own complaint would quote the token.
          if (!/^[!-~]+$/.test(token)) return resume(new RoutesError({ message: `${tokenFile} holds no token` }))
          const metadata = new grpc.Metadata()
          metadata.set("authorization", `Bearer ${token}`)
          const { path, requestSerialize: write, responseDeserialize: read } = method
          const timing = { deadline: Date.now() + millis }
          const sent = client().makeUnaryRequest(path, write, read, request, metadata, timing, (error, answer) => {
            if (!error) resume(Effect.succeed(answer))
            else if (error.code === grpc.status.NOT_FOUND) resume(Effect.succeed(undefined))
            else resume(new RoutesError({ message: error.message }))
          })
          return Effect.sync(() => sent.cancel())
        })

      return {
        get: (userPrefix) => Effect.flatMap(call("GetRoute", { pool, userPrefix }), routeOf),
        wake: (userPrefix, unreachablePods) =>
          Effect.flatMap(call("Wake", { pool, userPrefix, unreachablePods }), routeOf),
        leaving: call("ListLeaving", { pool }).pipe(
          Effect.flatMap((answer) => decode(Leaving, answer)),
          Effect.map(({ pods }) => pods),
        ),
        report: (records) =>
          Effect.flatMap(call("Report", { pool, records }, reportMillis), (answer) =>
            answer === undefined ? new RoutesError({ message: "the manager knows no such pool" }) : Effect.void,
          ),
      }
    }),
  )
