import { interned } from "./Interning.js"
import type { JsonObject } from "./Json.js"
import type { HasMetadata } from "./Meta.js"

const isPlain = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype

/**
 * An equal value that uses the very strings, lists and maps of `like` wherever they are the same. Objects of one kind
 * are mostly alike, so a cache that passes each through this with a neighbour keeps their common parts once. Long
 * strings are also shared with objects of other kinds.
 */
export const sharing = <A>(value: A, like: unknown): A => {
  // Equal strings are `===` although they are stored twice.
  if (value === like) return like as A
  if (typeof value === "string") return interned(value) as A
  if (Array.isArray(value)) {
    const others: ReadonlyArray<unknown> = Array.isArray(like) ? like : []
    const items = value.map((item, index) => sharing(item, others[index] ?? others[0]))
    return (
      items.length === others.length && items.every((item, index) => item === others[index]) ? others : items
    ) as A
  }
  if (!isPlain(value)) return value
  const other = isPlain(like) ? like : {}
  const fields: Record<string, unknown> = { ...value }
  const keys = Object.keys(fields)
  let same = keys.length === Object.keys(other).length
  for (const key of keys) {
    const isInBoth = Object.hasOwn(other, key)
    fields[key] = sharing(fields[key], isInBoth ? other[key] : undefined)
    same &&= isInBoth && fields[key] === other[key]
  }
  return (same ? other : fields) as A
}

const maxNamesakes = 32

/**
 * Passes the objects of one kind through `sharing`. An object's metadata is most like that of the one before it, which
 * often has the same owner. The rest is most like its namesake's in another namespace.
 */
export const sharer = (): ((object: HasMetadata) => HasMetadata) => {
  const namesakes = new Map<string, HasMetadata>()
  let last: HasMetadata | undefined
  return (object) => {
    const { name } = object.metadata
    last = sharing(object, Object.assign({}, namesakes.get(name) ?? last, { metadata: last?.metadata }))
    if (namesakes.size >= maxNamesakes) namesakes.clear()
    namesakes.set(name, last)
    return last
  }
}
