import { Clock, Duration, Effect } from "effect"
import { Cloud } from "../../ports/Cloud.js"
import type { CloudAccount, Loan as CloudLoan } from "../../ports/CloudAccount.js"
import type { Blueprint } from "../../ports/CloudResource.js"
import type { Site } from "../../ports/DataPlane.js"
import type { Owner } from "../../ports/Owner.js"
import type { Ledger } from "../../ports/Provision.js"
import { Stalled, Waiting } from "../../runtime/Outcome.js"
import { openAccount } from "../account/Credentials.js"
import { accountOf, placeOf } from "../network/Site.js"
import { checkPrefix, ownsBucket, type StorageCall, storeOf } from "./Store.js"

/** Access to folders of one Network's bucket, for a Cluster's identity and for as long as one job needs it. */
export interface Loan {
  readonly owner: Owner
  readonly from: Site
  readonly folders: CloudLoan["folders"]
  /** A Cluster on an existing cluster has no identity. */
  readonly to: { readonly site: Site; readonly identity: string | undefined }
}

const hindranceOf = (from: Site, to: Site): string | undefined => {
  if (from.owner.namespace !== to.owner.namespace) return "they belong to different namespaces"
  const [source, target] = [from.network.spec.existing, to.network.spec.existing]
  if (!source && !target)
    return from.type.spec.cloud === to.type.spec.cloud ? undefined : "they are in different clouds"
  if (!source || !target) return "only one of them is on an existing cluster"
  const [ours, theirs] = [source.backupStore, target.backupStore]
  return ours?.bucket === theirs?.bucket && ours?.endpoint === theirs?.endpoint
    ? undefined
    : "they have different backup stores"
}

/** Fails if no Cluster in `to` could be let into the bucket of `from`. */
export const checkReach = (from: Site, to: Site): Effect.Effect<void, Stalled> => {
  const hindrance = hindranceOf(from, to)
  if (!hindrance) return Effect.void
  const message = `Network ${to.owner.name} can't be given access to the backups of Network ${from.owner.name}: ${hindrance}. Describe the files in a Backup annotated cloud.pingcap.com/migrated, and restore that with credentials of your own`
  return new Stalled({ reason: "BackupOutOfReach", message })
}

const checkTerms = ({ from, to, folders }: Loan) =>
  Effect.zipRight(
    checkReach(from, to.site),
    Effect.forEach(folders, ({ prefix }) => checkPrefix(prefix)),
  )

const accountAt = (site: Site) => Effect.flatMap(accountOf(site), openAccount)

const termsOf = ({ from, to, folders }: Loan, identity: string) =>
  Effect.gen(function* () {
    const { bucket } = yield* storeOf(from)
    const lender = yield* accountAt(from)
    const borrower = yield* accountAt(to.site)
    const loan = { region: placeOf(from.network).region, bucket, folders, identity }
    const resources = [...borrower.borrowing(loan).resources, ...lender.lending(loan).resources]
    return { bucket, lender, blueprint: { resources, result: () => {} } }
  })

const millisLeft = ({ resources }: Blueprint<void>, delay: Duration.DurationInput, run: Ledger) =>
  Effect.map(Clock.currentTimeMillis, (now) => {
    const records = run.status().cloudResources ?? []
    const times = resources.map(({ purpose }) => records.find((record) => record.purpose === purpose)?.attemptedAt)
    return Math.max(...times.map((time) => (time ? Date.parse(time) : 0)), 0) + Duration.toMillis(delay) - now
  })

/** BR and Lightning give up at the first denial, so new access counts only once it has had time to apply. */
const grant = (owner: Owner, blueprint: Blueprint<void>, { grantDelay }: CloudAccount, run: Ledger): StorageCall =>
  Effect.gen(function* () {
    // A change in what is wanted makes the protocol look again, and so find a grant that another writer has overwritten.
    const isDue = (yield* millisLeft(blueprint, grantDelay, run)) <= 0
    const resources = blueprint.resources.map((resource) => ({ ...resource, wanted: [resource.wanted, isDue] }))
    yield* (yield* Cloud).ensure(owner, { ...blueprint, resources }, run)
    const left = yield* millisLeft(blueprint, grantDelay, run)
    if (left > 0)
      return yield* new Waiting({
        reason: "CloudSettling",
        message: "Waiting for the Cluster's new access to apply",
        recheck: left,
      })
  })

const noIdentity = () => new Waiting({ reason: "ClusterNotReady", message: "Waiting for the Cluster's cloud identity" })

/** Succeeds when the access is in force. */
export const lend = (loan: Loan, run: Ledger): StorageCall =>
  Effect.gen(function* () {
    const { owner, from, folders, to } = loan
    yield* checkTerms(loan)
    // The tenant's own keys reach all of their bucket.
    if (from.network.spec.existing || folders.length === 0) return
    if (!to.identity) return yield* noIdentity()
    const { bucket, lender, blueprint } = yield* termsOf(loan, to.identity)
    const isThere = Effect.filterOrFail(
      ownsBucket(from, lender, bucket),
      (exists) => exists,
      () => new Stalled({ reason: "DataLost", message: `The bucket ${bucket} is gone`, recheck: "2 minutes" }),
    )
    yield* (yield* Cloud).inspect(owner, { purpose: "lent-bucket", about: bucket }, isThere, run)
    yield* grant(owner, blueprint, lender, run)
  })

/** Takes back what `lend` gave on the same terms, or began to give. Other loans stay as they are. */
export const revoke = (loan: Loan, run: Ledger): StorageCall =>
  Effect.gen(function* () {
    const { owner, from, to } = loan
    if (from.network.spec.existing || !to.identity || (yield* Effect.isFailure(checkTerms(loan)))) return
    const { blueprint } = yield* termsOf(loan, to.identity)
    yield* (yield* Cloud).remove(owner, blueprint, run)
  })

/** Leave for a Cluster's identity to assume a role of the tenant's, for as long as one job needs it. */
interface RoleLoan extends Pick<Loan, "owner" | "to"> {
  readonly role: string
  readonly externalId: string
}

/** Succeeds when the leave is in force. Whether the role trusts the identity is the tenant's affair. */
export const lendRole = ({ owner, to: { site, identity }, role, externalId }: RoleLoan, run: Ledger): StorageCall =>
  Effect.gen(function* () {
    const account = site.network.spec.existing ? undefined : yield* accountAt(site)
    if (!account?.roleLoan) {
      const message = `Clusters in Network ${site.owner.name} can't assume a role; give credentials in a Secret instead`
      return yield* new Stalled({ reason: "RoleNotSupported", message })
    }
    if (!identity) return yield* noIdentity()
    yield* grant(owner, account.roleLoan({ identity, role, externalId }), account, run)
  })

export const revokeRole = ({ owner, to: { site, identity }, role, externalId }: RoleLoan, run: Ledger): StorageCall =>
  Effect.gen(function* () {
    if (site.network.spec.existing || !identity) return
    const blueprint = (yield* accountAt(site)).roleLoan?.({ identity, role, externalId })
    if (blueprint) yield* (yield* Cloud).remove(owner, blueprint, run)
  })
