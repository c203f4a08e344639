import { Duration } from "effect"
import type { CloudRecord } from "../api/Fields.js"
import type { Claim, CloudResource, Found, Progress } from "./CloudResource.js"

export interface Evidence {
  readonly resource: Pick<CloudResource, "consistencyWindow" | "uniqueName" | "holdsData">
  readonly claim: Pick<Claim, "tag">
  readonly record: CloudRecord | undefined
  readonly found: ReadonlyArray<Found>
  readonly now: number
}

/** An empty answer proves nothing yet; look again after this long. */
interface Doubt {
  readonly _tag: "Doubt"
  readonly recheckMillis: number
}

type ToEnsure =
  | Doubt
  | { readonly _tag: "Create" }
  | { readonly _tag: "Keep"; readonly kept: Found; readonly duplicates: ReadonlyArray<Found> }
  | { readonly _tag: "Foreign"; readonly id: string }
  | { readonly _tag: "Lost"; readonly id: string }

type ToRemove =
  | Doubt
  | { readonly _tag: "Foreign"; readonly id: string }
  | { readonly _tag: "Delete"; readonly ours: ReadonlyArray<Found> }
  | { readonly _tag: "Gone" }

const oursOf = ({ found, claim }: Evidence) =>
  found.filter(({ tag }) => tag === claim.tag).sort((a, b) => (a.id < b.id ? -1 : 1))

const doubtOf = ({ record, resource, now }: Evidence): Doubt | undefined => {
  const elapsed = now - Date.parse(record?.attemptedAt ?? "")
  const left = Duration.toMillis(resource.consistencyWindow) - elapsed
  // Most resources show within a moment, so look often at first.
  return left > 0 ? { _tag: "Doubt", recheckMillis: Math.min(Math.max(elapsed, 250), 15_000, left) } : undefined
}

export const toEnsure = (evidence: Evidence): ToEnsure => {
  const { record, resource, found } = evidence
  const ours = oursOf(evidence)
  const doubt = doubtOf(evidence)
  const recorded = ours.find(({ id }) => id === record?.id)
  // The one that we know of may be the one that does not show yet, so none is taken in its place.
  if (!recorded && record?.id && doubt) return doubt
  const kept = recorded ?? ours[0]
  // A resource shows while its operation can still fail, and asking again is how we learn which operation that is.
  if (kept && record?.request) return { _tag: "Create" }
  if (kept) return { _tag: "Keep", kept, duplicates: resource.holdsData ? [] : ours.filter((other) => other !== kept) }
  const stranger = found.find(({ id }) => resource.uniqueName || id === record?.id)
  if (stranger) return doubt ?? { _tag: "Foreign", id: stranger.id }
  if (doubt && !resource.uniqueName) return doubt
  return record?.id && resource.holdsData ? { _tag: "Lost", id: record.id } : { _tag: "Create" }
}

export const toRemove = (evidence: Evidence): ToRemove => {
  const ours = oursOf(evidence).filter(({ leaving }) => !leaving)
  if (ours.length > 0) return { _tag: "Delete", ours }
  // It was seen on its way out, so it will not turn up late.
  if (evidence.found.some(({ id, leaving }) => leaving && id === evidence.record?.id)) return { _tag: "Gone" }
  // What we made and somebody untagged is neither ours to delete nor gone.
  const untagged = evidence.found.find(({ id, leaving }) => id === evidence.record?.id && !leaving)
  return doubtOf(evidence) ?? (untagged ? { _tag: "Foreign", id: untagged.id } : { _tag: "Gone" })
}

/** What is left of a record when its operation has ended. */
export const afterOperation = (
  { operation, ...record }: CloudRecord,
  ending: Exclude<Progress, "Running">,
  now: string,
): CloudRecord | undefined => {
  if (operation?.action !== "Create") return record.id || record.attemptedAt ? record : undefined
  // The cloud may hide a resource for a while after it is made, however long the making took.
  if (ending === "Done") return { ...record, attemptedAt: now }
  // An id that was only promised must not pass for a resource that was lost.
  return ending === "Forgotten" ? { purpose: record.purpose, attemptedAt: record.attemptedAt } : undefined
}
