/** The data path of the serverless tier. It loads no controller and no Kubernetes client. */

export { AuditReports, type Options as AuditReportsOptions } from "./audit/AuditReports.js"
export * as GrpcRoutes from "./GrpcRoutes.js"
export { HttpGateway, type Options as HttpOptions } from "./http/HttpGateway.js"
export type { Limits as HttpLimits } from "./http/Limits.js"
export { Monitor } from "./Monitor.js"
export { MysqlGateway } from "./mysql/MysqlGateway.js"
export type { Options as DoorOptions } from "./net/Entrance.js"
export { type AuditRecord, type Backend, type Route, Routes, RoutesError } from "./Routes.js"
export { StartError } from "./StartError.js"
export type { Limits } from "./tenants/Limits.js"
export { type Options as TenantsOptions, Tenants } from "./tenants/Tenants.js"
