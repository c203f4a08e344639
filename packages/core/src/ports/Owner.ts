import { Effect } from "effect"
import { annotations, labels, managed } from "../api/Names.js"
import { digest } from "../kube/Json.js"
import type { Resource } from "../kube/Kind.js"
import type { HasMetadata, StringMap } from "../kube/Meta.js"
import { Installation } from "./Installation.js"

/** The object that something outside the control plane belongs to. */
export interface Owner {
  readonly installation: string
  readonly kind: string
  readonly namespace: string
  readonly name: string
  readonly instanceId: string
  /** A digest of all the above. A tenant can choose an instance id, but not another tenant's namespace. */
  readonly id: string
}

export const of = (
  kind: Resource,
  { metadata, status }: HasMetadata & { readonly status?: { readonly instanceId?: string | undefined } },
): Effect.Effect<Owner, never, Installation> =>
  Effect.map(Installation, ({ id: installation }) => {
    const { namespace = "", name } = metadata
    const instanceId = status?.instanceId ?? metadata.annotations?.[annotations.instanceId] ?? metadata.uid
    const id = digest([installation, kind.kind, namespace, name, instanceId]).slice(0, 32)
    return { installation, kind: kind.kind, namespace, name, instanceId, id }
  })

/** The labels of a Kubernetes object that `owner` makes. */
export const labelsOf = (owner: Owner): StringMap => ({ [labels.owner]: owner.id, ...managed })

export const owns = (owner: Owner, { metadata }: HasMetadata): boolean => metadata.labels?.[labels.owner] === owner.id

/** A name of at most 63 characters that people recognise and that nobody else has. It is valid in every cloud. */
export const nameFor = (owner: Owner, purpose: string): string => {
  const hint = `${owner.name.slice(0, 20)}-${purpose.slice(0, 19)}`.replace(/[^a-z0-9]+/g, "-").replace(/-$/, "")
  return `infra-${hint}-${digest([owner.id, purpose]).slice(0, 16)}`
}
