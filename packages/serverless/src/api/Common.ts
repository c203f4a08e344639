import { Field } from "@infra/core"
import { Fields } from "@infra/core/internal"
import { Schema } from "effect"

export const common = { ...Fields.common, apiVersion: "serverless.pingcap.com/v1alpha1" } as const

export const labels = {
  pool: "serverless.pingcap.com/pool",
  /** The name of the ServerlessCluster that an object belongs to. */
  cluster: "serverless.pingcap.com/cluster",
  /** On a Keyspace: the id of the tenant that it is bound to. */
  tenant: "serverless.pingcap.com/tenant",
  /** On a pod. It is never changed or removed, so a pod serves one tenant only. */
  keyspace: "serverless.pingcap.com/keyspace",
  state: "serverless.pingcap.com/state",
  /** On a pod: a digest of all that it was made from. */
  revision: "serverless.pingcap.com/revision",
} as const

export const poolColumn = { name: "Pool", jsonPath: ".spec.pool" } as const

export const pool = Field.required(Field.immutable(Fields.Name), "The TiDBPool. Cannot be changed.")

export const clusterName = Field.required(
  Field.immutable(Fields.Name),
  "The ServerlessCluster, in this namespace. Cannot be changed.",
)

export const Tier = Schema.Literal("Ordinary", "VIP")

export const Positive = Schema.Int.pipe(Schema.between(1, 1_000_000_000))

export const Revision = Schema.Int.pipe(Schema.nonNegative())
