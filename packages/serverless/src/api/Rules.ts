import { type Cluster, labels as core, type ProviderType, type StringMap } from "@infra/core"
import { Jobs, machineFor, millisOf, Quantity, Rules, selects, Toml, usable } from "@infra/core/internal"
import { labels } from "./Common.js"
import type { Export, ServerlessImport } from "./Jobs.js"
import type { Branch, ServerlessCluster } from "./Tenant.js"
import type { TiDBPool } from "./TiDBPool.js"
import type { TiDBServerTemplate } from "./TiDBServerTemplate.js"

// The rules that webhooks and controllers share. Nothing here has an effect.

type Faults = ReadonlyArray<Rules.Fault>
type Proposed<A extends { readonly spec: unknown }> = Rules.Proposed<A>

const { unless } = Rules
const { amount } = Quantity

/** They say where a pod's data is and who may reach it. Go's TOML reader takes keys in any case. */
export const isReserved = (key: string): boolean =>
  /^(security|standby|proxy-protocol|status|keyspace-name|store|path|host|port|advertise-address|socket|initialize-sql-file)$/i.test(
    key,
  )

export const checkTemplate = ({ spec: { cpu, memory, resize, config = {} } }: Proposed<TiDBServerTemplate>): Faults => [
  ...unless(amount(cpu) >= 0.1, "spec.cpu", cpu, "must be at least 100m"),
  ...unless(amount(memory) >= amount("512Mi"), "spec.memory", memory, "must be at least 512Mi"),
  ...unless(
    amount(resize?.maxCpu ?? cpu) >= amount(cpu),
    "spec.resize.maxCpu",
    resize?.maxCpu,
    "must not be below spec.cpu",
  ),
  ...unless(
    amount(resize?.maxMemory ?? memory) >= amount(memory),
    "spec.resize.maxMemory",
    resize?.maxMemory,
    "must not be below spec.memory",
  ),
  ...Object.keys(config).flatMap((key) =>
    unless(!isReserved(key), `spec.config.${key}`, "...", "is set by the manager"),
  ),
  ...Toml.issuesOf(config, []).map(({ path, message }) => ({
    field: ["spec.config", ...path].join("."),
    value: "...",
    problem: message,
  })),
]

export const poolDefaults = (cluster: Cluster | undefined): Rules.Defaults<TiDBPool> => {
  const inherited = [core.providerType, core.provider, core.region].flatMap((key) => {
    const value = cluster?.metadata.labels?.[key]
    return value ? [[key, value] as const] : []
  })
  return inherited.length > 0 ? { metadata: { labels: Object.fromEntries(inherited) } } : {}
}

export const checkCluster = ({ spec }: Proposed<TiDBPool>, cluster: Cluster): Faults =>
  unless(
    cluster.spec.keyspaces === true,
    "spec.cluster",
    spec.cluster,
    "must be a Cluster that was created with spec.keyspaces: true",
  )

const atLeast = (least: string, field: string, value: string) =>
  unless(millisOf(value) >= millisOf(least), field, value, `must be at least ${least}`)

export const checkWorkers = (
  { spec: { workers, idleAfter, background, audit } }: Proposed<TiDBPool>,
  type: ProviderType,
  template: TiDBServerTemplate,
): Faults => {
  const times = [
    ...atLeast("1s", "spec.idleAfter", idleAfter),
    ...atLeast("1s", "spec.background.duration", background.duration),
    ...atLeast(background.duration, "spec.background.every", background.every),
    ...atLeast("1d", "spec.audit.retention", audit?.retention ?? "1d"),
  ]
  if (!type.spec.machineTypes)
    return [...times, ...unless(!workers, "spec.workers", workers, "must be left out on an existing cluster")]
  const machine = workers && machineFor(type, workers)
  if (!machine)
    return [{ field: "spec.workers", value: workers, problem: "must fit one of the ProviderType's machines" }]
  const { cores, bytes } = usable(machine)
  const hasRoom = cores >= amount(template.spec.cpu) && bytes >= amount(template.spec.memory)
  return [
    ...times,
    ...unless(hasRoom, "spec.workers", workers, `has no room for a pod of the template ${template.metadata.name}`),
  ]
}

