/**
 * What the gateway's doors share with the rest, on the same terms as `internal.ts`. Their memory is scarce, so nothing
 * here may load a Kubernetes client, a kind, or any library but Effect.
 */

export { messageOf } from "./kube/Errors.js"
export { type Address, bind } from "./runtime/Bind.js"
export * as Buckets from "./runtime/Buckets.js"
export { Recent } from "./runtime/Recent.js"
export * as Reread from "./runtime/Reread.js"
