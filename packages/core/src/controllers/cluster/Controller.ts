import { Effect } from "effect"
import { Account } from "../../api/Account.js"
import { Cluster } from "../../api/Cluster.js"
import { Network } from "../../api/Network.js"
import { NetworkPeer } from "../../api/NetworkPeer.js"
import { Provider } from "../../api/Provider.js"
import { ProviderType } from "../../api/ProviderType.js"
import * as Rules from "../../api/rules/index.js"
import { normalize } from "../../api/Version.js"
import { Namespace, Secret } from "../../kube/Builtin.js"
import { Kube } from "../../kube/Kube.js"
import { Cloud } from "../../ports/Cloud.js"
import type { DataPlane } from "../../ports/DataPlane.js"
import type { Installation } from "../../ports/Installation.js"
import * as Owner from "../../ports/Owner.js"
import * as Controller from "../../runtime/Controller.js"
import { Stalled, type Waiting } from "../../runtime/Outcome.js"
import * as Rbac from "../../runtime/Rbac.js"
import * as BackupPolicy from "../backupPolicy/index.js"
import { conventions, independently, refuse, withDefaults } from "../Conventions.js"
import { existingParent, heldParent, notReady } from "../Family.js"
import { ensureMonitoring, removeMonitoring, targetOf } from "../Monitoring.js"
import { isServed, siteOf } from "../network/Site.js"
import * as Agenda from "../turns/Agenda.js"
import { admit, refuseInvalid } from "./Admission.js"
import { ensureEncryption } from "./cloud/Encryption.js"
import { ensureIdentity } from "./cloud/Identity.js"
import { openEndpoints } from "./Endpoints.js"
import { namespaceOf } from "./Layout.js"
import { ensureNamespace } from "./Namespace.js"
import { design } from "./nodes/Design.js"
import { type Absent, observe } from "./nodes/Observe.js"
import type { Observed } from "./nodes/Progress.js"
import { rollOut } from "./nodes/Rollout.js"
import { phaseOf } from "./Phase.js"
import { awaitAwake, noteRest, rest } from "./Rest.js"
import { restrictAccess, restrictPrivateLink } from "./Restrictions.js"
import { configOf, type Home, homeOf, isInCloud, type Scene, sceneOf, type Task } from "./Scene.js"
import { republishPassword, withdrawConnection } from "./secrets/Connection.js"
import { ensureRootSecret, rotatePassword } from "./secrets/Password.js"
import { copyStorageKey } from "./secrets/StorageKey.js"
import { ensureTls, type Tls } from "./secrets/Tls.js"
import { tearDown } from "./Teardown.js"
import { awaitUsers } from "./Users.js"

const networkOf = ({ metadata, spec }: Cluster) =>
  Effect.flatMap(Kube, (kube) => kube.get(Network, { namespace: metadata.namespace, name: spec.network }))

