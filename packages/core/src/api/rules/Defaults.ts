import type { MergePatch } from "../../kube/Json.js"
import type { DraftMeta, StringMap } from "../../kube/Meta.js"
import { labels } from "../Names.js"

/** Values to lay over an object. Laying them over the result again changes nothing. */
export interface Defaults<A extends { readonly spec: unknown }> {
  readonly metadata?: { readonly labels?: StringMap }
  readonly spec?: MergePatch<A["spec"]>
}

const inheritable: ReadonlyArray<string> = [
  labels.providerType,
  labels.provider,
  labels.project,
  labels.region,
  labels.network,
]

/** The labels of a parent that is itself labelled, and those that name it. They replace whatever the child had. */
export const inherit = (
  parent: { readonly metadata: DraftMeta } | undefined,
  names: { readonly network?: string; readonly cluster?: string },
): Defaults<{ readonly spec: unknown }> => {
  const inherited = Object.entries(parent?.metadata.labels ?? {}).filter(([key]) => inheritable.includes(key))
  const named = Object.entries({ [labels.network]: names.network, [labels.cluster]: names.cluster })
  return {
    metadata: {
      labels: Object.fromEntries([
        ...inherited,
        ...named.flatMap(([key, value]) => (value ? [[key, value] as const] : [])),
      ]),
    },
  }
}
