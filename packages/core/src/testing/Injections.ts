import { type Fault, faults, type Injection } from "./Faults.js"
import type { Point } from "./Simulation.js"
import type { Ending } from "./Trial.js"

export const endingOf = (fault: Fault | undefined): Ending =>
  fault === "deleted" || fault === "recreated" ? fault : "kept"

/** Each fault at each side effect where it can strike. */
export const injectionsOf = (points: ReadonlyArray<Point>, hasSubject: boolean): ReadonlyArray<Injection> =>
  points.flatMap(({ deletes }, at) =>
    faults
      .filter((fault) => (fault === "target-replaced" ? deletes : hasSubject || endingOf(fault) === "kept"))
      .map((fault) => ({ fault, at })),
  )

const isAlwaysTried = (fault: Fault) => fault.startsWith("crash-") || fault === "target-replaced"

const inTurns = faults.filter((fault) => !isAlwaysTried(fault))

/** Keeps both crashes at every side effect, and each other fault at one, spread out evenly. `turn` moves those on. */
export const sampleOf = (injections: ReadonlyArray<Injection>, turn: number): ReadonlyArray<Injection> => {
  const count = new Set(injections.map(({ at }) => at)).size
  const placeOf = (fault: Fault) => (Math.floor((inTurns.indexOf(fault) * count) / inTurns.length) + turn) % count
  return injections.filter(({ fault, at }) => isAlwaysTried(fault) || at === placeOf(fault))
}

/** Injections with the same story do the same to the world, so that one run stands for them all. */
export const storyOf = (points: ReadonlyArray<Point>, { fault, at }: Injection): string => {
  const { before } = points[at] ?? {}
  // Either crash leaves the same world to a process that remembers nothing.
  if (fault === "crash-before" && before && before.world === points[at - 1]?.worldAfter) return `crash-after@${at - 1}`
  // Deleting it again does nothing, and it is recreated when it has gone, whenever that was asked for.
  if (endingOf(fault) !== "kept" && before?.leaving) return `${fault} while ${before.leaving} is leaving`
  return `${fault}@${at}`
}
