import type { Query } from "../../kube/Query.js"
import type { BackupStore } from "../Existing.js"
import type { Import } from "../Import.js"
import * as ImportSource from "../ImportSource.js"
import { type Size, usable } from "../Machines.js"
import type { Network } from "../Network.js"
import type { MachineType, ProviderType } from "../ProviderType.js"
import { amount, formatBytes, formatCores } from "../Quantity.js"
import { type Fault, type Proposed, unchanged, unless } from "./Fault.js"
import * as Location from "./Location.js"
import * as Values from "./Values.js"

type Spec = Import["spec"]

const uriField = "spec.source.uri"

const folder: Location.Scheme = { parameters: [] }

/** It is the pod that dials an endpoint, so only one in the tenant's own cluster may be given any. */
const storage = {
  aws: { s3: { parameters: ["region"] } },
  gcp: { gs: folder, gcs: folder },
  none: { s3: { parameters: ["region", "endpoint"] } },
}

const sourceOf = (uri: string): ImportSource.ImportSource | undefined => {
  const source = ImportSource.parse(uri)
  return typeof source === "string" ? undefined : source
}

export const checkUri = (uriField: string, uri: string): ReadonlyArray<Fault> => {
  const faults = Location.check(uriField, uri, { ...storage.none, ...storage.gcp })
  if (faults.length > 0) return faults
  const [source, shown] = [ImportSource.parse(uri), Location.masked(uri)]
  if (typeof source === "string") return [{ field: uriField, value: shown, problem: source }]
  const { region = "any", endpoint = "https://any" } = source.parameters
  const { maxUriLength } = ImportSource
  return [
    ...unless(/^[-\w]+$/.test(region), uriField, shown, "must have a region of letters, digits and hyphens"),
    ...unless(
      /^https?:\/\/[-\w.:[\]]+\/?$/.test(endpoint),
      uriField,
      shown,
      "must have an endpoint such as https://minio.example.com:9000",
    ),
    ...unless(
      ImportSource.format(source).length <= maxUriLength,
      uriField,
      shown,
      `must have at most ${maxUriLength} characters once it is escaped; name a folder higher up`,
    ),
  ]
}

export const checkCsv = ({ csv, format }: Spec["source"]): ReadonlyArray<Fault> => {
  if (!csv) return []
  const { separator, quote, terminator, backslashEscape, header, columnsByPosition } = csv
  return [
    ...unless(format === "CSV", "spec.source.csv", csv, "needs the format CSV"),
    ...unless(
      !quote || !(separator.startsWith(quote) || quote.startsWith(separator)),
      "spec.source.csv.quote",
      quote,
      "must differ from the separator, and neither may start with the other",
    ),
    ...unless(terminator !== separator, "spec.source.csv.terminator", terminator, "must differ from the separator"),
    ...Object.entries({ separator, quote, terminator }).flatMap(([key, mark]) =>
      unless(!backslashEscape || mark !== "\\", `spec.source.csv.${key}`, mark, "needs backslashEscape: false"),
    ),
    ...unless(header || !columnsByPosition, "spec.source.csv.columnsByPosition", true, "needs a header"),
  ]
}

export const checkRoutes = ({ routes = [] }: Spec["source"]): ReadonlyArray<Fault> =>
  routes.flatMap(({ files }, i) =>
    unless(
      !/^\.{0,2}\//.test(files),
      `spec.source.routes[${i}].files`,
      files,
      "must be a path below the URI, such as 2030/*.csv",
    ),
  )

const checkResources = ({ resources = {}, mode }: Spec): ReadonlyArray<Fault> => [
  ...(
    [
      ["cpu", "100m"],
      ["memory", mode === "Physical" ? "2Gi" : "512Mi"],
      ["sortStorage", "10Gi"],
    ] as const
  ).flatMap(([key, least]) =>
    unless(
      amount(resources[key] ?? least) >= amount(least),
      `spec.resources.${key}`,
      resources[key],
      `must be at least ${least}`,
    ),
  ),
  ...unless(
    mode === "Physical" || resources.sortStorage === undefined,
    "spec.resources.sortStorage",
    resources.sortStorage,
    "needs the mode Physical",
  ),
]

export const check = ({ spec }: Proposed<Import>, before?: Proposed<Import>): ReadonlyArray<Fault> => {
  const { source, mode, onDuplicate } = spec
  const shown = { ...spec, source: { ...source, uri: Location.masked(source.uri) } }
  return [
    ...unless(
      unchanged("spec", spec, before?.spec).length === 0,
      "spec",
      shown,
      "cannot be changed; create another Import",
    ),
    ...checkUri(uriField, source.uri),
    ...checkCsv(source),
    ...checkRoutes(source),
    ...unless(
      source.role === undefined || !source.credentialsSecretRef,
      "spec.source.role",
      source.role,
      "give a role or credentials, not both",
    ),
    ...unless(
      mode === "Logical" || onDuplicate !== "Ignore",
      "spec.onDuplicate",
      onDuplicate,
      "needs the mode Logical",
    ),
    ...Values.tableFilter("spec.filter", spec.filter),
    ...checkResources(spec),
  ]
}

