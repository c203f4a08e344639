import { Cluster, Kube, type KubeError, Namespace, Network, Provider, ProviderType, Rbac } from "@infra/core"
import { Rules as Core } from "@infra/core/internal"
import type { Fault, Rulebook } from "@infra/webhooks"
import { Lookup } from "@infra/webhooks/internal"
import { Clock, Effect } from "effect"
import type { Export, ServerlessImport } from "../api/Jobs.js"
import type { Keyspace, KeyspacePoolConfig } from "../api/Keyspace.js"
import * as Rules from "../api/Rules.js"
import { Branch, ServerlessCluster } from "../api/Tenant.js"
import { TiDBAutoscaling } from "../api/TiDBAutoscaling.js"
import { TiDBPool } from "../api/TiDBPool.js"
import { TiDBServerTemplate } from "../api/TiDBServerTemplate.js"

type Book<A extends { readonly spec: unknown }> = Rulebook<Pick<A, "spec">, Kube>
type Child = Core.Proposed<{
  readonly spec: { readonly clusterName: string; readonly branchName?: string | undefined }
}>

const { checkParent, confirmed, find, findBeside, keepsSpec, withInstanceId } = Lookup

const typeOf = Effect.fnUntraced(function* (cluster: Cluster | undefined) {
  const network = cluster && (yield* findBeside(cluster, Network, cluster.spec.network))
  return network && (yield* Lookup.findOffer(network.spec.provider)).type
})

const toType = [Cluster, Network, Provider, ProviderType]

const sameInstance = (object: Core.Proposed<{ spec: unknown }>, before: typeof object | undefined) =>
  Core.sameInstance(object.metadata, before?.metadata)

const labelsAround = (object: Core.Proposed<{ spec: unknown }>, pools: ReadonlyArray<TiDBPool>) => {
  const selectors = pools.map(({ spec }) => spec.allowedNamespaces)
  return Effect.map(Lookup.findNamespace(object, selectors), (namespace) => namespace?.metadata.labels)
}

export const template: Book<TiDBServerTemplate> = {
  defaults: () => Effect.succeed({}),
  validate: (object) => Effect.succeed({ faults: Rules.checkTemplate(object) }),
}

export const pool: Book<TiDBPool> = {
  permissions: [...toType, TiDBServerTemplate].map(Rbac.read),
  defaults: (object, before) =>
    Effect.map(find(Cluster, object.spec.cluster), (cluster) =>
      withInstanceId(Rules.poolDefaults(cluster), object, before),
    ),
  validate: confirmed(function* (object, before) {
    if (keepsSpec(object, before)) return { faults: sameInstance(object, before) }
    const { spec } = object
    const [cluster, template] = [
      yield* find(Cluster, spec.cluster),
      yield* find(TiDBServerTemplate, { name: spec.template }),
    ]
    const type = yield* typeOf(cluster)
    return {
      faults: [
        ...sameInstance(object, before),
        ...checkParent(
          { field: "spec.cluster.name", value: spec.cluster.name, creating: !before },
          "the Cluster",
          cluster,
        ),
        ...checkParent(
          { field: "spec.template", value: spec.template, creating: !before },
          "the TiDBServerTemplate",
          template,
        ),
        ...(cluster ? Rules.checkCluster(object, cluster) : []),
        ...(type && template ? Rules.checkWorkers(object, type, template) : []),
      ],
    }
  }),
}

/** For the kinds whose only rule, beside their CRD's, is that their pool is there. */
export const ofPool: Book<Keyspace> & Book<KeyspacePoolConfig> = {
  permissions: [Rbac.read(TiDBPool)],
  defaults: (object: Core.Proposed<{ spec: unknown }>, before?: typeof object) =>
    Effect.succeed(withInstanceId({}, object, before)),
  validate: (object: Core.Proposed<{ spec: { pool: string } }>, before?: typeof object) =>
    before
      ? Effect.succeed({ faults: sameInstance(object, before) })
      : Effect.map(find(TiDBPool, { name: object.spec.pool }), (found) => ({
          faults: checkParent({ field: "spec.pool", value: object.spec.pool, creating: true }, "the TiDBPool", found),
        })),
}

export const cluster: Book<ServerlessCluster> = {
  permissions: [TiDBPool, Namespace].map(Rbac.read),
  defaults: Effect.fnUntraced(function* (object, before) {
    const named = object.spec.pool ?? before?.spec.pool
    // A pool from the same `kubectl apply` may not be in the cache yet, and the choice is for good.
    const pools = named ? [] : yield* (yield* Kube).live.list(TiDBPool)
    const chosen = named ?? Rules.choosePool(object, pools, yield* labelsAround(object, pools))
    return withInstanceId(Rules.clusterDefaults(chosen), object, before)
  }),
  validate: confirmed(function* (object, before) {
    const { pool: name } = object.spec
    if (before) return { faults: sameInstance(object, before) }
    if (!name) return { faults: [{ ...Rules.noPool, unresolved: true }] }
    const found = yield* find(TiDBPool, { name })
    return {
      faults: [
        ...checkParent({ field: "spec.pool", value: name, creating: true }, "the TiDBPool", found),
        ...(found ? Rules.checkPool(object, found, yield* labelsAround(object, [found])) : []),
      ],
    }
  }),
}

