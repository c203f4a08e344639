/** For the other `@infra` packages, which pin this one's exact version. Anything here may change in any release. */

export { judges } from "./admission/Judges.js"
export { common, pool as poolField, poolColumn } from "./api/Common.js"
export { kinds } from "./api/Kinds.js"
export type { Endpoint } from "./api/TiDBPool.js"
export { grant as operatorGrant } from "./grpc/Operations.js"
export { audienceOf } from "./grpc/Routes.js"
export { partNames } from "./Parts.js"
export { placementOf } from "./pools/Blueprint.js"
export * as Home from "./pools/Home.js"
export { components } from "./pools/Isolation.js"
export { copies } from "./pools/Secrets.js"
export { byAge } from "./tenants/Find.js"
