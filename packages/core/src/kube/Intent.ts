import { Predicate } from "effect"
import { contains, digest } from "./Json.js"
import type { HasMetadata } from "./Meta.js"

export type Drift = "repair" | "ignore"

/** Records what was last applied, so that an unchanged intent is known without a write, also after a restart. */
export const annotation = "cloud.pingcap.com/applied"

const shapeOf = (value: unknown): unknown => {
  if (Array.isArray(value)) return value.map(shapeOf)
  if (!Predicate.isRecord(value)) return value === undefined ? undefined : 0
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, shapeOf(item)]))
}

/**
 * Comparing values can't notice a field that we stopped sending, so the set of fields is recorded. Values stay out
 * where they can be compared instead, since they may be secrets.
 */
export const digestOf = (draft: object, drift: Drift): string =>
  digest(drift === "repair" ? shapeOf(draft) : draft).slice(0, 16)

export const isMet = (current: HasMetadata, draft: object, drift: Drift): boolean =>
  current.metadata.annotations?.[annotation] === digestOf(draft, drift) &&
  (drift === "ignore" || contains(current, draft))