const childDefaults = (object: Child, before?: Child) =>
  Effect.succeed(withInstanceId(Rules.childDefaults(object), object, before))

const familyOf: (
  object: Child,
) => Effect.Effect<{ parent?: ServerlessCluster; pool?: TiDBPool; faults: ReadonlyArray<Fault> }, KubeError, Kube> =
  Effect.fnUntraced(function* (object) {
    const { clusterName, branchName } = object.spec
    const parent = yield* findBeside(object, ServerlessCluster, clusterName)
    const branch = branchName ? yield* findBeside(object, Branch, branchName) : undefined
    const faults = [
      ...checkParent(
        { field: "spec.clusterName", value: clusterName, creating: true },
        "the ServerlessCluster",
        parent,
      ),
      ...(branchName
        ? checkParent({ field: "spec.branchName", value: branchName, creating: true }, "the Branch", branch)
        : []),
      ...Core.unless(
        (branch?.spec.clusterName ?? clusterName) === clusterName,
        "spec.branchName",
        branchName,
        `is not a Branch of ${clusterName}`,
      ),
    ]
    return { parent, pool: parent?.spec.pool ? yield* find(TiDBPool, { name: parent.spec.pool }) : undefined, faults }
  })

const toFamily = [ServerlessCluster, Branch, TiDBPool]

const siblingsOf = ({ metadata: { namespace }, spec }: Child) => ({
  namespace,
  where: { "spec.clusterName": spec.clusterName },
})

export const branch: Book<Branch> = {
  permissions: toFamily.map(Rbac.read),
  defaults: childDefaults,
  validate: confirmed(function* (object, before) {
    if (before?.spec.resetRevision === object.spec.resetRevision) return { faults: sameInstance(object, before) }
    const { parent, pool, faults } = yield* familyOf(object)
    const others = before ? [] : yield* (yield* Kube).listMetadata(Branch, siblingsOf(object))
    return {
      faults: [
        ...faults,
        ...sameInstance(object, before),
        ...(parent ? Rules.checkParentTime(object, parent, yield* Clock.currentTimeMillis) : []),
        ...(pool && !before ? Rules.checkBranchCount(object, others.length, pool) : []),
      ],
    }
  }),
}

export const autoscaling: Book<TiDBAutoscaling> = {
  permissions: [...toFamily, TiDBAutoscaling].map(Rbac.read),
  defaults: childDefaults,
  validate: confirmed(function* (object, before) {
    const { pool, faults } = yield* familyOf(object)
    const all = before ? [] : yield* (yield* Kube).list(TiDBAutoscaling, siblingsOf(object))
    const rival = all.find(({ spec }) => spec.branchName === object.spec.branchName)
    const most = pool?.spec.perTenant.pods ?? Number.POSITIVE_INFINITY
    return {
      faults: before
        ? []
        : [
            ...faults,
            ...Core.unless(
              !rival,
              "spec.clusterName",
              object.spec.clusterName,
              `is scaled by ${rival?.metadata.name} already`,
            ),
          ],
      warnings: object.spec.maxReplicas > most ? [`spec.maxReplicas: its pool allows ${most}`] : [],
    }
  }),
}

type AnyJob = Core.Proposed<Export> | Core.Proposed<ServerlessImport>

export const job: Book<Export> & Book<ServerlessImport> = {
  permissions: [...toFamily, ...toType].map(Rbac.read),
  defaults: childDefaults,
  validate: confirmed(function* (object: AnyJob, before?: AnyJob) {
    if (before) return { faults: sameInstance(object, before) }
    const { pool, faults } = yield* familyOf(object)
    const type = yield* typeOf(pool && (yield* find(Cluster, pool.spec.cluster)))
    const { field, uri } = Rules.storageOf(object.spec)
    const keepers = Core.dataImport.keepersAmong(
      yield* (yield* Kube).list(Network, Core.dataImport.namingBucketOf(uri)),
    )
    const around = type && { cloud: type.spec.cloud, keepers, namespace: object.metadata.namespace }
    return {
      faults: [...faults, ...Rules.checkJob(object), ...(around ? Core.dataImport.checkReach(field, uri, around) : [])],
    }
  }),
}
