import { Effect } from "effect"
import { Cluster } from "../../api/Cluster.js"
import { Network } from "../../api/Network.js"
import { Provider } from "../../api/Provider.js"
import { ProviderType } from "../../api/ProviderType.js"
import * as Rules from "../../api/rules/index.js"
import { normalize } from "../../api/Version.js"
import { Namespace, Secret } from "../../kube/Builtin.js"
import * as Intent from "../../kube/Intent.js"
import { Kube } from "../../kube/Kube.js"
import { Cloud } from "../../ports/Cloud.js"
import { ClusterConfig } from "../../ports/ClusterConfig.js"
import { DataPlane, type Site } from "../../ports/DataPlane.js"
import type { Installation } from "../../ports/Installation.js"
import * as Owner from "../../ports/Owner.js"
import * as Controller from "../../runtime/Controller.js"
import { type Outcome, Stalled, Waiting } from "../../runtime/Outcome.js"
import * as Rbac from "../../runtime/Rbac.js"
import { conventions, refuse, unlessAbandoned, withDefaults } from "../Conventions.js"
import { existingParent, heldParent, notReady } from "../Family.js"
import { ensureMonitoring, removeMonitoring, targetOf } from "../Monitoring.js"
import { isServed, siteOf } from "../network/Site.js"
import { TidbCluster } from "./Kinds.js"
import { metadataOf, namespaceOf, tidbName } from "./Layout.js"
import { nodesOf, pending } from "./Progress.js"
import { existingOf, machinesOf, poolsOf } from "./Render.js"
import { ensureCredentials, publishConnection, withdrawConnection } from "./Secrets.js"
import { ensureNamespace, ensurePrivateEndpoint, ensureTidb, removeWorkload } from "./Workload.js"

const networkOf = ({ metadata, spec }: Cluster) =>
  Effect.flatMap(Kube, (kube) => kube.get(Network, { namespace: metadata.namespace, name: spec.network }))

const refuseUnsupported = (cluster: Cluster) => {
  const fields = Rules.features.unsupported(cluster)
  const message = `This release does not support ${fields.join(", ")}, and builds no Cluster that lacks what was asked for; remove them`
  return fields.length > 0 ? new Stalled({ reason: "NotSupported", message }) : Effect.void
}

const configOf = ({ spec }: Cluster, { namespace, name }: Owner.Owner, { type }: Site) =>
  Effect.flatMap(ClusterConfig, (config) =>
    config.resolve({ providerType: type.metadata.name, version: spec.version, namespace, cluster: name }),
  )

const intentOf = (tidb: TidbCluster | undefined) => tidb?.metadata.annotations?.[Intent.annotation]

const unbuilt = (network: Network): Waiting | Stalled => {
  const message = `Network ${network.metadata.name} was deleted before it was ready; delete this Cluster`
  return network.metadata.deletionTimestamp
    ? new Stalled({ reason: "NetworkDeleting", message })
    : notReady(Network, network)
}

const phaseOf = ({ metadata, spec, status }: Cluster, outcome: Outcome["_tag"]): string => {
  if (outcome === "Succeeded") return "Normal"
  if (!status.version) return "Creating"
  if (status.version !== normalize(spec.version)) return "Upgrading"
  // A node that fails is no modification: Ready says so, and the phase stays.
  return status.phase === "Normal" && status.observedGeneration === metadata.generation ? "Normal" : "Modifying"
}