/** A Cluster gets a namespace in its Network's data plane, TiDB's nodes in it, and the ways to reach them. */
export const controller: Controller.Controller<Kube | Installation | Cloud | DataPlane> = Controller.make(Cluster, {
  ...conventions<Cluster>({
    served: (cluster, types) =>
      Effect.flatMap(networkOf(cluster), (n) => (n ? isServed(n, types) : Effect.succeed(true))),
    phase: phaseOf,
  }),
  permissions: [
    ...[Account, ProviderType, Provider, Network, NetworkPeer, Namespace].map(Rbac.read),
    ...Agenda.permissions,
    ...BackupPolicy.permissions,
    Rbac.write(Secret),
  ],
  // A run spends most of its time waiting for the cloud, above all in a new process, which has to ask everything.
  concurrency: 64,

  apply: Effect.fn("Cluster.apply")(function* (given, run) {
    const site = yield* siteOf(yield* heldParent(given, Network, given.spec.network), existingParent)
    const cluster = yield* withDefaults(given, run, Rules.cluster.defaults(given, site))
    if (!site.network.status.dataPlane)
      return yield* Effect.zipRight(refuseInvalid(cluster), Effect.fail(unbuilt(site.network)))

    const owner = yield* Owner.of(Cluster, cluster)
    const home = yield* homeOf(cluster, owner, site, run)
    if (site.network.status.hibernation) yield* independently(run, [rest(home), restrictPrivateLink(home)])
    else yield* noteRest(home, buildAndRestrict(home))
    yield* ensureMonitoring({ ...targetOf("Cluster", owner, site), dataPlaneNamespace: namespaceOf(owner) }, run)
  }),

  cleanup: Effect.fn("Cluster.cleanup")(function* (cluster, run) {
    const owner = yield* Owner.of(Cluster, cluster)
    // The namespace is on record before anything is made, unless the status was lost in a restore.
    const started = cluster.status.dataPlaneNamespace !== undefined || owner.instanceId !== cluster.metadata.uid
    const network = started ? yield* networkOf(cluster) : undefined
    const site = network && (yield* siteOf(network, existingParent))
    // A Cluster that is protected or in use goes on serving, so access to it can still be taken away.
    const held = yield* Effect.either(
      Effect.zipRight(refuse(Rules.cluster.checkDeletion(cluster)), awaitUsers(cluster, run)),
    )
    const limit: Task =
      site && held._tag === "Left" ? Effect.flatMap(homeOf(cluster, owner, site, run), restrictAccess) : Effect.void
    yield* independently(run, [held, limit])
    if (site?.network.status.hibernation) yield* awaitAwake(yield* homeOf(cluster, owner, site, run))
    if (site) {
      yield* BackupPolicy.endLog(cluster, run)
      yield* tearDown(cluster, owner, site, run)
      yield* BackupPolicy.dropLog(cluster, run)
    }
    yield* withdrawConnection(cluster, owner)
    yield* removeMonitoring(cluster, owner, run)
    yield* (yield* Cloud).forget(owner)
  }),
})

const buildAndRestrict = (home: Home) =>
  Effect.flatMap(Effect.either(build(home)), (built) =>
    independently(home.run, [built, restrictAccess(home, built._tag === "Right")]),
  )

const build = Effect.fnUntraced(function* (home: Home) {
  const { cluster, owner, run } = home
  yield* refuseInvalid(cluster)
  const scene = yield* sceneOf(home)
  const observed = yield* observe(scene.plane, owner)
  yield* admit(scene, observed.shape)
  yield* run.save({ instanceId: owner.instanceId, dataPlaneNamespace: namespaceOf(owner) })

  yield* ensureNamespace(scene)
  const tls = yield* ensureTls(scene)
  const rootSecret = yield* ensureRootSecret(scene, observed.tidb)
  yield* independently(run, [
    Effect.zipRight(rotatePassword(scene, tls.instance, rootSecret, observed.tidb), republishPassword(scene)),
    ensureNodes(scene, tls, observed),
    isInCloud(scene) ? Effect.void : copyStorageKey(scene),
    openEndpoints(scene, observed.tidb, tls.instance.tls.ca),
  ])
})

const unbuilt = (network: Network): Waiting | Stalled => {
  const message = `Network ${network.metadata.name} was deleted before it was ready; delete this Cluster`
  return network.metadata.deletionTimestamp
    ? new Stalled({ reason: "NetworkDeleting", message })
    : notReady(Network, network)
}

const ensureNodes = Effect.fnUntraced(function* (
  scene: Scene,
  { instance, loadedBy }: Tls,
  observed: Observed | Absent,
) {
  const { cluster, owner, site } = scene
  const running = observed.shape
  const identityAt = isInCloud(scene)
    ? yield* Effect.zipRight(ensureEncryption(scene), ensureIdentity(scene, running?.version))
    : () => ({})
  const shapeAt = (version: string) =>
    Effect.map(configOf(scene, version), (config) =>
      design({
        spec: cluster.spec,
        owner,
        type: site.type,
        version,
        config,
        identity: identityAt(version),
        loadedBy,
        running,
      }),
    )
  const wanted = yield* shapeAt(normalize(cluster.spec.version))
  const meanwhile = running && running.version !== wanted.version ? yield* shapeAt(running.version) : wanted
  yield* rollOut(scene, instance, observed, { wanted, meanwhile })
})
