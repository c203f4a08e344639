/** What the supervisor and its clients say to each other. */

import { Schema } from "effect"

const Variables = Schema.Record({ key: Schema.String, value: Schema.String })

export const CloudResource = Schema.Struct({
  cloud: Schema.String,
  account: Schema.String,
  /** `global` for what belongs to no region. */
  region: Schema.String,
  type: Schema.String,
  id: Schema.String,
  tags: Variables,
})
export type CloudResource = typeof CloudResource.Type

/**
 * - `hang-before`: nothing is applied, and no answer comes.
 * - `hang-after`: the call is applied, and no answer comes.
 * - `lose-reply`: the call is applied, and the connection is cut.
 * - `throttle`, `deny`, `quota`: nothing is applied, and the service's own error comes.
 * - `fail-operation` (GCP): the call is accepted, nothing is applied, and its operation ends with an error.
 * - `hold-operation` (GCP): its operation keeps running until the faults are cleared.
 */
export const Fault = Schema.Literal(
  "hang-before",
  "hang-after",
  "lose-reply",
  "throttle",
  "deny",
  "quota",
  "fail-operation",
  "hold-operation",
)
export type Fault = typeof Fault.Type

export const Injection = Schema.Struct({
  /** As the cloud names it, such as `CreateVpc` or `compute.networks.insert`. A `*` stands for any text. */
  action: Schema.NonEmptyString,
  fault: Fault,
  /** How many of the host's calls it hits. Default: 1. */
  times: Schema.optional(Schema.Int.pipe(Schema.positive())),
})
export type Injection = typeof Injection.Type

/** One of Compute's quotas in a GCP project, such as `NETWORKS`. A regional one is set for each region. */
export const Quota = Schema.Struct({ project: Schema.String, metric: Schema.String, limit: Schema.NonNegative })
export type Quota = typeof Quota.Type

export const CloudCall = Schema.Struct({
  service: Schema.String,
  action: Schema.String,
  region: Schema.String,
  /** The HTTP status, also of a reply that was withheld; 0 when there was none. */
  status: Schema.Number,
  mutating: Schema.Boolean,
  caller: Schema.Literal("host", "other"),
  fault: Schema.optional(Fault),
})
export type CloudCall = typeof CloudCall.Type

export const ClusterAction = Schema.Literal("create", "stop", "start", "delete")
export type ClusterAction = typeof ClusterAction.Type

/** It names files. */
export const ClusterName = Schema.String.pipe(
  Schema.pattern(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, { message: () => "a cluster's name must be a DNS label" }),
)

/** What `--all` runs beside the host. */
export const Role = Schema.Literal(
  "prober",
  "proxy",
  "quota-exporter",
  "infra-exporter",
  "chaos",
  "config-manager",
  "manager",
)
export type Role = typeof Role.Type

export const ProcessAction = Schema.Literal("kill", "stop", "start")
export type ProcessAction = typeof ProcessAction.Type

const InBase64 = Schema.Record({ key: Schema.String, value: Schema.String })

const None = Schema.Null

const definitions = {
  env: { input: None, output: Variables },
  kubeconfig: { input: Schema.Struct({ namespace: Schema.String, name: Schema.String }), output: Schema.String },
  host: { input: ProcessAction, output: None },
  role: { input: Schema.Struct({ role: Role, action: ProcessAction }), output: None },
  restartApiServer: { input: None, output: None },
  cluster: { input: Schema.Struct({ action: ClusterAction, name: ClusterName }), output: Schema.String },
  list: { input: None, output: Schema.Array(CloudResource) },
  calls: { input: Schema.Literal("aws", "gcp"), output: Schema.Array(CloudCall) },
  inject: { input: Injection, output: None },
  clearFaults: { input: None, output: None },
  provide: { input: Schema.Struct({ uri: Schema.String, files: InBase64 }), output: Variables },
  setQuota: { input: Quota, output: None },
}

export type Method = keyof typeof definitions
export type Input<M extends Method> = (typeof definitions)[M]["input"]["Type"]
export type Output<M extends Method> = (typeof definitions)[M]["output"]["Type"]

/** Each is a POST of JSON to `/<name>`. */
export const methods: {
  readonly [M in Method]: { readonly input: Schema.Schema<Input<M>>; readonly output: Schema.Schema<Output<M>> }
} = definitions

export const Failure = Schema.Struct({ message: Schema.String })

/** The content of a sandbox's contact file. */
export const Contact = Schema.Struct({ port: Schema.Int, token: Schema.String })

/** What a starting supervisor tells the process that launched it. */
export const Report = Schema.Union(
  Schema.TaggedStruct("Progress", { line: Schema.String }),
  Schema.TaggedStruct("Ready", {}),
  Schema.TaggedStruct("Failed", { message: Schema.String }),
)
export type Report = typeof Report.Type

/** The launcher's one message. Until it comes, the supervisor ends when the launcher does. */
export const detach = "detach"
