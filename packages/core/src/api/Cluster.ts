import { Schema } from "effect"
import type * as Kind from "../kube/Kind.js"
import * as Crd from "../runtime/Crd.js"
import * as Field from "../runtime/Field.js"
import { Access, BackupPolicy, Encryption, MaintenanceWindow, Settings } from "./ClusterFeatures.js"
import { ClusterStatus } from "./ClusterStatus.js"
import { common, Name, phaseColumn } from "./Fields.js"
import { Quantity } from "./Quantity.js"
import { Version } from "./Version.js"

/** In the order in which TiDB Operator attends to them. */
export const components = ["pd", "tiflash", "tikv", "tidb"] as const
export type Component = (typeof components)[number]

/** How many nodes each component can safely have. */
export const replicaRules = {
  pd: { min: 1, max: 7, odd: true, message: "must be 1, 3, 5 or 7, so that PD has a majority" },
  tikv: { min: 3, max: 500, odd: false, message: "must be from 3 to 500, since TiKV keeps three copies of the data" },
  tidb: { min: 1, max: 500, odd: false, message: "must be from 1 to 500" },
  tiflash: { min: 1, max: 500, odd: false, message: "must be from 1 to 500; to remove TiFlash, leave it out" },
} as const

const replicas = (component: Component) => {
  const { min, max, odd, message } = replicaRules[component]
  return Field.rule(`self >= ${min} && self <= ${max}${odd ? " && self % 2 == 1" : ""}`, message)(Schema.Int)
}

const text = {
  replicas: "How many nodes.",
  cpu: "The cores of each node. Its pod requests this less what the system reserves.",
  memory: "The memory of each node. Its pod requests this less what the system reserves.",
  storage: "The size of each node's volume. It can grow, but not shrink.",
}

const storageClass = Field.optional(
  Field.immutable(Name),
  "One of the ProviderType's storage classes. Default: its first. Cannot be changed.",
)

const config = Field.optional(
  Settings,
  "Settings, nested as in the component's own TOML file. Only listed keys are allowed.",
)

const nodes = (component: Component) => ({
  replicas: Field.required(replicas(component), text.replicas),
  cpu: Field.required(Quantity, text.cpu),
  memory: Field.required(Quantity, text.memory),
  config,
})

const Pd = Schema.Struct({
  replicas: Field.withDefault(replicas("pd"), 3, text.replicas),
  cpu: Field.withDefault(Quantity, 2, text.cpu),
  memory: Field.withDefault(Quantity, "4Gi", text.memory),
  storage: Field.withDefault(Quantity, "20Gi", text.storage),
  storageClass,
  config,
})

const stores = (component: "tikv" | "tiflash") =>
  Schema.Struct({ ...nodes(component), storage: Field.required(Quantity, text.storage), storageClass })

export const Cluster = Crd.define({
  ...common,
  kind: "Cluster",
  description: "A TiDB cluster in a Network.",
  spec: Schema.Struct({
    network: Field.required(Field.immutable(Name), "The Network, in this namespace. Cannot be changed."),
    version: Field.required(Version, "One of the ProviderType's TiDB versions. It cannot be lowered."),
    deletionProtection: Field.optional(Schema.Boolean, "Refuses deletion while it is true."),
    pd: Field.withDefault(Pd, {}, "The placement driver, which holds the cluster's metadata."),
    tikv: Field.required(stores("tikv"), "The storage nodes."),
    tidb: Field.required(Schema.Struct(nodes("tidb")), "The SQL nodes."),
    tiflash: Field.optional(stores("tiflash"), "The columnar nodes, for analytics."),
    paused: Field.optional(
      Schema.Boolean,
      "Stops every node and frees its machine while it is true, and keeps the data.",
    ),
    passwordRevision: Field.optional(
      Schema.Int.pipe(Schema.nonNegative()),
      "Change it to give root a new password, which then shows in the connection Secret. Default: 0.",
    ),
    keyspaces: Field.optional(
      Schema.Boolean,
      "Whether TiKV uses API v2 with TTL, as a TiDBPool needs. It can be chosen only when the Cluster is created.",
    ),
    encryption: Field.optional(Encryption, "Encryption of the volumes. Cannot be changed."),
    access: Field.optional(Access, "Ways in, beyond the Network's private endpoint."),
    backup: Field.optional(BackupPolicy, "Scheduled Backups."),
    maintenanceWindow: Field.optional(
      MaintenanceWindow,
      "When upgrades, and restarts that the spec did not ask for, may start. Default: at any time.",
    ),
  }).pipe(
    Field.rule(
      "has(oldSelf.encryption) && oldSelf.encryption.enabled ? has(self.encryption) && self.encryption == oldSelf.encryption : !has(self.encryption) || !self.encryption.enabled",
      "spec.encryption cannot be changed",
    ),
    Field.rule(
      "(has(self.keyspaces) && self.keyspaces) == (has(oldSelf.keyspaces) && oldSelf.keyspaces)",
      "spec.keyspaces cannot be changed, since TiKV could not read its data",
    ),
  ),
  status: ClusterStatus,
  columns: [
    { name: "Network", jsonPath: ".spec.network" },
    { name: "Version", jsonPath: ".status.version" },
    { name: "Host", jsonPath: ".status.endpoints.private.host", priority: 1 },
    { name: "Healthy", jsonPath: '.status.conditions[?(@.type=="Healthy")].status', priority: 1 },
    { name: "Step", jsonPath: ".status.step", priority: 1 },
    phaseColumn,
  ],
})
export interface Cluster extends Kind.Type<typeof Cluster> {}
