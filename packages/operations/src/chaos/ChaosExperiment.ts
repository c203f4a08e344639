import { Crd, Field, type Kind } from "@infra/core"
import { components, Fields } from "@infra/core/internal"
import { Schema } from "effect"
import { Fault, within } from "./Fault.js"

const AbortWhen = Schema.Struct({
  failedProbes: Field.withDefault(
    Schema.Int.pipe(Schema.between(1, 10_000)),
    3,
    "So many SQL probes in a row have failed, or could not be made.",
  ),
  availabilityBelow: Field.optional(
    Schema.Number.pipe(Schema.between(0, 100)),
    "The percentage of SQL probes that passed is below this, from the tenth on.",
  ),
  slowerThan: Field.optional(within("1ms", "1m"), "A probe whose write and read take longer than this has failed."),
})

const Spec = Schema.Struct({
  clusterName: Field.required(Fields.Name, "The Cluster, in this namespace. It must allow experiments."),
  component: Field.required(Schema.Literal(...components), "Whose pods get the fault."),
  fault: Field.required(Fault, "What is done to them."),
  pods: Field.withDefault(Schema.Int.pipe(Schema.between(1, 500)), 1, "How many pods, chosen at random."),
  duration: Field.required(within("1s", "12h"), "How long the fault stays."),
  allowMajority: Field.withDefault(
    Schema.Boolean,
    false,
    "Whether so many pods may be taken that PD, or a Region of TiKV, can lose its majority.",
  ),
  abortWhen: Field.withDefault(AbortWhen, {}, "When the fault is lifted early."),
  probeInterval: Field.withDefault(within("1s", "5m"), "5s", "How often the Cluster is probed."),
  startTimeout: Field.withDefault(
    within("1s", "12h"),
    "15m",
    "How long after its creation it may still begin, so that no fault comes as a surprise.",
  ),
  recoveryTimeout: Field.withDefault(within("1s", "12h"), "10m", "How long the Cluster has to be whole again."),
}).pipe(
  Field.rule("!has(self.fault.io) || self.component != 'tidb'", "TiDB has no volume for an io fault"),
  Field.rule(
    "self.duration.contains('d') || self.probeInterval.contains('d') || duration(self.duration) >= duration(self.probeInterval) + duration(self.probeInterval) + duration(self.probeInterval)",
    "duration must be at least three times probeInterval, or the fault would go unwatched",
  ),
  Field.rule(
    "self.component != 'pd' || !(has(self.fault.podFailure) || has(self.fault.partition)) || self.duration.contains('d') || duration(self.duration) <= duration('3m')",
    "a PD member may be down for 3m at most: after five minutes TiDB Operator deletes it, with its volume",
  ),
)

const Tally = Schema.Struct({
  made: Field.required(Schema.Int, "How many reached the Cluster."),
  passed: Field.required(Schema.Int, "How many of those wrote and read a row in time."),
  failedInARow: Field.required(Schema.Int, "How many of the latest failed, or could not be made."),
  wholeInARow: Field.required(Schema.Int, "How many of the latest found every node up."),
  wholeSince: Field.optional(Field.Timestamp, "Since when every node has been found up."),
  longestGapSeconds: Field.required(Schema.Int, "The longest time from one to the next."),
  lastAt: Field.required(Field.Timestamp, "When the latest began."),
  problem: Field.optional(Schema.String, "What the latest found wrong."),
})
export type Tally = typeof Tally.Type

const Ending = Schema.Struct({
  verdict: Field.required(
    Schema.Literal("Passed", "Aborted", "NotRecovered", "Inconclusive", "NotStarted"),
    "What the experiment shows.",
  ),
  reason: Field.required(Schema.String, "Why, in one CamelCase word."),
  message: Field.required(Schema.String, "The same in words."),
})
export type Ending = typeof Ending.Type

const Status = Schema.Struct({
  instanceId: Fields.instanceId,
  clusterInstance: Field.optional(Schema.String, "Tells its Cluster from a later one of the same name."),
  startedAt: Field.optional(Field.Timestamp, "When it took its Cluster. Nothing is made before this."),
  launchedAt: Field.optional(Field.Timestamp, "When Chaos Mesh took the fault. It is never given again."),
  injectedAt: Field.optional(Field.Timestamp, "When the fault was found in place. The duration counts from here."),
  targets: Field.optional(Schema.Array(Schema.String), "The pods that Chaos Mesh chose."),
  stoppedAt: Field.optional(Field.Timestamp, "When it was decided to lift the fault."),
  stop: Field.optional(Ending, "Why it was stopped, and the verdict if the Cluster recovers."),
  liftedAt: Field.optional(Field.Timestamp, "When Chaos Mesh had lifted the fault."),
  probes: Field.optional(Tally, "The probes from the launch to the end."),
  availability: Field.optional(Schema.Number, "The percentage of SQL probes that passed."),
  secondsToRecover: Field.optional(Schema.Number, "From the end of the fault until every node was up for good."),
  verdict: Field.optional(Ending.fields.verdict, "What the experiment shows. This never changes."),
  completedAt: Field.optional(Field.Timestamp, "When the verdict was reached."),
})

export const ChaosExperiment = Crd.define({
  ...Fields.common,
  kind: "ChaosExperiment",
  description: "One fault in one Cluster, and how the Cluster bore it. The spec cannot be changed.",
  spec: Field.immutable(Spec),
  status: Status,
  columns: [
    Fields.clusterColumn,
    { name: "Component", jsonPath: ".spec.component" },
    { name: "Verdict", jsonPath: ".status.verdict" },
    { name: "Availability", jsonPath: ".status.availability", type: "number" },
    { name: "Recovery", jsonPath: ".status.secondsToRecover", type: "number", priority: 1 },
    Fields.phaseColumn,
  ],
})
export interface ChaosExperiment extends Kind.Type<typeof ChaosExperiment> {}

/** Whether it may have a fault in its Cluster, or is still watching that recover. */
export const isUnderWay = ({ status }: ChaosExperiment): boolean =>
  status.startedAt !== undefined && status.completedAt === undefined
