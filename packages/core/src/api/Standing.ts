import { Option, Schema } from "effect"
import type { RawObject } from "../kube/Api.js"
import * as Entry from "../kube/Entry.js"
import type { Kind } from "../kube/Kind.js"
import { conditionOf, isReady, Status } from "../runtime/Status.js"
import { annotations, finalizer } from "./Names.js"

type Mark = "Malformed" | "Suspended" | "Deleting" | "NotObserved" | "Stalled"

/** How an object is doing, for a person. */
export interface Standing {
  readonly phase: string | undefined
  /** For its present spec, and not on its way out. */
  readonly ready: boolean
  readonly marks: ReadonlyArray<Mark>
  /** Of the Ready condition, when `message` is. */
  readonly reason: string | undefined
  /** What it waits for, or what is wrong. */
  readonly message: string | undefined
}

const decodeStatus = Schema.decodeUnknownOption(Status)

export const standingOf = <Body, Input>(kind: Kind<Body, Input>, object: RawObject): Standing => {
  const { metadata } = object
  const status = Option.getOrElse(decodeStatus(object.status), () => Status.make({}))
  const condition = conditionOf(status, "Ready")
  const malformed = Entry.faultOf(Entry.decode(kind, object))
  const suspended = metadata.annotations?.[annotations.suspend] === "true"
  const deleting = metadata.deletionTimestamp !== undefined
  // Once our own finalizer is gone, the conditions are no longer kept up.
  const observed = condition !== undefined && condition.observedGeneration === metadata.generation
  const held = deleting && !(observed && condition.status === "False" && metadata.finalizers?.includes(finalizer))
  const marks: ReadonlyArray<Mark | false> = [
    malformed !== undefined && "Malformed",
    suspended && "Suspended",
    deleting && "Deleting",
    !observed && !deleting && "NotObserved",
    observed && !held && conditionOf(status, "Stalled")?.status === "True" && "Stalled",
  ]
  const own =
    malformed?.message ||
    (suspended && `Nothing is done until the annotation ${annotations.suspend} is removed`) ||
    (held && `Held by the finalizers ${metadata.finalizers?.join(", ") ?? "of others"}`) ||
    (!observed && `No host has acted on ${condition ? "its latest spec" : "it"} yet`)
  const ready = !malformed && !deleting && isReady({ metadata, status })
  const told = own || ready ? undefined : condition
  return {
    phase: status.phase,
    ready,
    marks: marks.filter((mark) => mark !== false),
    reason: told?.reason,
    message: own || told?.message,
  }
}
