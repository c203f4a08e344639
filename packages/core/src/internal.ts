/** For the other `@infra` packages, which pin this one's exact version. Anything here may change in any release. */

export * as Cidr from "./api/Cidr.js"
export { millisOf } from "./api/Duration.js"
export { kinds } from "./api/Kinds.js"
export { machineFor } from "./api/Machines.js"
export * as Rules from "./api/rules/index.js"
export * as Audit from "./kube/Audit.js"
export { messageOf } from "./kube/Errors.js"
export { DraftMeta } from "./kube/Meta.js"
export * as Collectors from "./layers/Collectors.js"
export { openApiDocuments } from "./layers/OpenApi.js"
export * as CloudTelemetry from "./ports/CloudTelemetry.js"
export * as Collector from "./runtime/Collector.js"
