import { Option, Schema } from "effect"
import { NetworkPeer } from "../../api/NetworkPeer.js"
import type { RawObject } from "../../kube/Api.js"
import type { Write } from "../../kube/Draft.js"
import { notYetKnown } from "../../kube/Rehearsal.js"
import type { Outcome } from "../../runtime/Outcome.js"
import { conditionOf, Status } from "../../runtime/Status.js"
import * as Changes from "./Changes.js"
import * as Held from "./Held.js"
import type { Performance } from "./Rehearse.js"

/** What would become of one object. */
export interface Entry {
  readonly kind: string
  readonly namespace?: string | undefined
  readonly name: string
  /** What the files do to the object itself. */
  readonly action: "create" | "change" | "delete" | "none"
  readonly fields: ReadonlyArray<string>
  readonly changes: ReadonlyArray<Changes.Change>
  /** What can't be told before it is done. */
  readonly unknown: ReadonlyArray<string>
  /** Whether it would end up waiting, so that more may follow than is listed. */
  readonly open: boolean
  readonly warnings: ReadonlyArray<string>
  /** Why it would stall, or could not be planned. */
  readonly errors: ReadonlyArray<string>
}

interface Facts {
  readonly performance: Performance
  /** As it is stored. */
  readonly before: RawObject | undefined
  /** As the rehearsal has left it. */
  readonly after: RawObject | undefined
  /** What the files did to the draft. */
  readonly write: Write | undefined
  readonly isInFiles: boolean
}

const decodeStatus = Schema.decodeUnknownOption(Status)
const decodePeer = Schema.decodeUnknownOption(NetworkPeer.schema)

/** Whether the object is in this state already, by its own status. */
const isAsBefore = (before: RawObject | undefined, outcome: Outcome): boolean =>
  Option.exists(
    decodeStatus(before?.status),
    (status) => "reason" in outcome && conditionOf(status, "Ready")?.reason === outcome.reason,
  )

/** What the rehearsal took for granted in order to go on. */
const assumptionsOf = (changes: ReadonlyArray<Changes.Change>, write: Write | undefined): ReadonlyArray<string> => {
  const creates = (place: Changes.Change["place"], type?: string) =>
    changes.some((one) => one.action === "create" && one.place === place && (type ?? one.type) === one.type)
  const isToCustomer =
    write?.resource.kind === NetworkPeer.kind && Option.exists(decodePeer(write.after), ({ spec }) => !!spec.external)
  const assumptions: ReadonlyArray<readonly [boolean, string]> = [
    [creates("cloud"), "The ids and addresses of new cloud resources, and whether quotas leave room for them"],
    [creates("garden", "Shoot"), "Whether the garden admits the Shoot, and what Gardener builds for it in the VPC"],
    [
      changes.some(({ name }) => name?.includes("*")),
      "The parts of names shown as *, which come from the object's uid",
    ],
    [creates("database", "changefeed"), "Whether TiCDC takes the changefeed, and can reach its sink"],
    [isToCustomer && !write?.before, "Whether the customer accepts the peering. Routes and rules are made only then"],
  ]
  return assumptions.flatMap(([holds, text]) => (holds ? text : []))
}

const spelt = (text: string) => text.replaceAll(notYetKnown, "(not yet known)")

/** Undefined for an object that is not in the files, and that they do not affect. */
export const entryOf = ({ performance, before, after, write, isInFiles }: Facts): Entry | undefined => {
  const { resource, ref, acts, outcomes } = performance
  const fields = write ? Changes.fieldsOf(write) : []
  const done = write ? Changes.actionOf(write) : "none"
  const action = done === "change" && fields.length === 0 ? "none" : done
  const listed = Changes.of(acts).map((change) => ({
    ...change,
    type: spelt(change.type),
    details: change.details.map(spelt),
  }))
  const changes = before ? listed : Changes.withoutHashes(listed)
  const isTouched = action !== "none" || changes.length > 0
  const [waits, warnings, errors] = [new Set<string>(), new Set<string>(), new Set<string>()]
  for (const outcome of outcomes.values()) {
    if (!("message" in outcome)) continue
    const isOld = !isTouched && isAsBefore(before, outcome)
    if (outcome._tag === "Failed" && outcome.reason === "NotLeader") waits.add("A step that cannot be rehearsed")
    else if (outcome._tag === "Failed") errors.add(spelt(outcome.message))
    else if (isOld && !isInFiles) continue
    else (outcome._tag === "Waiting" ? waits : isOld ? warnings : errors).add(spelt(outcome.message))
  }
  const held = after && waits.size + errors.size === 0 && Held.reasonOf(resource, before, after, action !== "none")
  if (held) waits.add(held)
  const caveat = after && !held && Held.caveatOf(resource, after)
  if (caveat) warnings.add(caveat)
  if (!isInFiles && !isTouched && !caveat && waits.size + errors.size === 0) return undefined
  return {
    kind: resource.kind,
    ...ref,
    action,
    fields: action === "change" ? fields : [],
    changes,
    unknown: [...assumptionsOf(changes, write), ...[...waits].map((wait) => `What follows after this: ${wait}`)],
    open: waits.size > 0,
    warnings: [...new Set([...warnings, ...[...performance.warnings].map(spelt).filter((text) => !errors.has(text))])],
    errors: [...errors],
  }
}

export type Summary = Readonly<Record<Changes.Change["action"] | "errors", number>> & {
  readonly result: "unchanged" | "changes" | "error"
  readonly open: boolean
}

/** The objects themselves count too. One that would be left waiting is not known to stay as it is. */
export const summaryOf = (entries: ReadonlyArray<Entry>, refusals: number): Summary => {
  const actions = entries.flatMap(({ action, changes }) => [action, ...changes.map((change) => change.action)])
  const count = (wanted: Changes.Change["action"]) => actions.filter((action) => action === wanted).length
  const errors = refusals + entries.flatMap((entry) => entry.errors).length
  const open = entries.some((entry) => entry.open)
  return {
    result: errors > 0 ? "error" : open || actions.some((action) => action !== "none") ? "changes" : "unchanged",
    create: count("create"),
    change: count("change"),
    restart: count("restart"),
    delete: count("delete"),
    open,
    errors,
  }
}
