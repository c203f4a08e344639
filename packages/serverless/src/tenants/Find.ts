import {
  type HasMetadata,
  type Installation,
  type Kind,
  Kube,
  type KubeError,
  Owner,
  type Reads,
  type Ref,
  Stalled,
  type Waiting,
} from "@infra/core"
import { existingParent } from "@infra/core/internal"
import { Effect } from "effect"
import { type Claim, Keyspace } from "../api/Keyspace.js"
import { Branch, ServerlessCluster, type Tenant } from "../api/Tenant.js"
import { TiDBAutoscaling } from "../api/TiDBAutoscaling.js"

/** The tenant that a keyspace is bound to, and never a later one of that name. */
export const findTenant = (reads: Reads, claim: Claim): Effect.Effect<Tenant | undefined, KubeError, Installation> =>
  Effect.gen(function* () {
    const tenant: Tenant | undefined = yield* claim.kind === "Branch"
      ? reads.get(Branch, claim)
      : reads.get(ServerlessCluster, claim)
    const owner = tenant && (yield* Owner.of(claim.kind === "Branch" ? Branch : ServerlessCluster, tenant))
    return owner?.id === claim.id ? tenant : undefined
  })

/** A Branch is suspended with its parent. */
export const isSuspended = ({ spec: { suspended, claim } }: Keyspace): Effect.Effect<boolean, KubeError, Kube> =>
  Effect.gen(function* () {
    if (suspended || !claim?.clusterName) return suspended === true
    const kube = yield* Kube
    const name = (yield* kube.get(ServerlessCluster, { namespace: claim.namespace, name: claim.clusterName }))?.status
      .keyspace
    return name !== undefined && (yield* kube.get(Keyspace, { name }))?.spec.suspended === true
  })

export const byAge = ({ metadata: a }: HasMetadata, { metadata: b }: HasMetadata): number =>
  a.creationTimestamp.localeCompare(b.creationTimestamp) || a.name.localeCompare(b.name)

/** Of several, the oldest. */
export const scalingOf = (
  reads: Reads,
  { kind, namespace, name }: Ref & { readonly kind: string },
): Effect.Effect<TiDBAutoscaling | undefined, KubeError> => {
  const where = kind === "Branch" ? { "spec.branchName": name } : { "spec.clusterName": name }
  return Effect.map(
    reads.list(TiDBAutoscaling, { namespace, where }),
    (all) => all.filter(({ spec }) => kind === "Branch" || !spec.branchName).sort(byAge)[0],
  )
}

interface Subject {
  readonly kind: Kind.Resource
  readonly tenant: Tenant
  readonly pool: string | undefined
}

/** The ServerlessCluster that an object names, or the Branch of that. */
export const subjectOf = (
  child: HasMetadata & { readonly spec: { readonly clusterName: string; readonly branchName?: string | undefined } },
): Effect.Effect<Subject, Waiting | Stalled | KubeError, Kube> =>
  Effect.gen(function* () {
    const { clusterName, branchName } = child.spec
    const parent = yield* existingParent(child, ServerlessCluster, clusterName)
    const { pool } = parent.spec
    if (!branchName) return { kind: ServerlessCluster, tenant: parent, pool }
    const branch = yield* existingParent(child, Branch, branchName)
    if (branch.spec.clusterName === clusterName) return { kind: Branch, tenant: branch, pool }
    return yield* new Stalled({ reason: "InvalidSpec", message: `${branchName} is not a Branch of ${clusterName}` })
  })
