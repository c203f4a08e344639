import type { LookupFunction } from "node:net"
import { Context, type Effect, type Redacted } from "effect"
import type { Files } from "./CloudAccount.js"
import { CloudError } from "./CloudResource.js"

/** A tenant's bucket in an S3-compatible store. */
export interface ObjectStoreAccess {
  readonly endpoint: string
  readonly bucket: string
  readonly region: string
  readonly keys: { readonly id: string; readonly secret: Redacted.Redacted }
  /** Every connection must resolve the host with this, which gives only addresses that may be dialled. */
  readonly lookup: LookupFunction
}

export interface ObjectStoresPort {
  /** Succeeds if the bucket exists and the keys can list it. It changes nothing. */
  readonly check: (access: ObjectStoreAccess) => Effect.Effect<void, CloudError>
  readonly filesOf: (access: ObjectStoreAccess) => Files
}

const unsupported = () =>
  new CloudError({ kind: "Invalid", message: "This control plane has no support for S3-compatible stores" })

/** S3-compatible stores, for Networks on existing clusters. Without a layer, a Network that names one is stalled. */
export class ObjectStores extends Context.Reference<ObjectStores>()("@infra/core/ObjectStores", {
  defaultValue: (): ObjectStoresPort => ({
    check: unsupported,
    filesOf: () => ({ has: unsupported, put: unsupported, removalIn: unsupported }),
  }),
}) {}
