/** A sandbox for end-to-end tests: real API servers, moto and mysqld, with the unmodified host running on them. */

export type { CloudCall, CloudResource, Fault, Injection, Quota, Role } from "./control/Protocol.js"
export { Sandbox, type UpOptions } from "./Sandbox.js"
export { SandboxError } from "./SandboxError.js"
