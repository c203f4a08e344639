/** For the `infra-provider` binary, which pins this package's exact version. Anything here may change in any release. */

export { judge } from "./api/Admission.js"
