import { ProxyRoute } from "@infra/operations/internal"
import { partNames } from "@infra/serverless/internal"
import { Record as Records, Schema } from "effect"
import { BindAddress, Count, HttpUrl, name, optional, PositiveDuration, Switch } from "../Values.js"

const interval = optional(PositiveDuration)
const certDir = optional(Schema.NonEmptyString)

/** The config's section `operations`. */
export const RoleSettings = Schema.Struct({
  prober: optional(
    Schema.Struct({
      interval,
      timeout: optional(PositiveDuration),
      concurrency: optional(Count),
      failureThreshold: optional(Count),
      successThreshold: optional(Count),
    }),
  ),
  proxy: optional(
    Schema.Struct({
      bindAddress: optional(BindAddress),
      certDir,
      plainHttp: optional(Switch),
      routes: optional(Schema.Array(ProxyRoute)),
      extraRoutes: optional(Schema.Array(ProxyRoute)),
      requestsPerSecond: optional(Count),
      audiences: optional(Schema.Array(Schema.NonEmptyString)),
    }).pipe(
      Schema.filter(({ certDir, plainHttp }) => !certDir || !plainHttp || "takes certDir or plainHttp, not both"),
    ),
  ),
  quotaExporter: optional(Schema.Struct({ interval })),
  infraExporter: optional(Schema.Struct({ interval })),
  configManager: optional(
    Schema.Struct({
      namespace: optional(name(63)),
      bindAddress: optional(BindAddress),
      webhookBindAddress: optional(BindAddress),
      token: optional(Schema.Redacted(Schema.NonEmptyString)),
      certDir,
    }),
  ),
})

const HostAndPort = Schema.String.pipe(
  Schema.pattern(/^([\w.-]+|\[[\da-fA-F:.]+\]):[1-9]\d{0,4}$/, { message: () => "is not HOST:PORT" }),
)

/** The config's section `serverless`. */
export const ServerlessSettings = Schema.Struct({
  bindAddress: optional(BindAddress),
  certDir,
  advertiseAddress: optional(HostAndPort),
  interval,
  parts: optional(Schema.Struct(Records.fromIterableWith(partNames, (part) => [part, optional(Switch)]))),
  notifier: optional(
    Schema.Struct({
      alertmanagerUrl: optional(HttpUrl),
      webhookUrl: optional(HttpUrl),
      token: optional(Schema.Redacted(Schema.NonEmptyString)),
    }),
  ),
  workload: optional(Schema.Struct({ bindAddress: BindAddress, certDir: Schema.NonEmptyString })),
  requestsPerSecond: optional(Count),
  audiences: optional(Schema.Array(Schema.NonEmptyString)),
  gateway: optional(
    Schema.Struct({
      image: optional(Schema.NonEmptyString),
      namespace: optional(name(63)),
      serviceAccount: optional(name(253)),
    }),
  ),
})
