import { Effect } from "effect"
import { Account } from "../../api/Account.js"
import { Cluster } from "../../api/Cluster.js"
import * as Rules from "../../api/rules/index.js"
import { Kube } from "../../kube/Kube.js"
import { refuse } from "../Conventions.js"
import { copiesOf } from "./nodes/Design.js"
import type { Shape } from "./nodes/Shape.js"
import { configOf, type Home, type Task } from "./Scene.js"

/** The rules that need nothing but the spec. */
export const refuseInvalid = (cluster: Cluster): Task =>
  refuse([...Rules.cluster.check(cluster), ...Rules.features.check(cluster)])

/** A key is checked until it is first used: it can't be changed, whatever happens around it later. */
const checkOutsiders = Effect.fnUntraced(function* ({ cluster, site, region }: Home) {
  const around = { cloud: site.type.spec.cloud, region, accounts: [] }
  const { keyId } = cluster.spec.encryption ?? {}
  if (!keyId || cluster.status.encryptionKey) return Rules.features.checkOutsiders(cluster, around)
  const kube = yield* Kube
  const users = yield* kube.listMetadata(Cluster, { where: { "status.encryptionKey": keyId } })
  return [
    ...Rules.features.checkOutsiders(cluster, { ...around, accounts: yield* kube.list(Account) }),
    ...Rules.features.checkKeyUsers(cluster, users),
  ]
})

/** The rules that depend on what is on offer, and on what is running. */
export const admit: (home: Home, shape: Shape | undefined) => Task = Effect.fnUntraced(function* (home, shape) {
  const { cluster, site } = home
  // A TiFlash that has been told to go limits the next one in nothing.
  const before = shape && { ...shape, tiflash: shape.tiflash?.replicas ? shape.tiflash : undefined }
  yield* refuse([
    ...Rules.cluster.check(cluster, before),
    ...Rules.cluster.checkOffer(cluster, site, before),
    ...Rules.cluster.checkFit(cluster, site.type, shape),
    ...Rules.cluster.checkCopies(cluster, copiesOf(yield* configOf(home, cluster.spec.version), shape)),
    ...Rules.settings.check(cluster, site.type, before),
    ...(yield* checkOutsiders(home)),
  ])
})
