import { Config, Effect, Redacted } from "effect"
import type { Settings } from "./Config.js"
import type { Flags } from "./Flags.js"
import { StartupError } from "./StartupError.js"
import { isHttpUrl, parseBoolean } from "./Values.js"

/** An environment variable. Charts set unused ones to nothing, so an empty one counts as absent. */
export const variable = (name: string): Effect.Effect<string | undefined> =>
  Effect.map(
    Effect.orElseSucceed(Config.string(name), () => ""),
    (text) => text || undefined,
  )

/** OpenTelemetry's form: `name=value,name=value`, with the values percent-encoded. */
const headersOf = (text: string): Effect.Effect<Record<string, string>, StartupError> =>
  Effect.try({
    try: () => {
      const pairs = text.split(",").filter((pair) => pair.trim())
      const entries = pairs.map((pair): [string, string] => {
        const [, name = "", value = ""] = /^([^=]*)=(.*)$/s.exec(pair) ?? []
        return [name.trim(), decodeURIComponent(value.trim())]
      })
      // This refuses what no request could carry.
      return Object.fromEntries(new Headers(entries))
    },
    catch: () =>
      new StartupError({
        message: "OTEL_EXPORTER_OTLP_HEADERS is not a list of headers",
        remedy: "Write it as name=value,name=value, with the values percent-encoded",
      }),
  })

/** The settings of the file, with the flags and environment variables laid over them. */
export const apply = (flags: Flags, settings: Settings): Effect.Effect<Settings, StartupError> =>
  Effect.gen(function* () {
    const { metrics, health, webhooks, leaderElection, gardener, tracing, observability, clusterConfig } = settings
    const { operations } = settings
    const garden = yield* variable("GARDENER_CONFIG")
    if (garden && !gardener)
      yield* Effect.logWarning("GARDENER_CONFIG is unused: the config has no gardener.projectName")
    const noWebhooks = parseBoolean((yield* variable("ENABLE_WEBHOOKS")) ?? "") === false
    const collector = yield* variable("OTEL_EXPORTER_OTLP_ENDPOINT")
    if (collector && !isHttpUrl(collector)) {
      const message = "OTEL_EXPORTER_OTLP_ENDPOINT is not an http or https URL"
      return yield* new StartupError({ message, remedy: "Set it to one such as http://collector:4318, or unset it" })
    }
    const clientId = yield* variable("O11Y_AUTH0_CLIENT_ID")
    const clientSecret = yield* variable("O11Y_AUTH0_CLIENT_SECRET")
    const token = yield* variable("CLUSTER_CONFIG_TOKEN")
    const headers = yield* variable("OTEL_EXPORTER_OTLP_HEADERS")
    return {
      ...settings,
      clusterConfig: clusterConfig && {
        ...clusterConfig,
        token: token ? Redacted.make(token.trim()) : clusterConfig.token,
      },
      operations: token
        ? { ...operations, configManager: { ...operations?.configManager, token: Redacted.make(token.trim()) } }
        : operations,
      observability: observability && {
        ...observability,
        clientId: clientId ?? observability.clientId,
        clientSecret: clientSecret ? Redacted.make(clientSecret) : observability.clientSecret,
      },
      metrics: { bindAddress: flags["metrics-bind-address"] ?? metrics?.bindAddress },
      health: { bindAddress: flags["health-probe-bind-address"] ?? health?.bindAddress },
      webhooks: noWebhooks ? { bindAddress: "off" } : webhooks,
      leaderElection: { ...leaderElection, enabled: flags["leader-elect"] ?? leaderElection?.enabled },
      gardener: gardener && { ...gardener, kubeconfigPath: garden ?? gardener.kubeconfigPath },
      tracing: {
        endpoint: collector ?? tracing?.endpoint,
        headers: headers ? { ...tracing?.headers, ...(yield* headersOf(headers)) } : tracing?.headers,
      },
    }
  })