/** Finds the Networks, in any namespace, that have a backup bucket of the source's name. */
export const namingBucketOf = (uri: string): Query<"status.backupStore.bucket"> => ({
  where: { "status.backupStore.bucket": Location.parse(uri)?.authority.toLowerCase() ?? "" },
})

/** A Network on an existing cluster may name any bucket, which makes it neither ours nor that tenant's. */
export const keepersAmong = (networks: ReadonlyArray<Network>): ReadonlyArray<Network> =>
  networks.filter(({ spec }) => !spec.existing)

/** The backup store of an existing cluster, if the source lies in it. Its keys are for no other endpoint. */
export const ownStoreOf = (source: ImportSource.ImportSource, { spec }: Proposed<Network>): BackupStore | undefined => {
  const store = spec.existing?.backupStore
  return store?.bucket === source.bucket && source.parameters.endpoint === undefined ? store : undefined
}

const machinesOf = ({ spec }: Proposed<ProviderType>) =>
  (spec.machineTypes ?? []).toSorted((a, b) => amount(a.cpu) - amount(b.cpu) || amount(a.memory) - amount(b.memory))

/** The smallest machine on offer on which a pod of this size can be scheduled. */
export const machineWithRoom = (type: Proposed<ProviderType>, pod: Size): MachineType | undefined =>
  machinesOf(type).find(
    (machine) => usable(machine).cores >= amount(pod.cpu) && usable(machine).bytes >= amount(pod.memory),
  )

export const checkSize = (type: Proposed<ProviderType>, pod: Size): ReadonlyArray<Fault> => {
  const largest = machinesOf(type).map(usable).at(-1)
  if (!largest || machineWithRoom(type, pod)) return []
  const problem = `fits no machine on offer; the largest has room for ${formatCores(largest.cores)} cores and ${formatBytes(largest.bytes)}`
  return [{ field: "spec.resources", value: pod, problem }]
}

export interface Around extends Values.Surroundings {
  /** The Cluster's. */
  readonly network: Proposed<Network>
  readonly type: Proposed<ProviderType>
  /** The Networks for which we made the source's bucket. */
  readonly keepers: ReadonlyArray<Proposed<Network>>
}

/** Without credentials the pod acts as its Cluster, and that only in the tenant's own buckets. */
const checkOwn = (source: ImportSource.ImportSource, shown: string, { keepers, network, cloud }: Around) => {
  if (ownStoreOf(source, network)) return []
  if (keepers.length === 0 || cloud === "none") {
    const problem = `is required${cloud === "aws" ? ", or else role," : ""} unless the bucket is your own Network's`
    return [{ field: "spec.source.credentialsSecretRef", value: undefined, problem }]
  }
  // The folder goes into a policy, where other characters are wildcards or variables.
  const problem = "must be at least two folders deep in a Network's bucket, named with letters, digits, _, - and ."
  return unless(/^\w[-\w.]*(\/\w[-\w.]*)+$/.test(source.prefix), uriField, shown, problem)
}

const checkRole = (role: string | undefined, around: Around): ReadonlyArray<Fault> =>
  role !== undefined && around.cloud === "gcp"
    ? [
        {
          field: "spec.source.role",
          value: role,
          problem: "is not offered on GCP, which has no external id to tell tenants apart; use credentialsSecretRef",
        },
      ]
    : Values.customers("spec.source.role", "role", role, around)

/** Whether a job in this namespace, on this cloud, may be given the location. */
export const checkReach = (
  field: string,
  uri: string,
  { cloud, keepers, namespace }: Pick<Around, "cloud" | "keepers"> & { readonly namespace: string | undefined },
): ReadonlyArray<Fault> => {
  const [source, shown] = [sourceOf(uri), Location.masked(uri)]
  const [scheme] = Object.keys(storage[cloud])
  return [
    ...unless(!source || source.scheme === scheme, field, shown, `a Cluster on ${cloud} can read only ${scheme}://`),
    ...unless(
      cloud !== "aws" || source?.parameters.endpoint === undefined,
      field,
      shown,
      "may have only the parameters region, unless the Cluster is on an existing cluster",
    ),
    ...unless(
      keepers.every(({ metadata }) => metadata.namespace === namespace),
      field,
      shown,
      "is a bucket of this control plane that is not yours",
    ),
  ]
}

/** Whether this Cluster may read the source, and has a machine for the pod. */
export const checkAround = (job: Proposed<Import>, around: Around): ReadonlyArray<Fault> => {
  const { uri, role, credentialsSecretRef } = job.spec.source
  const { cpu = 0, memory = 0 } = job.spec.resources ?? {}
  const [source, shown] = [sourceOf(uri), Location.masked(uri)]
  return [
    ...checkReach(uriField, uri, { ...around, namespace: job.metadata.namespace }),
    ...(source && role === undefined && !credentialsSecretRef ? checkOwn(source, shown, around) : []),
    ...checkRole(role, around),
    ...checkSize(around.type, { cpu, memory }),
  ]
}

export const warnings = ({ spec }: Proposed<Import>): ReadonlyArray<string> =>
  spec.mode === "Physical"
    ? ["spec.mode: changefeeds and log backup do not see a physical import; take a Backup afterwards"]
    : []
