import { Effect } from "effect"
import { Account } from "../../api/Account.js"
import type { Import, ImportStatus } from "../../api/Import.js"
import * as ImportSource from "../../api/ImportSource.js"
import { Network } from "../../api/Network.js"
import { amount } from "../../api/Quantity.js"
import * as Rules from "../../api/rules/index.js"
import { Kube } from "../../kube/Kube.js"
import type { Pool, Site } from "../../ports/DataPlane.js"
import type { Owner } from "../../ports/Owner.js"
import { Stalled } from "../../runtime/Outcome.js"
import { refuse } from "../Conventions.js"
import { configOf } from "../cluster/Scene.js"
import { existingParent } from "../Family.js"
import type { Place, Task } from "../jobs/Target.js"
import type { Subject } from "../jobs/Work.js"
import { placeOf, siteOf } from "../network/Site.js"
import { type Credentials, credentialsOf } from "../storage/Credentials.js"
import { checkReach } from "../storage/Loans.js"
import type { Room } from "./Config.js"
import { poolOf } from "./Workload.js"

/** As whom the source is read. All but the first act as the Cluster. */
type Access =
  | { readonly as: "Tenant"; readonly credentials: Credentials }
  | { readonly as: "Role"; readonly role: string; readonly externalId: string }
  | { readonly as: "Borrower"; readonly lender: Site }
  | { readonly as: "Cluster" }

/** All that an Import's pod is made from, beside its spec. */
export interface Plan {
  readonly source: ImportSource.ImportSource
  readonly access: Access
  /** As Lightning gets it. */
  readonly uri: string
  readonly prechecks: boolean
  readonly repository: string
  readonly room: Room
  readonly pool: Pool | undefined
  readonly footing: ImportStatus["footing"]
}

/** A role's owner trusts this one namespace of this one control plane. No namespace has a colon in its name. */
export const externalIdOf = ({ installation, namespace }: Owner): string => `${installation}:${namespace}`

const invalid = (field: string, value: unknown, problem: string) =>
  new Stalled({ reason: "InvalidSpec", message: Rules.describe([{ field, value, problem }]) })

const accessOf = (
  { job, owner }: Subject<Import, ImportStatus>,
  { cluster, site }: Place,
  source: ImportSource.ImportSource,
  keeper: Network | undefined,
): Task<Access> =>
  Effect.gen(function* () {
    const { credentialsSecretRef, role } = job.spec.source
    if (credentialsSecretRef) {
      const credentials = yield* credentialsOf(job.metadata.namespace, credentialsSecretRef.name, source.scheme)
      return { as: "Tenant", credentials }
    }
    if (role) return { as: "Role", role, externalId: externalIdOf(owner) }
    const isInFolder = `${source.prefix}/`.startsWith(`${cluster.status.storageAccess?.prefix}/`)
    if (!keeper || (keeper.metadata.uid === site.network.metadata.uid && isInFolder)) return { as: "Cluster" }
    const lender = yield* siteOf(keeper, existingParent)
    yield* checkReach(lender, site)
    return { as: "Borrower", lender }
  })

const uriOf = (source: ImportSource.ImportSource, access: Access, { network }: Site): string => {
  const store = Rules.dataImport.ownStoreOf(source, network)
  const { endpoint = store?.endpoint, region = store?.region } = source.parameters
  // Told no provider, Lightning would ask for the bucket's region in a way that few other stores answer.
  const compatible = endpoint && { endpoint, provider: "other", "force-path-style": "true" }
  const role = access.as === "Role" && { "role-arn": access.role, "external-id": access.externalId }
  return ImportSource.format({ ...source, parameters: { region, ...compatible, ...role } })
}

/** Applies admission's rules again, and works out what the pod needs. */
export const admit = (subject: Subject<Import, ImportStatus>, place: Place): Task<Plan> =>
  Effect.gen(function* () {
    const { job, owner } = subject
    const { cluster, site } = place
    const kube = yield* Kube
    yield* refuse(Rules.dataImport.check(job))
    const source = ImportSource.parse(job.spec.source.uri)
    if (typeof source === "string") return yield* invalid("spec.source.uri", undefined, source)
    // The server is asked, since the cache may hold only one namespace.
    const keepers = Rules.dataImport.keepersAmong(
      yield* kube.live.list(Network, Rules.dataImport.namingBucketOf(job.spec.source.uri)),
    )
    const { cloud } = site.type.spec
    const around = { cloud, region: placeOf(site.network).region, accounts: yield* kube.list(Account) }
    yield* refuse(Rules.dataImport.checkAround(job, { ...around, network: site.network, type: site.type, keepers }))

    const access = yield* accessOf(subject, place, source, keepers[0])
    const uri = uriOf(source, access, site)
    if (uri.length > ImportSource.maxUriLength) {
      const problem = `has ${uri.length} characters with its role or endpoint, and Lightning can record ${ImportSource.maxUriLength}; name a folder higher up`
      return yield* invalid("spec.source.uri", job.spec.source.uri, problem)
    }

    const { images, jobs } = yield* configOf(place, cluster.status.version ?? cluster.spec.version ?? "")
    const { cpu = jobs.import.cpu, memory = jobs.import.memory, sortStorage = "100Gi" } = job.spec.resources ?? {}
    const room = { cores: amount(cpu), bytes: amount(memory), sortBytes: amount(sortStorage) }
    yield* refuse(Rules.dataImport.checkSize(site.type, { cpu, memory }))
    const machine = Rules.dataImport.machineWithRoom(site.type, { cpu, memory })
    const pool = machine && poolOf(owner, machine.name)
    // On S3 one of the checks reads a key at the bucket's root, where the Cluster's identity has no business.
    const isConfined = source.scheme === "s3" && keepers.length > 0 && ["Cluster", "Borrower"].includes(access.as)
    const prechecks = (job.spec.prechecks ?? true) && !isConfined
    const { identity } = cluster.status.storageAccess ?? {}
    const footing = { network: site.owner.name, namespace: place.namespace, identity }
    return { source, access, uri, prechecks, repository: images.lightning, room, pool, footing }
  })
