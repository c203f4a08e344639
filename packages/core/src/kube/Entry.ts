import { Either, ParseResult } from "effect"
import type { RawObject } from "./Api.js"
import { decoderOf } from "./Decoder.js"
import { Malformed, messageOf } from "./Errors.js"
import type { Kind, Stored } from "./Kind.js"
import { type HasMetadata, keyOf, type ObjectMeta } from "./Meta.js"

const problem = Symbol("problem")

/** An object that did not decode, kept as it came so that indexes still find it. */
type Broken = RawObject & { readonly [problem]: string }

export type Entry<Body> = Stored<Body> | Broken

export const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

/** kubectl copies the whole object into an annotation: twice the memory, and a Secret's data in its metadata. */
export const slim = (metadata: ObjectMeta): ObjectMeta => {
  if (metadata.annotations?.[lastApplied] === undefined) return metadata
  const { [lastApplied]: _, ...annotations } = metadata.annotations
  return { ...metadata, annotations }
}

export const decode = <Body, Input>(kind: Kind<Body, Input>, raw: RawObject): Entry<Body> => {
  const metadata = slim(raw.metadata)
  const broken = (detail: string) => ({
    ...raw,
    metadata,
    [problem]: `${kind.kind} ${keyOf(metadata)} is malformed: ${detail}`,
  })
  // A filter is the kind's author's code, and may throw on what it did not expect.
  const attempt = Either.try(() => decoderOf(kind.schema)(raw))
  if (attempt._tag === "Left") return broken(`its schema threw: ${messageOf(attempt.left)}`)
  const body = attempt.right
  // A spread with a field added would give each object a hidden class of its own.
  if (body._tag === "Right") return Object.assign({}, body.right, { metadata })
  const [issue] = ParseResult.ArrayFormatter.formatErrorSync(body.left)
  return broken(`${issue?.path.join(".")}: ${issue?.message}`)
}

const isBroken = (entry: HasMetadata): entry is Broken => problem in entry

export const isWhole = <Body>(entry: Entry<Body>): entry is Stored<Body> => !isBroken(entry)

export const faultOf = (entry: HasMetadata): Malformed | undefined =>
  isBroken(entry)
    ? new Malformed({ message: entry[problem], metadata: entry.metadata, status: entry.status })
    : undefined