/** A Cluster gets worker pools, a TidbCluster in a namespace of its own, and a connection Secret. */
export const controller: Controller.Controller<Kube | Installation | Cloud | DataPlane> = Controller.make(Cluster, {
  ...conventions<Cluster>({
    served: (cluster, types) =>
      Effect.flatMap(networkOf(cluster), (n) => (n ? isServed(n, types) : Effect.succeed(true))),
    phase: phaseOf,
  }),
  permissions: [
    Rbac.read(ProviderType),
    Rbac.read(Provider),
    Rbac.read(Network),
    Rbac.read(Namespace),
    Rbac.write(Secret),
  ],

  apply: Effect.fn("Cluster.apply")(function* (given, run) {
    const site = yield* siteOf(yield* heldParent(given, Network, given.spec.network), existingParent)
    const cluster = yield* withDefaults(given, run, Rules.cluster.defaults(given, site))
    yield* refuse(Rules.cluster.check(cluster))
    yield* refuseUnsupported(cluster)
    if (!site.network.status.dataPlane) return yield* Effect.fail(unbuilt(site.network))

    const owner = yield* Owner.of(Cluster, cluster)
    const dataPlane = yield* (yield* DataPlane).of(site.type)
    const plane = yield* dataPlane.connect(site)
    const running = yield* plane.get(TidbCluster, metadataOf(owner, tidbName))
    const existing = running && existingOf(running)
    yield* refuse([
      ...Rules.cluster.check(cluster, existing),
      ...Rules.cluster.checkOffer(cluster, site, existing),
      ...Rules.cluster.checkFit(cluster, site.type, cluster.status.machines),
    ])

    const config = yield* configOf(cluster, owner, site)
    const machines = machinesOf(cluster, site.type)
    const pools = poolsOf(cluster, owner, machines)
    yield* run.save({ instanceId: owner.instanceId, dataPlaneNamespace: namespaceOf(owner), machines })
    yield* ensureNamespace(cluster, owner, plane)
    yield* dataPlane.setPools(site, owner, pools, "grow")
    const credentials = yield* ensureCredentials(cluster, owner, plane, running)
    const observed = yield* ensureTidb({ cluster, owner, config }, plane)
    // A new config is a modification too, though the generation stays.
    if (intentOf(running) !== intentOf(observed.tidb)) yield* run.report({ phase: "Modifying" })
    yield* run.report({ components: nodesOf(observed) })
    const message = pending(observed)

    // Root has no password at first, so nothing leads to it from outside until it has one.
    if (observed.tidb.status?.tidb?.passwordInitialized) {
      const { dialect } = yield* (yield* Cloud).driver(site.type.spec.cloud)
      const endpoint = yield* ensurePrivateEndpoint(owner, plane, dialect.loadBalancer("private"))
      const name = yield* publishConnection(cluster, owner, { ...credentials, ...endpoint })
      yield* run.report({ endpoints: { private: endpoint }, binding: { name } })
    }
    if (message) return yield* new Waiting({ reason: "Converging", message })
    yield* dataPlane.setPools(site, owner, pools, "exact")
    yield* ensureMonitoring({ ...targetOf("Cluster", owner, site), dataPlaneNamespace: namespaceOf(owner) }, run)
    return { version: normalize(cluster.spec.version) }
  }),

  cleanup: Effect.fn("Cluster.cleanup")(function* (cluster, run) {
    yield* refuse(Rules.cluster.checkDeletion(cluster))
    const owner = yield* Owner.of(Cluster, cluster)
    // The namespace is on record before anything is made, unless the status was lost in a restore.
    const started = cluster.status.dataPlaneNamespace !== undefined || owner.instanceId !== cluster.metadata.uid
    const network = started ? yield* networkOf(cluster) : undefined
    if (network) yield* leaveDataPlane(cluster, owner, yield* siteOf(network, existingParent), run)
    yield* withdrawConnection(cluster, owner)
    yield* removeMonitoring(cluster, owner, run)
  }),
})

const leaveDataPlane = (cluster: Cluster, owner: Owner.Owner, site: Site, run: Controller.PlainRun) =>
  Effect.gen(function* () {
    const namespace = namespaceOf(owner)
    const dataPlane = yield* (yield* DataPlane).of(site.type)
    const workload = Effect.gen(function* () {
      if (yield* dataPlane.mayHoldWorkloads(site)) return yield* removeWorkload(owner, yield* dataPlane.connect(site))
      if (!cluster.status.dataPlaneNamespace) return
      const message = `The data plane went first, so the volumes that were claimed from its namespace ${namespace} may be left in the cloud`
      yield* run.event({ type: "Warning", reason: "VolumesRetained", message })
    })
    yield* unlessAbandoned(cluster, run, `the namespace ${namespace} in the data plane, with its volumes`, workload)
    yield* unlessAbandoned(cluster, run, "its worker pools", dataPlane.setPools(site, owner, [], "exact"))
  })
