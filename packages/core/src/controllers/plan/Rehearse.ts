import { Cause, Context, Effect, Exit, type Scope } from "effect"
import { equals } from "../../kube/Json.js"
import { CurrentReader, Reader } from "../../kube/Reader.js"
import { AddOns } from "../../ports/AddOns.js"
import { Cloud } from "../../ports/Cloud.js"
import { DataPlane } from "../../ports/DataPlane.js"
import type { Controller } from "../../runtime/Loop.js"
import { type Outcome, outcomeOf, succeeded } from "../../runtime/Outcome.js"
import * as Controllers from "../index.js"
import type { Services } from "../jobs/Target.js"
import { idOf, type Member } from "./Cast.js"
import { isOurs } from "./Changes.js"
import * as DryCloud from "./DryCloud.js"
import * as DryDataPlane from "./DryDataPlane.js"
import * as DryServices from "./DryServices.js"
import { type Act, Stage } from "./Stage.js"

/** What the controllers of one object would do, and how each would end up. */
export interface Performance extends Member {
  readonly acts: Array<Act>
  readonly warnings: Set<string>
  readonly outcomes: Map<string, Outcome>
}

interface Part {
  readonly controller: Controller<Services>
  readonly performance: Performance
  readonly reader: Reader
  isDue: boolean
  runs: number
  /** The acts of its last run. */
  last: ReadonlyArray<Act>
}

/** Far more than the longest edit takes. It ends a status that never stops changing. */
const mostRuns = 60

const dryPorts = Effect.gen(function* () {
  const { installer } = yield* AddOns
  return (yield* DryServices.make).pipe(
    Context.add(Cloud, DryCloud.make(yield* Cloud)),
    Context.add(DataPlane, yield* DryDataPlane.make(yield* DataPlane)),
    Context.add(AddOns, { installer: installer && DryDataPlane.addOns(installer) }),
  )
})

const controllersOf = (name: string) => Controllers.all.filter(({ kind }) => kind.kind === name)

/** Whether a plan runs a controller for the kind of this name. */
export const isRehearsed = (name: string): boolean => controllersOf(name).length > 0

const partsOf = (performance: Performance): ReadonlyArray<Part> =>
  controllersOf(performance.resource.kind).map((controller) => {
    const wake = () => {
      part.isDue = true
    }
    const part: Part = { controller, performance, reader: new Reader(wake), isDue: true, runs: 0, last: [] }
    return part
  })

const play = (part: Part) =>
  Effect.gen(function* () {
    const { controller, performance, reader } = part
    const { ref, warnings } = performance
    part.isDue = false
    part.runs++
    reader.forget()
    const exit = yield* controller
      .once(ref, {
        failures: 0,
        recheck: () => Effect.void,
        event: ({ type, message }) => Effect.sync(() => void (type === "Warning" && warnings.add(message))),
      })
      .pipe(Effect.provideService(CurrentReader, { reader }), Effect.exit)
    if (Exit.isFailure(exit) && Cause.isDie(exit.cause)) yield* Effect.logError("The reconcile hit a bug", exit.cause)
    // A draft has no races, so a conflict is a failure like any other.
    const outcome = Exit.isSuccess(exit) ? succeeded : outcomeOf(exit.cause, Number.POSITIVE_INFINITY)
    performance.outcomes.set(controller.name, outcome)
    const all = (yield* Stage).take()
    // What is only noted stays undone, so each run finds it to do again.
    const acts = all.filter((act) => "resource" in act || !part.last.some((other) => equals(other, act)))
    part.last = all
    performance.acts.push(...acts)
    // It may have asked to run again in a moment, to see what it has just done. To have reported a failure is no
    // progress: the next would cost another timeout, and differ by a request's id.
    const progress = outcome._tag === "Waiting" ? acts : acts.filter((act) => touchedBy(act).length === 0)
    if (progress.length > 0 && outcome._tag !== "Succeeded") part.isDue = true
    return acts
  })

/** The objects of ours that a controller has written to, such as a Backup that has expired. */
const touchedBy = (act: Act): ReadonlyArray<Member> => {
  if (!("resource" in act) || act.cluster !== "control-plane" || !isOurs(act.resource) || !act.after) return []
  const { name, namespace } = act.after.metadata
  return [{ resource: act.resource, ref: { name, namespace } }]
}

/** Runs the members' controllers one at a time, each again when what it read has changed, until all have come to rest. */
export const rehearse = (
  members: ReadonlyArray<Member>,
): Effect.Effect<ReadonlyArray<Performance>, never, Services | Stage | Scope.Scope> =>
  Effect.gen(function* () {
    const ports = yield* dryPorts
    const performances = new Map<string, Performance>()
    const parts: Array<Part> = []
    const enter = (member: Member) => {
      if (performances.has(idOf(member))) return
      const performance: Performance = { ...member, acts: [], warnings: new Set(), outcomes: new Map() }
      performances.set(idOf(member), performance)
      parts.push(...partsOf(performance))
    }
    const next = () => parts.find(({ isDue, runs }) => isDue && runs < mostRuns)
    members.forEach(enter)
    for (let part = next(); part; part = next()) {
      const acts = yield* Effect.provide(play(part), ports)
      acts.flatMap(touchedBy).forEach(enter)
    }
    return [...performances.values()]
  })
