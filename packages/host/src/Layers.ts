import { Aws, S3Compatible } from "@infra/aws"
import {
  Cloud,
  ClusterConfig,
  DataPlane,
  Hibernation,
  Installation,
  Kube,
  type KubeClient,
  Kubeconfig,
  Layers,
  Metrics,
} from "@infra/core"
import { Collectors } from "@infra/core/internal"
import { Gardener } from "@infra/gardener"
import { Gcp } from "@infra/gcp"
import { Chaos } from "@infra/operations"
import { Context, Effect, Layer, Redacted } from "effect"
import * as AddOns from "./AddOns.js"
import { invalid, type Settings } from "./Config.js"
import type { Flags } from "./Flags.js"
import { StartupError, withRemedy } from "./StartupError.js"

/** The client that Gardener's driver and the Shoots' collector share, if a garden is configured. */
export class Garden extends Context.Tag("@infra/host/Garden")<Garden, { readonly client?: KubeClient }>() {}

/** Commands can choose a context too. */
type Given = Flags & { readonly context?: string | undefined }

export const controlPlane = ({ kubeconfig, context, namespace }: Given): Layer.Layer<Kube, StartupError> =>
  Layer.scoped(
    Kube,
    Kubeconfig.select({ file: kubeconfig, context }).pipe(
      withRemedy("Pass the control plane's kubeconfig with --kubeconfig"),
      Effect.flatMap(({ connection }) =>
        Kube.connect(connection, { fieldManager: "infra-provider", namespace: namespace || undefined }),
      ),
    ),
  )

export const clouds = ({ aws, gcp, cloud }: Settings): Layer.Layer<Cloud> => {
  const accessToken = gcp?.accessToken && Redacted.value(gcp.accessToken)
  return Cloud.layer([Aws.driver(aws), Gcp.driver({ ...gcp, accessToken })], cloud)
}

const dataPlanes = ({ config }: Flags, { gardener }: Settings) =>
  Layer.unwrapScoped(
    Effect.gen(function* () {
      if (!gardener) return Layer.merge(DataPlane.layer([Layers.existingClusters]), Layer.succeed(Garden, {}))
      if (!gardener.kubeconfigPath) {
        return yield* invalid(config, "gardener.kubeconfigPath: is missing, and GARDENER_CONFIG is not set")
      }
      const explained = withRemedy("Check GARDENER_CONFIG, or else gardener.kubeconfigPath in the config")
      const client = yield* explained(Gardener.connect({ ...gardener, garden: gardener.kubeconfigPath }))
      const driver = explained(Gardener.driver({ ...gardener, garden: client }))
      return Layer.merge(DataPlane.layer([driver, Layers.existingClusters]), Layer.succeed(Garden, { client }))
    }),
  )

const clusterConfig = ({ clusterConfig: source }: Settings): Layer.Layer<never, StartupError> => {
  const { path, url } = source ?? {}
  const layer = path
    ? Layers.clusterConfigFile({ ...source, path })
    : url
      ? Layers.clusterConfigService({ ...source, url })
      : Layer.empty
  return Layer.mapError(
    layer,
    ({ message }) => new StartupError({ message, remedy: "Check clusterConfig in the config, and what it names" }),
  )
}

const observability = (flags: Flags, { observability: service }: Settings): Layer.Layer<never, StartupError> => {
  if (!flags["enable-o11y-agent"]) return Layer.empty
  if (!service) return Layer.fail(invalid(flags.config, "observability: is missing, and --enable-o11y-agent needs it"))
  const { clientId = "", clientSecret = Redacted.make("") } = service
  const remedy = "Check O11Y_AUTH0_CLIENT_ID and O11Y_AUTH0_CLIENT_SECRET, or else observability in the config"
  return Layer.mapError(
    Layers.observabilityService({ ...service, clientId, clientSecret }),
    ({ message }) => new StartupError({ message, remedy }),
  )
}

export type Services = Metrics | Installation | Kube | Cloud | DataPlane | Garden

/** Builds `next` after, and on top of, the layers so far. */
const andThen =
  <A2, E2, R2>(next: Layer.Layer<A2, E2, R2>) =>
  <A, E, R>(before: Layer.Layer<A, E, R>) =>
    Layer.provideMerge(next, before)

/** What the controllers and webhooks need, in the order of the start. */
export const make = (flags: Given, settings: Settings): Layer.Layer<Services, StartupError> =>
  Metrics.layer.pipe(
    andThen(Collectors.cloudCalls),
    andThen(Collectors.changefeeds),
    andThen(Installation.layer({ id: settings.installation, providerTypes: settings.providerTypes })),
    andThen(Hibernation.layer({ ...settings.hibernation, users: [Chaos.needsNetwork] })),
    andThen(AddOns.layer(flags, settings.addOns)),
    andThen(controlPlane(flags)),
    andThen(clouds(settings)),
    andThen(S3Compatible.layer),
    andThen(observability(flags, settings)),
    andThen(clusterConfig(settings)),
    andThen(dataPlanes(flags, settings)),
  )

/** What a role needs besides, that makes TiDB's pods and tidies up after BR. */
export const forPods = (settings: Settings): Layer.Layer<never, StartupError> =>
  Layer.mergeAll(
    S3Compatible.layer,
    Layer.scopedDiscard(Effect.flatMap(ClusterConfig, ({ refresh }) => refresh ?? Effect.void)).pipe(
      Layer.provideMerge(clusterConfig(settings)),
    ),
  )

/** What the other roles need. Nothing here is dialled before a role uses it. */
export const forRoles = (flags: Given, settings: Settings): Layer.Layer<Services, StartupError> =>
  Metrics.layer.pipe(
    andThen(Collectors.cloudCalls),
    andThen(Installation.layer({ id: settings.installation, providerTypes: settings.providerTypes })),
    andThen(controlPlane(flags)),
    andThen(clouds(settings)),
    andThen(dataPlanes(flags, settings)),
  )
