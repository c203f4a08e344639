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

/** Keeps both crashes at every side effect, and each other fault at every third. `turn` decides which third. */
export const sampleOf = (injections: ReadonlyArray<Injection>, turn: number): ReadonlyArray<Injection> =>
  injections.filter(
    ({ fault, at }) =>
      fault.startsWith("crash-") || fault === "target-replaced" || (faults.indexOf(fault) + at + turn) % 3 === 0,
  )

/** Injections with the same story do the same to the world, so that one run stands for them all. */
export const storyOf = (points: ReadonlyArray<Point>, { fault, at }: Injection): string => {
  const { before } = points[at] ?? {}
  // Either crash leaves the same world to a process that remembers nothing.
  if (fault === "crash-before" && before && before.world === points[at - 1]?.worldAfter) return `crash-after@${at - 1}`
  // Deleting it again does nothing, and it is recreated when it has gone, whenever that was asked for.
  if (endingOf(fault) !== "kept" && before?.leaving) return `${fault} while ${before.leaving} is leaving`
  return `${fault}@${at}`
}
