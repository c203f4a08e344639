/** A Kubernetes client with a tracked cache. It knows nothing of TiDB. */

export { type Api, checkWriteGuard, type RawObject, type ReadError, type WatchEvent, type WriteError } from "./Api.js"
export { ConfigMap, Namespace, Secret, secretData, secretValue } from "./Builtin.js"
export * as Connection from "./Connection.js"
export {
  ApiError,
  isConflict,
  isNotFound,
  KubeconfigError,
  type KubeError,
  Malformed,
  NotLeader,
  Unreachable,
} from "./Errors.js"
export * as Json from "./Json.js"
export * as Kind from "./Kind.js"
export { Kube, type KubeClient, type Options as KubeOptions, type QueryOf, type Reads } from "./Kube.js"
export * as Kubeconfig from "./Kubeconfig.js"
export { type DraftMeta, type HasMetadata, keyOf, type ObjectMeta, type Ref, StringMap } from "./Meta.js"
export * as Remotes from "./Remotes.js"
export type { WatchState } from "./Telemetry.js"
export * as Tunnel from "./Tunnel.js"
