import { Export, ServerlessImport } from "./Jobs.js"
import { Keyspace, KeyspacePoolConfig } from "./Keyspace.js"
import { NodeScore } from "./NodeScore.js"
import { Branch, ServerlessCluster } from "./Tenant.js"
import { TiDBAutoscaling } from "./TiDBAutoscaling.js"
import { TiDBPool } from "./TiDBPool.js"
import { TiDBServerTemplate } from "./TiDBServerTemplate.js"

/** Every kind of the group, parents first. */
export const kinds: readonly [
  typeof TiDBServerTemplate,
  typeof TiDBPool,
  typeof NodeScore,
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
  NodeScore,
  KeyspacePoolConfig,
  Keyspace,
  ServerlessCluster,
  Branch,
  TiDBAutoscaling,
  Export,
  ServerlessImport,
]
