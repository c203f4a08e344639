import { Kube, type Listener, Metrics } from "@infra/core"
import { serve } from "@infra/webhooks"
import { Effect, type Scope } from "effect"
import * as Admission from "./Admission.js"
import { defaultCertDir, type Settings } from "./Config.js"
import * as SelfManaged from "./certificate/SelfManaged.js"
import { servePages } from "./Pages.js"
import { type Checks, probe } from "./Probes.js"
import { StartupError, withRemedy } from "./StartupError.js"
import type { BindAddress } from "./Values.js"

type Serving<R> = Effect.Effect<void, StartupError, R | Scope.Scope>

const listening = <E, R>(
  what: string,
  address: BindAddress,
  listen: (address: Listener.Address) => Effect.Effect<number, E, R>,
) =>
  address === "off"
    ? Effect.void
    : Effect.flatMap(listen(address), (port) => Effect.logInfo(`Serving ${what} on port ${port}`))

const elsewhere = (setting: string) => `Stop what is using it, or choose another address with ${setting}`

export const webhooks = ({ webhooks }: Settings): Serving<Kube> =>
  listening("webhooks", webhooks?.bindAddress ?? { port: 9443 }, (address) =>
    webhooks?.selfManaged
      ? Effect.flatMap(SelfManaged.make(webhooks.selfManaged), (keyPair) =>
          serve(Admission.routes, { address, keyPair }),
        )
      : serve(Admission.routes, { address, certDir: webhooks?.certDir ?? defaultCertDir }),
  ).pipe(
    Effect.mapError(({ _tag, message }) => {
      const noCertificate = webhooks?.selfManaged
        ? "Check webhooks.selfManaged in the config, and that the host may get and patch what it names"
        : "Point webhooks.certDir in the config to a certificate, or set ENABLE_WEBHOOKS=false"
      const remedy = _tag === "ListenError" ? elsewhere("webhooks.bindAddress") : noCertificate
      return new StartupError({ message, remedy })
    }),
  )

/** Readiness has nothing to do with leadership, since standbys serve the webhooks too. */
export const probes = ({ health }: Settings, checks: Checks): Serving<Kube> =>
  Effect.gen(function* () {
    const { watches } = yield* Kube
    // Watches that open later, on a first look-up or an election, are no reason to leave the Service.
    const opening = new Set((yield* watches).map(({ resource }) => resource))
    const caches = Effect.map(watches, (all) => {
      for (const { resource, synced } of all) if (synced) opening.delete(resource)
      const behind = all.find(({ resource }) => opening.has(resource))
      return behind && `${behind.resource} has not been listed yet${behind.problem ? `: ${behind.problem}` : ""}`
    })
    const [live, ready] = [{ ping: Effect.succeed(undefined) }, { caches, ...checks }]
    yield* listening("probes", health?.bindAddress ?? { port: 8081 }, (address) =>
      servePages(address, (url) => probe("/healthz", live, url) ?? probe("/readyz", ready, url)),
    )
  }).pipe(withRemedy(elsewhere("--health-probe-bind-address")))

const profiles = Effect.flatMap(
  Effect.promise(() => import("./pprof/Endpoints.js")),
  (endpoints) => endpoints.make,
)

export const metrics = ({ metrics }: Settings, { pprof }: { readonly pprof?: boolean | undefined }): Serving<Metrics> =>
  listening("metrics", metrics?.bindAddress ?? { port: 8080 }, (address) =>
    Effect.gen(function* () {
      const { scrape, registry } = yield* Metrics
      const page = Effect.map(scrape, (body) => ({ status: 200, body, type: registry.contentType }))
      const profileAt = pprof ? yield* profiles : undefined
      return yield* servePages(address, (url) => (url.pathname === "/metrics" ? page : profileAt?.(url)))
    }),
  ).pipe(withRemedy(elsewhere("--metrics-bind-address")))
