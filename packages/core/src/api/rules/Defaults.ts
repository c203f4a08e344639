import type { MergePatch } from "../../kube/Json.js"
import type { StringMap } from "../../kube/Meta.js"

/** Values to lay over an object. Laying them over the result again changes nothing. */
export interface Defaults<A extends { readonly spec: unknown }> {
  readonly metadata?: { readonly labels?: StringMap }
  readonly spec?: MergePatch<A["spec"]>
}
