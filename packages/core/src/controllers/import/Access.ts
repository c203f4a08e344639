import { Effect, Predicate } from "effect"
import type { Import, ImportStatus } from "../../api/Import.js"
import * as ImportSource from "../../api/ImportSource.js"
import { Network } from "../../api/Network.js"
import { Kube } from "../../kube/Kube.js"
import type { Site } from "../../ports/DataPlane.js"
import type { Owner } from "../../ports/Owner.js"
import { Waiting } from "../../runtime/Outcome.js"
import { serviceAccounts } from "../cluster/Layout.js"
import { existingParent } from "../Family.js"
import { type Place, shapeOf, type Task } from "../jobs/Target.js"
import type { Scene, Subject } from "../jobs/Work.js"
import { siteOf } from "../network/Site.js"
import * as Loans from "../storage/Loans.js"
import { externalIdOf, type Plan } from "./Admission.js"
import { nameOf, type Pass } from "./Workload.js"

// How an Import's pod gets into its source, and only for as long as it runs.

type Borrower = Loans.Loan["to"]

export const borrowerOf = ({ cluster, site }: Place): Borrower => ({
  site,
  identity: cluster.status.storageAccess?.identity,
})

const loanOf = (owner: Owner, from: Site, to: Borrower, prefix: string): Loans.Loan => ({
  owner,
  from,
  folders: [{ prefix, writable: false }],
  to,
})

export const grant = ({ owner, run, target }: Scene<Import, ImportStatus>, { access, source }: Plan): Task => {
  const to = borrowerOf(target)
  if (access.as === "Role") return Loans.lendRole({ ...access, owner, to }, run)
  return access.as === "Borrower" ? Loans.lend(loanOf(owner, access.lender, to, source.prefix), run) : Effect.void
}

export const revoke = ({ job, owner, run }: Subject<Import, ImportStatus>, to: Borrower): Task =>
  Effect.gen(function* () {
    const { role, uri } = job.spec.source
    if (role) yield* Loans.revokeRole({ owner, to, role, externalId: externalIdOf(owner) }, run)
    const [name, source] = [run.status().sourceNetwork, ImportSource.parse(uri)]
    if (!name || typeof source === "string") return
    const network = yield* (yield* Kube).get(Network, { namespace: job.metadata.namespace, name })
    // When the lender has gone, the Cluster's half of the loan is still there.
    const from = network?.status.backupStore ? yield* siteOf(network, existingParent) : to.site
    yield* Loans.revoke(loanOf(owner, from, to, source.prefix), run)
  })

const keyFile = "/var/run/secrets/source"

const variables = {
  AWS_ACCESS_KEY_ID: "access_key",
  AWS_SECRET_ACCESS_KEY: "secret_key",
  AWS_SESSION_TOKEN: "session_token",
}

/** The keys must be there for the pod to start, so that no SDK goes on to look for other credentials. */
export const byKeys = (secretName: string, scheme: "s3" | "gs", isTemporary: boolean): Pass =>
  scheme === "gs"
    ? {
        env: [{ name: "GOOGLE_APPLICATION_CREDENTIALS", value: `${keyFile}/credentials` }],
        volumes: [{ name: "source", secret: { secretName, items: [{ key: "credentials", path: "credentials" }] } }],
        mounts: [{ name: "source", mountPath: keyFile, readOnly: true }],
      }
    : {
        env: Object.entries(variables)
          .filter(([, key]) => isTemporary || key !== variables.AWS_SESSION_TOKEN)
          .map(([name, key]) => ({ name, valueFrom: { secretKeyRef: { name: secretName, key } } })),
        volumes: [],
        mounts: [],
      }

const records = (list: unknown) => (Array.isArray(list) ? list.filter(Predicate.isRecord) : [])

export const passOf = ({ owner, target }: Scene<Import, ImportStatus>, { access, source }: Plan): Task<Pass> =>
  Effect.gen(function* () {
    if (access.as === "Tenant") {
      const { credentials } = access
      return byKeys(nameOf(owner), source.scheme, credentials.scheme === "s3" && credentials.sessionToken !== undefined)
    }
    const { secretName } = target.cluster.status.storageAccess ?? {}
    if (secretName) return byKeys(secretName, source.scheme, false)
    // It takes on the Cluster's identity in the way that TiKV's pods do.
    const { env, additionalVolumes, additionalVolumeMounts } = (yield* shapeOf(target)).tikv.pod
    if (!additionalVolumes) {
      const message = `Waiting for the nodes of Cluster ${target.cluster.metadata.name} to get their cloud identity`
      return yield* new Waiting({ reason: "ClusterNotReady", message })
    }
    return {
      serviceAccount: serviceAccounts.jobs,
      env: records(env),
      volumes: records(additionalVolumes),
      mounts: records(additionalVolumeMounts),
    }
  })