export const checkPool = (
  { metadata, spec }: Proposed<ServerlessCluster>,
  pool: TiDBPool,
  namespaceLabels: StringMap | undefined,
): Faults => {
  const [region, { tier, allowedNamespaces }] = [pool.metadata.labels?.[core.region], pool.spec]
  return [
    ...unless(
      selects(allowedNamespaces, namespaceLabels),
      "spec.pool",
      pool.metadata.name,
      `does not allow the namespace ${metadata.namespace}`,
    ),
    ...unless(
      (spec.region ?? region) === region,
      "spec.region",
      spec.region,
      `must be ${region}, the region of the pool`,
    ),
    ...unless((spec.tier ?? tier) === tier, "spec.tier", spec.tier, `must be ${tier}, the tier of the pool`),
  ]
}

/** By name, so that the choice is the same wherever it is made. */
export const choosePool = (
  cluster: Proposed<ServerlessCluster>,
  pools: ReadonlyArray<TiDBPool>,
  namespaceLabels: StringMap | undefined,
): string | undefined => {
  const wish = { ...cluster, spec: { ...cluster.spec, tier: cluster.spec.tier ?? "Ordinary" } }
  const fitting = pools.filter(
    (pool) => !pool.metadata.deletionTimestamp && checkPool(wish, pool, namespaceLabels).length === 0,
  )
  return fitting.map(({ metadata }) => metadata.name).sort()[0]
}

export const noPool: Rules.Fault = {
  field: "spec.pool",
  value: undefined,
  problem: "is required, since no TiDBPool of this region and tier allows this namespace",
}

export const clusterDefaults = (pool: string | undefined): Rules.Defaults<ServerlessCluster> =>
  pool ? { metadata: { labels: { [labels.pool]: pool } }, spec: { pool } } : {}

/** The management API lists by this label. */
export const childDefaults = ({
  spec,
}: {
  readonly spec: { readonly clusterName: string }
}): { readonly metadata: { readonly labels: StringMap } } => ({
  metadata: { labels: { [labels.cluster]: spec.clusterName } },
})

export const checkParentTime = (
  { spec: { parentTime } }: Proposed<Branch>,
  parent: ServerlessCluster,
  now: number,
): Faults => {
  const time = Date.parse(parentTime ?? "")
  const { creationTimestamp: since, uid } = parent.metadata
  // A parent that was restored into this control plane is older than it looks.
  const isRestored = (parent.status.instanceId ?? uid) !== uid
  return parentTime === undefined
    ? []
    : [
        ...unless(time <= now, "spec.parentTime", parentTime, "must not be in the future"),
        ...unless(
          isRestored || time >= Date.parse(since),
          "spec.parentTime",
          parentTime,
          `must not be before ${since}, when the parent was created`,
        ),
      ]
}

export const checkBranchCount = (
  { spec }: Proposed<Branch>,
  others: number,
  { spec: { perTenant } }: TiDBPool,
): Faults =>
  unless(
    others < perTenant.branches,
    "spec.clusterName",
    spec.clusterName,
    `has ${others} Branches, and its pool allows ${perTenant.branches}`,
  )

/** The folder that a job reads or writes, and the field that says so. */
export const storageOf = (
  spec: Export["spec"] | ServerlessImport["spec"],
): { readonly field: string; readonly uri: string; readonly secret: string } => {
  const [field, { uri, credentialsSecretRef }] =
    "target" in spec ? ["spec.target.uri", spec.target] : ["spec.source.uri", spec.source]
  return { field, uri, secret: credentialsSecretRef.name }
}

export const checkJob = ({ spec }: Proposed<Export> | Proposed<ServerlessImport>): Faults => {
  const { field, uri } = storageOf(spec)
  const source = Jobs.Location.parse(uri)
  return [
    ...Rules.dataImport.checkUri(field, uri),
    // Its pod runs beside other tenants', so it must not be sent to an address of the tenant's choosing.
    ...unless(
      typeof source === "string" || !source.parameters.endpoint,
      field,
      "...",
      "may have only the parameter region",
    ),
    ...Rules.tableFilter("spec.filter", spec.filter),
    ...("source" in spec
      ? [...Rules.dataImport.checkCsv(spec.source), ...Rules.dataImport.checkRoutes(spec.source)]
      : []),
  ]
}
