import { ProxyRoute } from "@infra/operations/internal"
import { Schema } from "effect"
import { BindAddress, Count, name, optional, PositiveDuration, Switch } from "../Values.js"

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
