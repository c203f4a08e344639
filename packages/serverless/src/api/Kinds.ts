import { Export, ServerlessImport } from "./Jobs.js"
import { Keyspace, KeyspacePoolConfig } from "./Keyspace.js"
import { Branch, ServerlessCluster } from "./Tenant.js"
import { TiDBAutoscaling } from "./TiDBAutoscaling.js"
import { TiDBPool } from "./TiDBPool.js"
import { TiDBServerTemplate } from "./TiDBServerTemplate.js"

/** Every kind of the group, parents first. */
export const kinds: readonly [
  typeof TiDBServerTemplate,
  typeof TiDBPool,
  typeof KeyspacePoolConfig,
  typeof Keyspace,
  typeof ServerlessCluster,
  typeof Branch,
  typeof TiDBAutoscaling,
  typeof Export,
  typeof ServerlessImport,
] = [
  TiDBServerTemplate,
  TiDBPool,
  KeyspacePoolConfig,
  Keyspace,
  ServerlessCluster,
  Branch,
  TiDBAutoscaling,
  Export,
  ServerlessImport,
]
