import type { Resource } from "../kube/Kind.js"

export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete"

/** Something that a program does to a resource. */
export interface Permission {
  readonly group: string
  readonly resource: string
  readonly verbs: ReadonlyArray<Verb>
}

export interface PolicyRule {
  readonly apiGroups: ReadonlyArray<string>
  readonly resources: ReadonlyArray<string>
  readonly verbs: ReadonlyArray<Verb>
}

export const allow = (resource: Resource, verbs: ReadonlyArray<Verb>, subresource?: string): Permission => ({
  group: resource.group,
  resource: subresource ? `${resource.plural}/${subresource}` : resource.plural,
  verbs,
})

/** Cached and live reads. */
export const read = (resource: Resource): Permission => allow(resource, ["get", "list", "watch"])

/** Reads, and `create`, `apply`, `patch` and `delete`. */
export const write = (resource: Resource): Permission =>
  allow(resource, ["get", "list", "watch", "create", "patch", "delete"])

/** The rules of a Role or ClusterRole that grants exactly these permissions, in a stable order. */
export const rules = (permissions: ReadonlyArray<Permission>): ReadonlyArray<PolicyRule> => {
  const merged = new Map<string, PolicyRule>()
  for (const { group, resource, verbs } of permissions) {
    const key = `${group} ${resource}`
    const all = new Set([...(merged.get(key)?.verbs ?? []), ...verbs])
    merged.set(key, { apiGroups: [group], resources: [resource], verbs: [...all].sort() })
  }
  return [...merged].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, rule]) => rule)
}
