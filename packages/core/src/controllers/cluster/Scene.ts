import { Effect } from "effect"
import type { Cluster } from "../../api/Cluster.js"
import type { Kube, KubeClient } from "../../kube/Kube.js"
import { Cloud } from "../../ports/Cloud.js"
import type { CloudAccount, CloudDialect } from "../../ports/CloudAccount.js"
import { ClusterConfig } from "../../ports/ClusterConfig.js"
import type { ResolvedConfig } from "../../ports/ConfigDocument.js"
import { DataPlane, type DataPlaneDriver, type Site } from "../../ports/DataPlane.js"
import type { DatabaseError } from "../../ports/database/Instance.js"
import type { Owner } from "../../ports/Owner.js"
import type { ProvisionError } from "../../ports/Provision.js"
import type * as Controller from "../../runtime/Controller.js"
import { openAccount } from "../account/Credentials.js"
import { accountOf, placeOf } from "../network/Site.js"

export type Run = Controller.Run<Omit<Cluster, "metadata">, typeof Cluster.schema.Encoded>

/** One part of a Cluster's reconcile. */
export type Task<A = void> = Effect.Effect<A, ProvisionError | DatabaseError, Kube | Cloud | DataPlane>

/** One Cluster, where it lives, and the run that is working on it. */
export interface Home {
  readonly cluster: Cluster
  readonly owner: Owner
  readonly site: Site
  readonly region: string
  readonly run: Run
  readonly dataPlane: DataPlaneDriver
  /** Absent on an existing cluster, where there is no Account either. */
  readonly dialect: CloudDialect | undefined
  /** Opened on first use, so that what needs no cloud goes on while the cloud's credentials fail. */
  readonly account: Task<CloudAccount>
}

/** The same, once its data plane has been reached. */
export interface Scene extends Home {
  readonly plane: KubeClient
}

/** A scene in a cloud, rather than on an existing cluster. */
export interface CloudScene extends Scene {
  readonly dialect: CloudDialect
}

export const isInCloud = (scene: Scene): scene is CloudScene => scene.dialect !== undefined

export const homeOf: (cluster: Cluster, owner: Owner, site: Site, run: Run) => Task<Home> = Effect.fnUntraced(
  function* (cluster, owner, site, run) {
    const dataPlane = yield* (yield* DataPlane).of(site.type)
    const dialect = site.network.spec.existing
      ? undefined
      : (yield* (yield* Cloud).driver(site.type.spec.cloud)).dialect
    const account = yield* Effect.cached(Effect.flatMap(accountOf(site), openAccount))
    return { cluster, owner, site, region: placeOf(site.network).region, run, dataPlane, dialect, account }
  },
)

export const sceneOf = (home: Home): Task<Scene> =>
  Effect.map(home.dataPlane.connect(home.site), (plane) => Object.assign({}, home, { plane }))

export const configOf = (
  { owner: { namespace, name }, site }: Pick<Home, "owner" | "site">,
  version: string,
): Task<ResolvedConfig> =>
  Effect.flatMap(ClusterConfig, (config) =>
    config.resolve({ providerType: site.type.metadata.name, version, namespace, cluster: name }),
  )
