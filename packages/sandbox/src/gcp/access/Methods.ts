/** The permissions that Google asks for each method. */

import { Option, Schema } from "effect"
import type { Call } from "../Api.js"

interface Need {
  readonly permission: string
  /** Default: always. */
  readonly when?: (call: Pick<Call, "bytes" | "query">) => boolean
}

type Entries = ReadonlyArray<readonly [string, ReadonlyArray<Need>]>

/** The verbs that are not their permission's. */
const verbs: Readonly<Record<string, string>> = {
  insert: "create",
  patch: "update",
  aggregatedList: "list",
  updatePrimaryVersion: "update",
  generateAccessToken: "getAccessToken",
}

/** The collections that are not their permission's. */
const collections: Readonly<Record<string, string>> = {
  "cloudresourcemanager.projects": "resourcemanager.projects",
  "compute.regionDisks": "compute.disks",
  "iam.serviceAccounts.keys": "iam.serviceAccountKeys",
  "iam.workloadIdentityPools": "iam.googleapis.com/workloadIdentityPools",
  "iam.workloadIdentityPools.operations": "iam.googleapis.com/workloadIdentityPools",
  "iam.workloadIdentityPools.providers": "iam.googleapis.com/workloadIdentityPoolProviders",
  "iam.workloadIdentityPools.providers.operations": "iam.googleapis.com/workloadIdentityPools",
  "iamcredentials.serviceAccounts": "iam.serviceAccounts",
}

/** The first need of each is its own permission. */
const methodsOf = (collection: string, names: string, ...more: ReadonlyArray<Need | string>): Entries =>
  names
    .split(" ")
    .map((verb) => [
      `${collection}.${verb}`,
      [`${collections[collection] ?? collection}.${verbs[verb] ?? verb}`, ...more].map((need) =>
        typeof need === "string" ? { permission: need } : need,
      ),
    ])

const ifSet = (field: string, permission: string): Need => ({
  permission,
  when: ({ bytes }) => bytes.includes(`"${field}"`),
})

const Sets = Schema.optionalWith(Schema.Array(Schema.Struct({ name: Schema.String, type: Schema.String })), {
  default: () => [],
})
const decodeChange = Schema.decodeUnknownOption(Schema.parseJson(Schema.Struct({ additions: Sets, deletions: Sets })))

/** A record set that one change both deletes and adds is updated. */
const onRecords = (verb: "create" | "delete" | "update"): Need => ({
  permission: `dns.resourceRecordSets.${verb}`,
  when: ({ bytes }) => {
    const { additions = [], deletions = [] } = Option.getOrUndefined(decodeChange(bytes.toString())) ?? {}
    const [sets, others] = verb === "delete" ? [deletions, additions] : [additions, deletions]
    const isInBoth = (set: (typeof sets)[number]) =>
      others.some(({ name, type }) => name === set.name && type === set.type)
    return sets.some((set) => isInBoth(set) === (verb === "update"))
  },
})

const onNetwork = "compute.networks.updatePolicy"
const inNetworks = ["dns.networks.bindPrivateDNSZone", "dns.networks.targetWithPeeringZone"].map((permission) =>
  ifSet("privateVisibilityConfig", permission),
)

/** By the method's id. */
export const methods: ReadonlyMap<string, ReadonlyArray<Need>> = new Map([
  ...methodsOf("cloudkms.keyRings", "get create"),
  ...methodsOf("cloudkms.cryptoKeys", "get list create patch updatePrimaryVersion getIamPolicy setIamPolicy"),
  ...methodsOf("cloudkms.cryptoKeyVersions", "list create patch destroy restore"),
  ...methodsOf("cloudresourcemanager.projects", "get getIamPolicy setIamPolicy"),
  ...methodsOf("compute.addresses", "list"),
  // Which of the two it takes depends on the address.
  ...methodsOf("compute.addresses", "delete", "compute.addresses.deleteInternal"),
  ...methodsOf("compute.disks", "get aggregatedList"),
  ...methodsOf("compute.regionDisks", "get"),
  ...methodsOf("compute.snapshots", "list"),
  ...methodsOf("compute.firewalls", "get list"),
  ...methodsOf("compute.firewalls", "insert patch delete", onNetwork),
  ...methodsOf("compute.forwardingRules", "get list delete"),
  ...["healthChecks", "httpHealthChecks", "regionBackendServices", "targetPools"].flatMap((collection) =>
    methodsOf(`compute.${collection}`, "list delete"),
  ),
  ...methodsOf("compute.projects", "get"),
  ...methodsOf("compute.regions", "get"),
  ...methodsOf("compute.globalOperations", "get"),
  ...methodsOf("compute.regionOperations", "get"),
  ...methodsOf("compute.networks", "get list insert delete addPeering removePeering"),
  ...["routers", "subnetworks"].flatMap((collection) => [
    ...methodsOf(`compute.${collection}`, "get list aggregatedList delete"),
    ...methodsOf(`compute.${collection}`, "insert", onNetwork),
  ]),
  ...methodsOf("compute.serviceAttachments", "get list aggregatedList delete"),
  ...methodsOf(
    "compute.serviceAttachments",
    "insert patch",
    ifSet("targetService", "compute.forwardingRules.use"),
    ifSet("natSubnets", "compute.subnetworks.use"),
  ),
  ...methodsOf("dns.changes", "create", onRecords("create"), onRecords("update"), onRecords("delete")),
  ...methodsOf("dns.managedZones", "get list delete"),
  ...methodsOf("dns.managedZones", "create patch", ...inNetworks),
  ...methodsOf("dns.resourceRecordSets", "list"),
  ...methodsOf("iam.serviceAccounts", "get list create enable delete getIamPolicy setIamPolicy"),
  ...methodsOf("iam.serviceAccounts.keys", "list create delete"),
  ...methodsOf("iam.workloadIdentityPools", "get list create patch delete undelete"),
  ...methodsOf("iam.workloadIdentityPools.providers", "list create patch delete undelete"),
  ...methodsOf("iam.workloadIdentityPools.operations", "get"),
  ...methodsOf("iam.workloadIdentityPools.providers.operations", "get"),
  ...methodsOf("iamcredentials.serviceAccounts", "generateAccessToken"),
  ...methodsOf("storage.buckets", "get list insert delete getIamPolicy setIamPolicy"),
  ...methodsOf("storage.buckets", "patch", ifSet("iamConfiguration", "storage.buckets.setIamPolicy")),
  ...methodsOf("storage.managedFolders", "list insert getIamPolicy setIamPolicy"),
  ...methodsOf("storage.managedFolders", "delete", {
    permission: "storage.managedFolders.setIamPolicy",
    when: ({ query }) => query.get("allowNonEmpty") === "true",
  }),
  ...methodsOf("storage.objects", "get list insert delete"),
])
