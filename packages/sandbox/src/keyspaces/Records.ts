/** What PD stores about keyspaces and resource groups. */

import { Schema } from "effect"

const { Int, Literal, Number: Count, String: Text, Struct, optional } = Schema

export const states = ["ENABLED", "DISABLED", "ARCHIVED", "TOMBSTONE"] as const

/** As the API shows it. Times are Unix seconds. */
export const Keyspace = Struct({
  id: Int,
  name: Text,
  state: Literal(...states),
  created_at: optional(Int),
  state_changed_at: optional(Int),
  config: optional(Schema.Record({ key: Text, value: Text })),
})
export type Keyspace = typeof Keyspace.Type

export const Bucket = Struct({ fill_rate: optional(Int.pipe(Schema.nonNegative())), burst_limit: optional(Int) })

export const Group = Struct({
  name: Text,
  /** Without one, it belongs to no keyspace. */
  keyspaceId: optional(Int),
  mode: Int,
  priority: Int,
  bucket: Bucket,
  /** What had been used before the group was added. */
  baseline: Count,
})
export type Group = typeof Group.Type

export const ServiceLimit = Struct({ keyspaceId: Int, limit: Count })
