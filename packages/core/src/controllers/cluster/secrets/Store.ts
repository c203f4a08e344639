import type { Effect } from "effect"
import { secretData } from "../../../kube/Builtin.js"
import type { KubeError } from "../../../kube/Errors.js"
import type { StringMap } from "../../../kube/Meta.js"
import { OwnSecret } from "../Kinds.js"
import { metadataOf } from "../Layout.js"
import type { Scene } from "../Scene.js"

// A Cluster's Secrets in its data plane.

export const findSecret = ({ owner, plane }: Scene, name: string): Effect.Effect<OwnSecret | undefined, KubeError> =>
  plane.get(OwnSecret, metadataOf(owner, name))

/** Writes only over the version that was read: on a stale view that is a conflict, instead of a lost password or key. */
export const storeSecret = (
  { owner, plane }: Scene,
  name: string,
  read: OwnSecret | undefined,
  { values, annotations }: { readonly values: StringMap; readonly annotations?: StringMap },
): Effect.Effect<OwnSecret, KubeError> => {
  const draft = { metadata: { ...metadataOf(owner, name), annotations }, data: secretData(values) }
  return read ? plane.patch(OwnSecret, read, draft) : plane.create(OwnSecret, draft)
}
