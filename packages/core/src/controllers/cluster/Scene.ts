import { Effect } from "effect"
import { Account } from "../../api/Account.js"
import type { Cluster } from "../../api/Cluster.js"
import type { Kube, KubeClient } from "../../kube/Kube.js"
import { Cloud } from "../../ports/Cloud.js"
import type { CloudAccount, CloudDialect } from "../../ports/CloudAccount.js"
import { DataPlane, type DataPlaneDriver, type Site } from "../../ports/DataPlane.js"
import type { DatabaseError } from "../../ports/database/Instance.js"
import type { Owner } from "../../ports/Owner.js"
import type { ProvisionError } from "../../ports/Provision.js"
import type * as Controller from "../../runtime/Controller.js"
import { openAccount } from "../account/Credentials.js"
import { existingParent } from "../Family.js"

export type Run = Omit<Controller.Run<Pick<Cluster, "status">>, "amend">

/** One part of a Cluster's reconcile. */
export type Task<A = void> = Effect.Effect<A, ProvisionError | DatabaseError, Kube | Cloud | DataPlane>

/** One Cluster, where it lives, and the run that is working on it. */
export interface Scene {
  readonly cluster: Cluster
  readonly owner: Owner
  readonly site: Site
  readonly region: string
  readonly run: Run
  readonly dataPlane: DataPlaneDriver
  readonly plane: KubeClient
  readonly dialect: CloudDialect
  /** Opened on first use, so that what needs no cloud goes on while the cloud's credentials fail. */
  readonly account: Task<CloudAccount>
}

export const accountOf = ({ provider }: Site): Task<Account> => existingParent(provider, Account, provider.spec.account)

export const sceneOf = (cluster: Cluster, owner: Owner, site: Site, run: Run): Task<Scene> =>
  Effect.gen(function* () {
    const dataPlane = yield* (yield* DataPlane).of(site.type)
    const { dialect } = yield* (yield* Cloud).driver(site.type.spec.cloud)
    const account = yield* Effect.cached(Effect.flatMap(accountOf(site), openAccount))
    const plane = yield* dataPlane.connect(site)
    return { cluster, owner, site, region: site.network.spec.region, run, dataPlane, plane, dialect, account }
  })
