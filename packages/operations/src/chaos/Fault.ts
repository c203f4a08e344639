import { Field } from "@infra/core"
import { DurationText } from "@infra/core/internal"
import { Schema } from "effect"

/** CEL's durations have no days, and every limit here is below one. */
export const within = (least: string, most: string): Schema.Schema<string> =>
  Field.rule(
    `!self.contains('d') && duration(self) >= duration('${least}') && duration(self) <= duration('${most}')`,
    `must be from ${least} to ${most}`,
  )(DurationText)

const Percent = Schema.Int.pipe(Schema.between(1, 100))

const Io = Schema.Struct({
  latency: Field.optional(within("1ms", "1m"), "How long an operation is held up."),
  error: Field.optional(Schema.Literal("EIO", "ENOSPC"), "The error that an operation fails with."),
  percent: Field.withDefault(Percent, 100, "The share of operations."),
}).pipe(Field.rule("has(self.latency) != has(self.error)", "needs either latency or error"))

const Stress = Schema.Struct({
  cores: Field.optional(Schema.Int.pipe(Schema.between(1, 256)), "How many cores are kept busy."),
  memoryPercent: Field.optional(Percent, "How much of the container's memory is taken."),
}).pipe(Field.rule("has(self.cores) || has(self.memoryPercent)", "needs cores or memoryPercent"))

const Offset = Schema.String.pipe(Schema.maxLength(32), Schema.pattern(/^[-+]?([0-9]{1,5}(ms|s|m|h))+$/))

const faults = {
  podKill: Field.optional(Schema.Struct({}), "Deletes the pods, once. The duration is how long they are then watched."),
  podFailure: Field.optional(Schema.Struct({}), "Keeps the pods from running."),
  delay: Field.optional(
    Schema.Struct({
      latency: Field.required(within("1ms", "1m"), "How long."),
      jitter: Field.optional(within("0s", "1m"), "How much that varies."),
    }),
    "Holds up the packets that the pods send.",
  ),
  loss: Field.optional(
    Schema.Struct({ percent: Field.required(Percent, "The share of packets.") }),
    "Drops packets that the pods send.",
  ),
  partition: Field.optional(Schema.Struct({}), "Cuts the pods off the network, in both directions."),
  io: Field.optional(Io, "Slows or fails the operations on the pods' data volumes. TiDB has none."),
  stress: Field.optional(Stress, "Competes with the component for its CPU or memory."),
  clock: Field.optional(
    Schema.Struct({ offset: Field.required(Offset, "How far, such as 10m or -1h.") }),
    "Shifts the component's wall clock.",
  ),
}

const names = Object.keys(faults)

export const Fault = Schema.Struct(faults).pipe(
  Field.rule(
    `${names.map((name) => `(has(self.${name}) ? 1 : 0)`).join(" + ")} == 1`,
    `must have exactly one of ${names.join(", ")}`,
  ),
)
export type Fault = typeof Fault.Type

export const nameOf = (fault: Fault): string => Object.entries(fault).find(([, value]) => value)?.[0] ?? ""
