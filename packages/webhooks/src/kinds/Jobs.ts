import { Account, Backup, Cluster, Import, Kube, Network, Provider, ProviderType, Rbac, Restore } from "@infra/core"
import { Rules } from "@infra/core/internal"
import { Effect } from "effect"
import type { Rulebook } from "../Webhook.js"
import { checkParent, confirmed, findBeside, inert, keepsSpec, surroundingsOf, withInstanceId } from "./Lookup.js"

// Backup, Restore and Import. Their parents are looked up only on create, so one that has gone blocks no edit.

type Job = Rules.Proposed<{ readonly spec: { readonly clusterName: string } }>

const clusterOf = (job: Job) => findBeside(job, Cluster, job.spec.clusterName)

const defaultsFrom = (cluster: Cluster | undefined, job: Job, before: Job | undefined) =>
  withInstanceId(Rules.inherit(cluster, { cluster: job.spec.clusterName }), job, before)

const defaults = (job: Job, before?: Job) => Effect.map(clusterOf(job), (cluster) => defaultsFrom(cluster, job, before))

const checkCluster = (job: Job, cluster: Cluster | undefined) =>
  Rules.job.isMigrated(job)
    ? []
    : checkParent({ field: "spec.clusterName", value: job.spec.clusterName, creating: true }, "the Cluster", cluster)

export const backup: Rulebook<Pick<Backup, "spec">, Kube> = {
  permissions: [Rbac.read(Cluster)],
  defaults,
  validateLeaving: Rules.job.checkIdentity,

  validate: confirmed(function* (object, before) {
    if (before && keepsSpec(object, before)) return { faults: Rules.job.checkIdentity(object, before) }
    const faults = Rules.job.checkBackup(object, before)
    const warnings = Rules.job.backupWarnings(object)
    if (before) return { faults: [...faults, ...Rules.job.checkIdentity(object, before)], warnings }
    if (Rules.job.isMigrated(object)) return { faults, warnings }
    return {
      faults: [...faults, ...checkCluster(object, yield* clusterOf(object))],
      warnings: [inert(Backup), ...warnings],
    }
  }),
}

export const restore: Rulebook<Pick<Restore, "spec">, Kube> = {
  permissions: [Cluster, Backup].map(Rbac.read),
  defaults,
  validateLeaving: Rules.job.checkIdentity,

  validate: confirmed(function* (object, before) {
    if (before && keepsSpec(object, before)) return { faults: Rules.job.checkIdentity(object, before) }
    const faults = Rules.job.checkRestore(object, before)
    if (before) return { faults: [...faults, ...Rules.job.checkIdentity(object, before)] }
    const migrated = Rules.job.isMigrated(object)
    const target = migrated ? undefined : yield* clusterOf(object)
    const found = yield* findBeside(object, Backup, object.spec.backupName)
    return {
      faults: [
        ...faults,
        ...checkCluster(object, target),
        ...checkParent(
          { field: "spec.backupName", value: object.spec.backupName, creating: true },
          "the Backup",
          found,
        ),
        ...(found ? Rules.job.checkRestorable(found, target && (yield* clusterOf(found)), target) : []),
      ],
      warnings: migrated ? [] : [inert(Restore)],
    }
  }),
}

const checkSource = Effect.fnUntraced(function* (object: Rules.Proposed<Import>, cluster: Cluster) {
  const network = yield* findBeside(object, Network, cluster.spec.network)
  const around = yield* surroundingsOf(network)
  if (!around) {
    return checkParent(
      { field: "spec.clusterName", value: cluster.metadata.name, creating: true },
      "its Network or Provider",
      undefined,
    )
  }
  // The server is asked, since a cache may hold only one namespace.
  const where = { "status.backupStore.bucket": Rules.job.bucketOf(object) ?? "" }
  return Rules.job.checkReadable(object, around, yield* (yield* Kube).live.listMetadata(Network, { where }))
})

export const dataImport: Rulebook<Pick<Import, "spec">, Kube> = {
  permissions: [Account, ProviderType, Provider, Network, Cluster].map(Rbac.read),
  defaults: (object, before) =>
    Rules.job.isMigrated(object) ? Effect.succeed(defaultsFrom(undefined, object, before)) : defaults(object, before),
  validateLeaving: Rules.job.checkIdentity,

  validate: confirmed(function* (object, before) {
    if (before && keepsSpec(object, before)) return { faults: Rules.job.checkIdentity(object, before) }
    const faults = Rules.job.checkImport(object, before)
    if (before) return { faults: [...faults, ...Rules.job.checkIdentity(object, before)] }
    if (Rules.job.isMigrated(object)) return { faults }
    const cluster = yield* clusterOf(object)
    return {
      faults: [...faults, ...checkCluster(object, cluster), ...(cluster ? yield* checkSource(object, cluster) : [])],
      warnings: [inert(Import), ...Rules.job.importWarnings(object)],
    }
  }),
}
