import { Aws } from "@infra/aws"
import {
  Cloud,
  Controller,
  Controllers,
  DataPlane,
  Installation,
  Kube,
  Kubeconfig,
  type Listener,
  Metrics,
} from "@infra/core"
import { Gardener } from "@infra/gardener"
import { Admission, serve } from "@infra/webhooks"
import { Config, Effect, Fiber, Layer, type Scope } from "effect"
import { defaultCertDir, type Settings } from "./Config.js"
import type { Flags } from "./Flags.js"
import { checkControlPlane } from "./Preflight.js"
import { probe, servePages } from "./Probes.js"
import { StartupError, withRemedy } from "./StartupError.js"
import type { BindAddress } from "./Values.js"

/** Runs the host until it is interrupted. */
export const run = (flags: Flags, settings: Settings): Effect.Effect<never, StartupError> =>
  Effect.gen(function* () {
    let state: "starting" | "serving" | "stopping" = "starting"
    yield* serveProbes(flags, settings, () => (state === "serving" ? undefined : `the host is ${state}`))
    yield* serveMetrics(flags, settings)
    yield* serveWebhooks(settings)
    yield* checkControlPlane
    const controllers = yield* Controller.warm(Controllers.all)
    state = "serving"
    yield* Effect.logInfo(`Reconciling as the installation ${settings.installation}`)
    // Readiness fails first; then the scope stops the controllers, the webhooks and the other listeners, in turn.
    return yield* Effect.onInterrupt(Fiber.join(yield* Effect.forkScoped(controllers)), () => {
      state = "stopping"
      return Effect.logInfo("Stopping")
    }).pipe(withRemedy("Check the API server, and that manifests/rbac.yaml is applied"))
  }).pipe(Effect.scoped, Effect.provide(layerOf(flags, settings)))

const layerOf = (flags: Flags, { installation, providerTypes, cloud, aws, gardener }: Settings) => {
  const controlPlane = Kubeconfig.load(flags.kubeconfig).pipe(
    withRemedy("Pass the control plane's kubeconfig with --kubeconfig"),
    Effect.flatMap((connection) => Kube.connect(connection, { fieldManager: "infra-provider" })),
  )
  const garden =
    gardener &&
    Gardener.driver({ ...gardener, garden: gardener.kubeconfigPath }).pipe(
      withRemedy("Check gardener.kubeconfigPath in the config"),
    )
  return Layer.mergeAll(
    Installation.layer({ id: installation, providerTypes }),
    Cloud.layer([Aws.driver(aws)], cloud),
    DataPlane.layer(garden ? [garden] : []),
  ).pipe(Layer.provideMerge(Layer.scoped(Kube, controlPlane)), Layer.provideMerge(Metrics.layer))
}

const listening = <E, R>(
  what: string,
  address: BindAddress,
  listen: (address: Listener.Address) => Effect.Effect<number, E, R>,
) =>
  address === "off"
    ? Effect.void
    : Effect.flatMap(listen(address), (port) => Effect.logInfo(`Serving ${what} on port ${port}`))

const elsewhere = (setting: string) => `Stop what is using it, or choose another address with ${setting}`

const serveProbes = (flags: Flags, settings: Settings, notServing: () => string | undefined) =>
  Effect.gen(function* () {
    const { watches } = yield* Kube
    const caches = Effect.map(watches, (all) => {
      const behind = all.find(({ synced }) => !synced)
      return behind && `${behind.resource} has not been listed yet${behind.problem ? `: ${behind.problem}` : ""}`
    })
    const [live, ready] = [{ ping: Effect.succeed(undefined) }, { caches, webhooks: Effect.sync(notServing) }]
    yield* listening(
      "probes",
      flags["health-probe-bind-address"] ?? settings.health?.bindAddress ?? { port: 8081 },
      (address) => servePages(address, (url) => probe("/healthz", live, url) ?? probe("/readyz", ready, url)),
    )
  }).pipe(withRemedy(elsewhere("--health-probe-bind-address")))

const serveMetrics = (flags: Flags, settings: Settings) =>
  Effect.gen(function* () {
    const { scrape, registry } = yield* Metrics
    const page = Effect.map(scrape, (body) => ({ status: 200, body, type: registry.contentType }))
    yield* listening(
      "metrics",
      flags["metrics-bind-address"] ?? settings.metrics?.bindAddress ?? { port: 8080 },
      (address) => servePages(address, (url) => (url.pathname === "/metrics" ? page : undefined)),
    )
  }).pipe(withRemedy(elsewhere("--metrics-bind-address")))

const serveWebhooks = ({ webhooks }: Settings): Effect.Effect<void, StartupError, Kube | Scope.Scope> =>
  Effect.gen(function* () {
    if ((yield* Effect.orDie(Config.withDefault(Config.string("ENABLE_WEBHOOKS"), ""))) === "false") return
    yield* listening("webhooks", webhooks?.bindAddress ?? { port: 9443 }, (address) =>
      Effect.mapError(
        serve(Admission.routes, { address, certDir: webhooks?.certDir ?? defaultCertDir }),
        ({ _tag, message }) => {
          const noCertificate = "Point webhooks.certDir in the config to a certificate, or set ENABLE_WEBHOOKS=false"
          return new StartupError({
            message,
            remedy: _tag === "ListenError" ? elsewhere("webhooks.bindAddress") : noCertificate,
          })
        },
      ),
    )
  })
