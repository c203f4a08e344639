/** The serverless tier: its kinds, the layer that reconciles them, and the layer that serves their gRPC API. */

export { routes as admissionRoutes } from "./admission/Judges.js"
export { Export, ServerlessImport } from "./api/Jobs.js"
export { Keyspace, KeyspacePoolConfig } from "./api/Keyspace.js"
export { NodeScore } from "./api/NodeScore.js"
export { Branch, ServerlessCluster } from "./api/Tenant.js"
export { TiDBAutoscaling } from "./api/TiDBAutoscaling.js"
export { TiDBPool } from "./api/TiDBPool.js"
export { TiDBServerTemplate } from "./api/TiDBServerTemplate.js"
export * as ManagementApi from "./ManagementApi.js"
export * as Manager from "./Manager.js"
