import type { Claim } from "@infra/core"

interface Tag {
  readonly Key?: string | undefined
  readonly Value?: string | undefined
}

export const ownerKey = "cloud.pingcap.com/owner"

/** Only the owner tag decides whose a resource is. The others are for people, and for finding orphans. */
export const tagsOf = ({ owner, purpose, name, tag }: Claim): Array<{ Key: string; Value: string }> => [
  { Key: ownerKey, Value: tag },
  { Key: "cloud.pingcap.com/installation", Value: owner.installation },
  { Key: "cloud.pingcap.com/object", Value: `${owner.kind}/${owner.namespace}/${owner.name}` },
  { Key: "cloud.pingcap.com/purpose", Value: purpose },
  { Key: "Name", Value: name },
]

export const ownerTagOf = (tags: ReadonlyArray<Tag> | undefined): string | undefined =>
  tags?.find(({ Key }) => Key === ownerKey)?.Value
