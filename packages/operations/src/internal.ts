/** For the `infra-provider` binary, which pins this package's exact version. Anything here may change in any release. */

export { judges } from "./Judges.js"
export { kinds } from "./Kinds.js"
export { Route as ProxyRoute } from "./proxy/Routes.js"
