import { Effect, Either, type Scope } from "effect"
import { Namespace, Secret, secretValue } from "../../kube/Builtin.js"
import type { Endpoint } from "../../kube/Connection.js"
import type { KubeError } from "../../kube/Errors.js"
import { digest } from "../../kube/Json.js"
import { Kube, type KubeClient } from "../../kube/Kube.js"
import * as Remotes from "../../kube/Remotes.js"
import type { DataPlaneCall, DataPlaneDriver, Site } from "../../ports/DataPlane.js"
import * as Egress from "../../ports/Egress.js"
import { Stalled, Waiting } from "../../runtime/Outcome.js"
import * as TenantKubeconfig from "./TenantKubeconfig.js"

type Connect = (endpoint: Endpoint, name: string) => Effect.Effect<KubeClient, never, Scope.Scope>

interface Way {
  /** Changes with the Secret and with the allow-list. */
  readonly identity: string
  readonly endpoint: Endpoint
}

/** Its uid is the nearest thing to an id that a Kubernetes cluster has. */
const landmark = { name: "kube-system" }

const secretOf = ({ network: { metadata, spec } }: Site) => {
  const { name = "", key = "" } = spec.existing?.kubeconfigSecretRef ?? {}
  return { namespace: metadata.namespace, name, key }
}

const readEndpoint = (site: Site): DataPlaneCall<Endpoint> =>
  Effect.gen(function* () {
    const { key, ...ref } = secretOf(site)
    const secret = yield* (yield* Kube).get(Secret, ref)
    const message = `The Secret ${ref.name} does not exist; create it, with a kubeconfig under the key ${key}`
    if (!secret) return yield* new Waiting({ reason: "SecretNotFound", message })
    const source = secretValue(secret, key)
    const named = `The kubeconfig in the Secret ${ref.name}`
    const endpoint = yield* Either.mapLeft(
      source === undefined ? Either.left(`there is no key ${key}`) : TenantKubeconfig.read(source),
      (problem) => new Stalled({ reason: "InvalidKubeconfig", message: `${named} is refused: ${problem}` }),
    )
    const lookup = yield* Egress.admit(site.provider, endpoint.server, `${named} is refused`)
    return { ...endpoint, tls: { ...endpoint.tls, lookup } }
  })

const unusable = ({ network }: Site, error: KubeError): Waiting | Stalled => {
  const cluster = `The cluster of Network ${network.metadata.name}`
  return error._tag === "ApiError" && (error.code === 401 || error.code === 403)
    ? new Stalled({
        reason: "DataPlaneDenied",
        message: `${cluster} refuses its kubeconfig: ${error.message}`,
        recheck: "1 minute",
      })
    : new Waiting({
        reason: "DataPlaneUnreachable",
        message: `${cluster} does not answer: ${error.message}`,
        recheck: "15 seconds",
      })
}

/** In any other cluster, all that we made would look deleted. */
const identify = (site: Site, found: Effect.Effect<Namespace | undefined, KubeError>): DataPlaneCall<string> =>
  Effect.gen(function* () {
    const id = (yield* Effect.mapError(found, (error) => unusable(site, error)))?.metadata.uid
    if (id && id === (site.network.status.dataPlaneId ?? id)) return id
    const message = `The kubeconfig in the Secret ${secretOf(site).name} does not lead to the cluster that this Network was built on. Put the right one back`
    return yield* new Stalled({ reason: "DataPlaneReplaced", message })
  })

/** The driver, with another way to get a client. */
export const make = (connect: Connect): Effect.Effect<DataPlaneDriver, never, Scope.Scope> =>
  Effect.map(Remotes.make, (remotes) => {
    const ways = new Map<string, Way>()
    const forget = ({ owner }: Site) =>
      Effect.zipRight(
        Effect.sync(() => ways.delete(owner.id)),
        remotes.close(owner.id),
      )

    /** The Secret's content is not cached, so it is read only when its version has changed. */
    const wayOf = Effect.fnUntraced(function* (site: Site) {
      const { namespace, name, key } = secretOf(site)
      const [stored] = yield* (yield* Kube).listMetadata(Secret, { namespace, where: { "metadata.name": name } })
      const identity = digest([stored?.uid, stored?.resourceVersion, key, site.provider.spec.existing])
      const known = ways.get(site.owner.id)
      if (known?.identity === identity) return known
      const way = { identity, endpoint: yield* Effect.tapError(readEndpoint(site), () => forget(site)) }
      ways.set(site.owner.id, way)
      return way
    })

    const clientOf = (site: Site) =>
      Effect.flatMap(wayOf(site), ({ identity, endpoint }) =>
        remotes.get(site.owner.id, identity, connect(endpoint, `existing/${site.owner.namespace}/${site.owner.name}`)),
      )

    return {
      name: "existing",
      verify: () => Effect.void,
      admit: () => Effect.void,
      ensure: Effect.fn("Existing.ensure")(function* (site) {
        const client = yield* clientOf(site)
        // Watches outlive the credentials that opened them. Closing them tells the Clusters at once.
        const probe = Effect.tapError(client.live.get(Namespace, landmark), () => remotes.close(site.owner.id))
        const name = yield* identify(site, probe)
        const version = yield* Effect.mapError(client.api.version, (error) => unusable(site, error))
        return { name, kubernetesVersion: version.replace(/^v/, "").slice(0, 64) }
      }),
      connect: (site) => Effect.tap(clientOf(site), (client) => identify(site, client.get(Namespace, landmark))),
      disconnect: forget,
      addressOf: (site) =>
        Effect.map(wayOf(site), ({ endpoint }) => ({
          server: endpoint.server.href.replace(/\/$/, ""),
          ca: endpoint.tls.ca,
        })),
      // The cluster is the tenant's, so removing it is only letting go of it; and it is never known to be gone.
      remove: forget,
      mayHoldWorkloads: () => Effect.succeed(true),
      issuerOf: () => Effect.succeed(undefined),
      volumeDriver: () => Effect.succeed({ principal: undefined }),
      setPools: () => Effect.void,
      awaitPools: () => Effect.void,
    }
  })

/** Clusters that tenants bring, for `DataPlane.layer`. Their machines are the tenant's business, and they never sleep. */
export const driver: Effect.Effect<DataPlaneDriver, never, Scope.Scope> = make((endpoint, cluster) =>
  Kube.connect(
    { endpoint: Effect.succeed(endpoint), refused: () => Effect.void },
    { fieldManager: "infra-provider", cluster, outageAfter: "15 seconds" },
  ),
)
