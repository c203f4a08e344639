import * as fs from "node:fs"
import { tmpdir } from "node:os"
import * as path from "node:path"
import tls from "node:tls"
import { Clock, Context, Duration, Effect, Exit, HashMap, Layer, Logger, Scope } from "effect"
import { afterAll, onTestFinished, vi } from "vitest"
import * as Pki from "../../../../sandbox/src/system/Pki.js"
import * as Doors from "../../../src/doors/index.js"

// Handshakes are most of what these tests cost, and some systems prefer a curve that is many times as slow.
tls.DEFAULT_ECDH_CURVE = "prime256v1"

export const host = "127.0.0.1"
export const prefix = "3pTAoNNegb47Uc8"
export const otherPrefix = "7kQx2MmWcd91Zr4"

const authority = await Effect.runPromise(Pki.authority("doors"))
export const ca = authority.cert
export const newPair = () => Effect.runPromise(authority.server)
export const pair = await newPair()

const opened = <A, E>(effect: Effect.Effect<A, E, Scope.Scope>, atEnd: (close: () => Promise<void>) => void) => {
  const scope = Effect.runSync(Scope.make())
  atEnd(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  return Effect.runPromise(Scope.extend(effect, scope))
}

export const forFile = <A, E>(effect: Effect.Effect<A, E, Scope.Scope>) =>
  opened(effect, (end) => afterAll(end, 60_000))
export const forTest = <A, E>(effect: Effect.Effect<A, E, Scope.Scope>) =>
  opened(effect, (end) => onTestFinished(end, 60_000))

/** A folder with a gateway's certificate and credentials. */
export const files = Effect.acquireRelease(
  Effect.sync(() => {
    const directory = fs.mkdtempSync(path.join(tmpdir(), "doors-"))
    const texts = { "tls.crt": pair.cert, "tls.key": pair.key, "ca.crt": ca, token: "first\n" }
    for (const [name, text] of Object.entries(texts)) fs.writeFileSync(path.join(directory, name), text)
    return directory
  }),
  (directory) => Effect.sync(() => fs.rmSync(directory, { recursive: true })),
)

export const routeTo = (...ports: ReadonlyArray<number>): Doors.Route => ({
  tenant: "ServerlessCluster/shop/demo",
  quotaSpent: false,
  maxConnections: 100,
  backends: ports.map((port, i) => ({ pod: `pod-${i}`, host, port })),
})

export interface Setup {
  readonly route: Doors.Route
  /** What a wake gives. Default: the route. */
  readonly woken?: Effect.Effect<Doors.Route>
  /** In place of the defaults, which serve `route`. */
  readonly routes?: Partial<Context.Tag.Service<Doors.Routes>>
  readonly tenants?: Partial<Doors.TenantsOptions>
  readonly door?: Partial<Doors.HttpOptions>
  /** Reads the certificates again every few milliseconds. */
  readonly eager?: boolean
}

const eagerClock = (real = Clock.make()): Clock.Clock =>
  Object.assign(Clock.make(), {
    sleep: (time: Duration.Duration) => real.sleep(Duration.equals(time, "10 seconds") ? Duration.millis(20) : time),
  })

/** Both doors on loopback, for one tenant, until the test ends. */
export const gateway = ({ route, woken = Effect.succeed(route), tenants, door, eager, ...setup }: Setup) =>
  forTest(
    Effect.gen(function* () {
      const certDir = yield* files
      const wakes: Array<ReadonlyArray<string>> = []
      const lookups: Array<string> = []
      const log: Array<Record<string, unknown>> = []
      const routes = Layer.succeed(Doors.Routes, {
        get: (asked) => Effect.sync(() => (lookups.push(asked) && asked === prefix ? route : undefined)),
        wake: (_, unreachable) =>
          Effect.zipRight(
            Effect.sync(() => wakes.push(unreachable)),
            woken,
          ),
        ...setup.routes,
      })
      const logger = Logger.make(({ message, annotations }) =>
        log.push({ message: String(message), ...Object.fromEntries(HashMap.toEntries(annotations)) }),
      )
      const options = { address: { host, port: 0 }, certDir, drainTimeout: 0, handshakeTimeout: 60_000, ...door }
      const backends = { backendCaFile: `${certDir}/ca.crt`, backendServerName: host, backendProxyProtocol: false }
      const layer = Layer.merge(Doors.MysqlGateway.layer(options), Doors.HttpGateway.layer(options)).pipe(
        Layer.provide(
          Doors.Tenants.layer({ ...backends, ...tenants, limits: { backendTimeout: 30_000, ...tenants?.limits } }),
        ),
        Layer.provide(setup.routes?.report ? Doors.AuditReports.layer() : Layer.empty),
        Layer.provide(routes),
        Layer.provideMerge(Doors.Monitor.layer({ host, port: 0 })),
        Layer.provide(Logger.replace(Logger.defaultLogger, logger)),
        Layer.provide(eager ? Layer.setClock(eagerClock()) : Layer.empty),
      )
      const scope = yield* Effect.acquireRelease(Scope.make(), Scope.close)
      const context = yield* Layer.buildWithScope(layer, scope)
      const probes = /probes on port (\d+)/.exec(JSON.stringify(log))?.[1]
      return {
        port: Context.get(context, Doors.MysqlGateway).port,
        httpPort: Context.get(context, Doors.HttpGateway).port,
        probe: (page: string) => fetch(`http://${host}:${probes}${page}`),
        /** The value of a series, named without `infra_gateway_`. */
        metric: async (series: string) => {
          const lines = (await Context.get(context, Doors.Monitor).registry.metrics()).split("\n")
          return Number(lines.find((line) => line.startsWith(`infra_gateway_${series} `))?.split(" ")[1] ?? 0)
        },
        stop: () => Effect.runPromise(Scope.close(scope, Exit.void)),
        caFile: backends.backendCaFile,
        /** Resolves once the new certificate is served. It needs `eager`. */
        renew: async ({ cert, key }: Pki.KeyPair) => {
          const loads = () => log.filter(({ message }) => /^Loaded .*tls.key/.test(String(message))).length
          const before = loads()
          fs.writeFileSync(`${certDir}/tls.crt`, cert)
          fs.writeFileSync(`${certDir}/tls.key`, key)
          await vi.waitUntil(() => loads() >= before + 2, { timeout: 60_000, interval: 10 })
        },
        wakes,
        lookups,
        log,
      }
    }),
  )
