import * as path from "node:path"
import { AuditReports, GrpcRoutes, HttpGateway, Monitor, MysqlGateway, Tenants } from "@infra/gateway/doors"
import { Effect, FiberRef, HashSet, Layer } from "effect"
import * as Heap from "../../Heap.js"
import * as Logging from "../../Logging.js"
import * as Command from "../Command.js"
import type * as Flag from "../Flag.js"
import { flags } from "./Flags.js"

type Flags = Flag.Values<typeof flags>

const layerOf = (given: Flags) =>
  Effect.gen(function* () {
    const required = <Name extends keyof Flags>(name: Name) =>
      Effect.orElseFail(Effect.fromNullable(given[name]), () => Command.misuse("gateway", `--${name} is required`))
    const [pool, manager] = [yield* required("pool"), yield* required("manager")]
    const [credentials, certDir] = [yield* required("credentials-dir"), yield* required("cert-dir")]
    const [backendServerName, metricsPort] = [yield* required("backend-server-name"), yield* required("metrics-port")]
    const { "bind-host": host, "mysql-port": mysqlPort, "http-port": httpPort } = given
    if (mysqlPort === undefined && httpPort === undefined)
      return yield* Command.misuse("gateway", "--mysql-port or --http-port is required")

    const door = (port: number) => ({
      address: { host, port },
      certDir,
      proxyProtocolFrom: given["proxy-protocol-from"]?.split(","),
      drainTimeout: given["drain-timeout"],
    })
    const file = (name: string) => path.join(credentials, name)
    return Layer.merge(
      mysqlPort === undefined ? Layer.empty : MysqlGateway.layer(door(mysqlPort)),
      httpPort === undefined ? Layer.empty : HttpGateway.layer(door(httpPort)),
    ).pipe(
      Layer.provide(
        Tenants.layer({
          backendCaFile: file("backend-ca.crt"),
          backendServerName,
          backendTls: !given["no-backend-tls"],
          backendProxyProtocol: !given["no-backend-proxy-protocol"],
        }),
      ),
      Layer.provide(given["report-audit"] ? AuditReports.layer() : Layer.empty),
      Layer.provide(GrpcRoutes.layer({ pool, manager, tokenFile: file("token"), caFile: file("manager-ca.crt") })),
      Layer.provide(Monitor.layer({ host, port: metricsPort })),
    )
  })

export const command: Command.Command = Command.make({
  name: "gateway",
  usage: "--pool NAME --manager HOST:PORT [flags]",
  help: [
    "Serves the tenants of a serverless pool until SIGTERM, over MySQL's protocol, HTTPS or both.",
    "Logs and the connection audit log are JSON lines on standard output.",
  ],
  flags,
  run: (given) =>
    layerOf(given).pipe(
      Effect.tap(() => Heap.limitGrowth()),
      Effect.flatMap(Layer.launch),
      Effect.provide(Logging.layer({ "log-format": "json" }, process.stdout)),
      // A command's own logger would repeat each line on standard error.
      Effect.locally(FiberRef.currentLoggers, HashSet.empty()),
    ),
})
