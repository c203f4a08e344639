/** For the other `@infra` packages, which pin this one's exact version. Anything here may change in any release. */

export { type Judge, judgeOf } from "./Judge.js"
export * as KeyPair from "./KeyPair.js"
export { judges } from "./kinds/Judges.js"
export * as Lookup from "./kinds/Lookup.js"
export * as Offline from "./offline/index.js"
export { routesTo } from "./Routes.js"
