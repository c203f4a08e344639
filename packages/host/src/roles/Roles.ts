import { type Listener, Rbac } from "@infra/core"
import { Chaos, ClusterProxy, ConfigManager, InfraExporter, Prober, QuotaExporter } from "@infra/operations"
import { Effect, Layer } from "effect"
import { invalid, type Settings } from "../Config.js"
import type { Flags } from "../Flags.js"
import { sharedKinds } from "../Kinds.js"
import type { Services } from "../Layers.js"
import { ownNamespace } from "../Leadership.js"
import { StartupError } from "../StartupError.js"
import type { BindAddress } from "../Values.js"
import * as Manager from "./Manager.js"
import type { Name } from "./Names.js"

type Part = (settings: Settings, flags: Flags) => Layer.Layer<never, StartupError, Services>

export interface Role {
  readonly permissions: ReadonlyArray<Rbac.Permission>
  /** What every replica runs. */
  readonly serve?: Part
  /** What only the elected one runs. */
  readonly lead?: Part
}

const addressOf = (given: BindAddress | undefined, port: number): Listener.Address | undefined =>
  given === "off" ? undefined : (given ?? { port })

const checkSection = (section: string) =>
  Layer.mapError(
    ({ message }: Error) => new StartupError({ message, remedy: `Check operations.${section} in the config` }),
  )

const proxy: Part = ({ operations }, { config }) => {
  const {
    bindAddress,
    certDir,
    plainHttp,
    routes = ClusterProxy.defaultRoutes,
    extraRoutes = [],
    ...rest
  } = operations?.proxy ?? {}
  const address = addressOf(bindAddress, 8443)
  if (!address) return Layer.fail(invalid(config, "operations.proxy.bindAddress: is 0, so there is nothing to serve"))
  if (!certDir && !plainHttp)
    return Layer.fail(
      invalid(config, "operations.proxy.certDir: is missing; behind something that ends TLS, set plainHttp"),
    )
  const options = { ...rest, address, certDir: certDir ?? false, routes: [...routes, ...extraRoutes] } as const
  return ClusterProxy.layer(options).pipe(checkSection("proxy"))
}

const inNamespace = ({ operations }: Settings, layer: (namespace: string) => ReturnType<Part>) =>
  Layer.unwrapEffect(Effect.map(ownNamespace, (own) => layer(operations?.configManager?.namespace ?? own)))

const configServer: Part = (settings) =>
  inNamespace(settings, (namespace) => {
    const { bindAddress, webhookBindAddress, certDir } = settings.operations?.configManager ?? {}
    const [address, webhookAddress] = [addressOf(bindAddress, 8082), addressOf(webhookBindAddress, 8083)]
    const token = settings.operations?.configManager?.token
    return ConfigManager.server({ namespace, address, webhookAddress, certDir, token }).pipe(
      checkSection("configManager"),
    )
  })

export const roles: Readonly<Record<Name, Role>> = {
  prober: { permissions: Prober.permissions, lead: ({ operations }) => Prober.layer(operations?.prober) },
  proxy: { permissions: ClusterProxy.permissions, serve: proxy },
  "quota-exporter": {
    permissions: QuotaExporter.permissions,
    lead: ({ operations }) => QuotaExporter.layer(operations?.quotaExporter),
  },
  "infra-exporter": {
    permissions: [...InfraExporter.permissions, ...sharedKinds.map(Rbac.read)],
    lead: ({ operations }, { namespace }) =>
      InfraExporter.layer({ ...operations?.infraExporter, namespace: namespace || undefined, moreKinds: sharedKinds }),
  },
  chaos: { permissions: Chaos.permissions, lead: Chaos.layer },
  "config-manager": {
    permissions: ConfigManager.permissions,
    serve: configServer,
    lead: (settings) => inNamespace(settings, (namespace) => ConfigManager.layer({ namespace })),
  },
  manager: Manager.role,
}
