import { createHash } from "node:crypto"
import { Predicate } from "effect"

/** A JSON merge patch for `A`: objects merge, `null` removes, and lists are replaced whole. */
export type MergePatch<A> =
  A extends ReadonlyArray<unknown> ? A : A extends object ? { readonly [K in keyof A]?: MergePatch<A[K]> | null } : A

export type JsonObject = { readonly [key: string]: unknown }

const defined = (object: JsonObject): Array<[string, unknown]> =>
  Object.entries(object).filter(([, value]) => value !== undefined)

/** JSON with sorted keys, so that equal values give equal text. */
const canonical = (value: unknown): string =>
  JSON.stringify(value, (_, inner: unknown) =>
    Predicate.isRecord(inner) ? Object.fromEntries(defined(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  )

/** A SHA-256 of a value's meaning, in hexadecimal. Stored names depend on it, so it never changes. */
export const digest = (value: unknown): string => createHash("sha256").update(canonical(value)).digest("hex")

/** Whether `actual` has all that `wanted` names. Extra fields are allowed, extra list items are not. */
export const contains = (actual: unknown, wanted: unknown): boolean => {
  if (Array.isArray(wanted)) {
    return (
      Array.isArray(actual) && actual.length === wanted.length && wanted.every((item, i) => contains(actual[i], item))
    )
  }
  if (!Predicate.isRecord(wanted)) return actual === wanted
  return Predicate.isRecord(actual) && defined(wanted).every(([key, value]) => contains(actual[key], value))
}

/** Deep equality, in which an undefined field is an absent one. */
export const equals = (a: unknown, b: unknown): boolean => a === b || (contains(a, b) && contains(b, a))

/** Applies a merge patch (RFC 7386) to a copy. */
export const merge = (target: unknown, patch: unknown): unknown => {
  if (!Predicate.isRecord(patch)) return patch
  const merged = new Map(Predicate.isRecord(target) ? Object.entries(target) : [])
  for (const [key, value] of defined(patch)) {
    if (value === null) merged.delete(key)
    else merged.set(key, merge(merged.get(key), value))
  }
  return Object.fromEntries(merged)
}

/** The merge patch that turns `from` into `to`, or undefined when they are equal. */
export const diff = (from: unknown, to: unknown): unknown => {
  if (equals(from, to)) return undefined
  if (!Predicate.isRecord(from) || !Predicate.isRecord(to)) return to ?? null
  const keys = new Set([...Object.keys(from), ...Object.keys(to)])
  return Object.fromEntries(defined(Object.fromEntries([...keys].map((key) => [key, diff(from[key], to[key])]))))
}
