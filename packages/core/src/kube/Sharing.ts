import type { JsonObject } from "./Json.js"

const isPlain = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype

/**
 * An equal value that uses the very strings, lists and maps of `like` wherever they are the same. Objects of one kind
 * are mostly alike, so a cache that passes each through this with a neighbour keeps their common parts once.
 */
export const sharing = <A>(value: A, like: unknown): A => {
  // Equal strings are `===` although they are stored twice.
  if (value === like) return like as A
  if (Array.isArray(value) && Array.isArray(like)) {
    const items = value.map((item, index) => sharing(item, like[index] ?? like[0]))
    return (items.length === like.length && items.every((item, index) => item === like[index]) ? like : items) as A
  }
  if (!isPlain(value) || !isPlain(like)) return value
  const fields: Record<string, unknown> = { ...value }
  const keys = Object.keys(fields)
  let same = keys.length === Object.keys(like).length
  for (const key of keys) {
    const isInBoth = Object.hasOwn(like, key)
    if (isInBoth) fields[key] = sharing(fields[key], like[key])
    same &&= isInBoth && fields[key] === like[key]
  }
  return (same ? like : fields) as A
}
